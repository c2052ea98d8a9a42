// Makes the running Fluentd load the published files, and finds out whether it did.
import { get } from "node:http";
import { pause } from "../../../kube/time.ts";
import { readLimited } from "../../../runtime/http.ts";
import type { Logger } from "../../../runtime/log.ts";
import { type Assembly, REVISION_ID } from "../output/assemble.ts";

export interface ControlSettings {
  readonly rpcPort: number;
  readonly monitorPort: number;
  /** How long Fluentd may take over one reload. */
  readonly timeoutMs: number;
}

/** `absent`: no Fluentd is running. It will read the files when it starts. */
export type Outcome = "running" | "refused" | "absent";

export type Load = (assembly: Pick<Assembly, "revision" | "types">) => Promise<Outcome>;

const POLL_MS = 200;
const ANSWER_MS = 10_000;
const LARGEST_ANSWER = 1 << 20;
/** Fluentd refuses to reload gracefully any config that has one of these. */
const UNRELOADABLE = ["detect_exceptions"];

/** Undefined if nothing answers. */
function ask(port: number, path: string, signal: AbortSignal): Promise<string | undefined> {
  return new Promise((resolve) => {
    const request = get({ host: "127.0.0.1", port, path, agent: false, timeout: ANSWER_MS, signal }, (response) =>
      resolve(readLimited(response, LARGEST_ANSWER).then(String, () => undefined)),
    );
    request.on("timeout", () => request.destroy()).on("error", () => resolve(undefined));
  });
}

/** @param validated whether the files have passed a dry run. A restart on files that Fluentd refuses ends it. */
export function fluentdControl(
  { rpcPort, monitorPort, timeoutMs }: ControlSettings,
  validated: () => boolean,
  log: Logger,
  signal: AbortSignal,
): Load {
  let typesThatNeededRestart: string | undefined;
  const isUp = async (): Promise<boolean> => (await ask(rpcPort, "/", signal)) !== undefined;
  const monitors = (): Promise<string | undefined> => ask(monitorPort, "/api/plugins.json?@type=monitor_agent", signal);

  /** Whether the worker comes to have a monitor whose id starts so, before time is up or Fluentd is gone. */
  const awaitWorker = async (wanted: string): Promise<boolean> => {
    for (const deadline = performance.now() + timeoutMs; !signal.aborted; await pause(POLL_MS, signal)) {
      const answer = await monitors();
      if (answer?.includes(wanted)) return true;
      if (performance.now() > deadline || (answer === undefined && !(await isUp()))) return false;
    }
    return false;
  };
  const reload = async (endpoint: string, id: string): Promise<boolean> => {
    await ask(rpcPort, `/api/${endpoint}`, signal);
    return awaitWorker(id);
  };

  return async ({ revision, types }) => {
    const id = REVISION_ID + revision;
    let answer = await monitors();
    if (answer === undefined) {
      // The supervisor answers before its worker has started, and a worker that is starting must not be signalled.
      await awaitWorker(REVISION_ID);
      if (!(await isUp())) return "absent";
      answer = await monitors();
    }
    if (answer?.includes(id)) return "running";
    const needsRestart = types.join() === typesThatNeededRestart || types.some((type) => UNRELOADABLE.includes(type));
    if (!needsRestart && (await reload("config.gracefulReload", id))) {
      log.info({ revision }, "Fluentd has reloaded.");
      return "running";
    }
    if (!(await isUp())) return "absent";
    if (!(needsRestart || validated()) || !(await reload("config.reload", id))) return "refused";
    typesThatNeededRestart = types.join();
    log.info({ revision }, "Fluentd has restarted its worker, since a plugin cannot be reloaded in place.");
    return "running";
  };
}
