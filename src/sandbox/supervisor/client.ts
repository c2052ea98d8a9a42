import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import type { Orders } from "./main.ts";

/** Gives one order to a supervisor. */
export type Supervisor = <Name extends keyof Orders>(
  name: Name,
  ...args: Parameters<Orders[Name]>
) => Promise<Awaited<ReturnType<Orders[Name]>>>;

export function supervisorAt(socketPath: string): Supervisor {
  return async (name, ...args) => {
    const sent = request({ socketPath, method: "POST", agent: false }).end(JSON.stringify([name, ...args]));
    const [response] = await once(sent, "response");
    const { result, error } = (await json(response)) as { result: never; error?: string };
    if (error !== undefined) throw new Error(error);
    return result;
  };
}
