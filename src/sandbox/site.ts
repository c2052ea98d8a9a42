// A folder and the supervisors that run programs in it: all that it takes for any process to work with them.
import { randomBytes } from "node:crypto";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { messageOf } from "../kube/errors.ts";
import { pause } from "../kube/time.ts";
import type { Endpoint } from "./cluster-api.ts";
import { lastLines } from "./execute.ts";
import { LOOPBACK } from "./network.ts";
import { type Supervisor, supervisorAt } from "./supervisor/client.ts";

const PATIENCE_MS = 180_000;
const POLL_INTERVAL_MS = 150;

export class Site {
  readonly directory: string;
  readonly hasNode: boolean;
  readonly host: Supervisor;
  /** Where the cluster's programs run: in the node's namespaces, or on the host if there is no node. */
  readonly inner: Supervisor;
  readonly #signal: AbortSignal | undefined;

  constructor(directory: string, hasNode: boolean, signal?: AbortSignal) {
    this.directory = directory;
    this.hasNode = hasNode;
    this.host = supervisorAt(this.path("host.sock"));
    this.inner = hasNode ? supervisorAt(this.path("node.sock")) : this.host;
    this.#signal = signal;
  }

  path(...parts: string[]): string {
    return join(this.directory, ...parts);
  }

  /** Writes text as it is and anything else as JSON, which is also YAML. Resolves to the file's path. */
  async write(name: string, content: string | object): Promise<string> {
    const path = this.path(name);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, typeof content === "string" ? content : JSON.stringify(content));
    return path;
  }

  /** Resolves to a port on the host's loopback that leads to an address in the cluster. */
  forward(endpoint: Endpoint): Promise<number> {
    return this.#tunnel(this.host, LOOPBACK, this.inner, endpoint);
  }

  /** Resolves to a port, at one of the node's addresses, that leads to the host's loopback. */
  expose(address: string, port: number): Promise<number> {
    return this.#tunnel(this.inner, address, this.host, { host: LOOPBACK, port });
  }

  /** Repeats a check until it neither throws nor gives false. Gives up at once if one of the programs has ended. */
  async until(what: string, check: () => Promise<unknown>): Promise<void> {
    const deadline = performance.now() + PATIENCE_MS;
    for (;;) {
      this.#signal?.throwIfAborted();
      const failure = await check().then((result) => (result === false ? "not yet" : undefined), messageOf);
      if (failure === undefined) return;
      await this.assertRunning();
      if (performance.now() > deadline) throw new Error(`Gave up waiting for ${what}: ${failure}`);
      await pause(POLL_INTERVAL_MS);
    }
  }

  /** Throws, with the end of its log, if one of the programs has ended. */
  async assertRunning(): Promise<void> {
    // A supervisor that does not answer is still starting, or is itself among those that have ended.
    const answers = [...new Set([this.host, this.inner])].map((supervisor) => supervisor("exited").catch(() => []));
    const [name] = (await Promise.all(answers)).flat();
    if (name) throw new Error(`${name} ended: ${lastLines(await readFile(this.path("logs", `${name}.log`), "utf8"))}`);
  }

  /** Network namespaces share nothing but the file system, so a Unix socket joins two relays. */
  async #tunnel(entrance: Supervisor, host: string, exit: Supervisor, to: Endpoint): Promise<number> {
    const middle = { path: this.path(`${randomBytes(4).toString("hex")}.sock`) };
    await exit("relay", middle, to);
    return entrance("relay", { host, port: 0 }, middle);
  }
}

/** Command-line flags from a table. */
export function flagsOf(table: Readonly<Record<string, string | number | boolean>>): string[] {
  return Object.entries(table).map(([name, value]) => `--${name}=${value}`);
}
