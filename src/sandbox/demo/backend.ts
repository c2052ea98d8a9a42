// A telemetry backend that only counts. It takes OTLP over HTTP, and answers GET with its counts. Usage: backend.mjs ADDRESS
import { createServer } from "node:http";
import { groupBy } from "../../kube/json.ts";
import { parseListenAddress, respond } from "../../runtime/http.ts";
import { type Counts, countBySignal, receiveHttp } from "../otlp/receiver.ts";

/** By the `service.name` of the sender. */
export type Tally = Record<string, Counts>;

const tally = new Map<string, Counts>();

const receive = receiveHttp((items) => {
  for (const [sender, sent] of groupBy(items, ({ resource }) => resource["service.name"] ?? "(no service name)")) {
    tally.set(sender, countBySignal(sent, tally.get(sender)));
  }
});

createServer((request, response) =>
  request.method === "GET"
    ? respond(response, 200, JSON.stringify(Object.fromEntries(tally)), "application/json")
    : receive(request, response),
).listen(parseListenAddress(process.argv[2] ?? ":4318"));

// As a container's first process, it would otherwise ignore the signal.
process.on("SIGTERM", () => process.exit());
