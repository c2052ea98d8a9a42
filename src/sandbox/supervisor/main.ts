// A process that runs a cluster's programs and relays, on orders that come over a Unix socket. There is one on the
// host, and one in the node's namespaces. When its standard input closes, as it does however its parent dies, it kills
// everything that it started.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { messageOf } from "../../kube/errors.ts";
import { execute } from "../execute.ts";
import { Programs } from "./programs.ts";
import { probe, relay } from "./relay.ts";

const programs = new Programs();

const orders = {
  start: (name: string, command: readonly string[]): number => programs.start(name, command),
  restart: (name: string): Promise<void> => programs.restart(name),
  exited: (): string[] => programs.exited(),
  execute: (command: readonly string[]): Promise<string> => execute(command),
  relay,
  probe,
};

export type Orders = typeof orders;

const server = createServer(async (request, response) => {
  try {
    const [name, ...args] = (await json(request)) as [keyof Orders, ...unknown[]];
    response.end(JSON.stringify({ result: await Reflect.apply(orders[name], undefined, args) }));
  } catch (error) {
    response.end(JSON.stringify({ error: messageOf(error) }));
  }
}).listen(process.argv[2]);

async function stop(): Promise<void> {
  server.close().closeAllConnections();
  await programs.killAll();
  process.exit();
}

process.stdin.on("close", stop).resume();
process.on("SIGTERM", stop).on("SIGINT", stop);
