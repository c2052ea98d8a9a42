import { spawn } from "node:child_process";
import { delimiter } from "node:path";
import { messageOf } from "../kube/errors.ts";
import { createClusterDirectory } from "./directory.ts";
import { supervisorCommand } from "./package-files.ts";
import type { FetchContext } from "./programs/source.ts";
import { Site } from "./site.ts";

const SYSTEM_PATH = ["/usr/sbin", "/usr/bin", "/sbin", "/bin"];

export type Undo = () => Promise<unknown>;

export interface SiteOptions extends FetchContext {
  readonly hasNode: boolean;
  /** Otherwise none of the user's variables, such as proxies and credentials, reach the programs. */
  readonly inheritEnvironment?: boolean;
}

export interface OpenSite {
  readonly site: Site;
  /** Adds a step to `stop`, which takes the last one first. */
  defer(step: Undo): void;
  /** Ends every program and removes the folder. A step that fails does not keep the others from running. */
  stop(): Promise<void>;
}

function startSupervisor(
  site: Site,
  { environment, inheritEnvironment }: SiteOptions,
): { alive(): boolean; stop: Undo } {
  const [program = "", ...args] = supervisorCommand();
  const PATH = [site.path("bin"), ...SYSTEM_PATH, environment.PATH].filter(Boolean).join(delimiter);
  const child = spawn(program, [...args, site.path("host.sock")], {
    cwd: site.directory,
    env: inheritEnvironment ? environment : { PATH, HOME: site.directory },
    stdio: ["pipe", "ignore", "inherit"],
    // Ctrl-C is for the owner, which then stops things in order.
    detached: true,
  });
  const ended = new Promise((resolve) => child.on("exit", resolve).on("error", resolve));
  return {
    alive: () => child.exitCode === null && child.signalCode === null,
    stop() {
      child.stdin.destroy();
      return ended;
    },
  };
}

/** Makes a folder with a supervisor. Whatever is started there ends with this process, however this process ends. */
export async function openSite(options: SiteOptions): Promise<OpenSite> {
  const directory = await createClusterDirectory((leftover, error) =>
    options.progress?.(`${leftover} is left from an earlier run, and cannot be removed: ${messageOf(error)}`),
  );
  const site = new Site(directory.path, options.hasNode, options.signal);
  const steps: Undo[] = [directory.remove];
  const stop = async (): Promise<void> => {
    const step = steps.pop();
    await step?.().finally(stop);
  };
  try {
    const supervisor = startSupervisor(site, options);
    steps.push(supervisor.stop);
    await site.until("the supervisor", async () => !supervisor.alive() || site.host("exited"));
    if (!supervisor.alive()) throw new Error("The sandbox's supervisor did not start.");
  } catch (error) {
    await stop();
    throw error;
  }
  return { site, defer: (step) => void steps.push(step), stop };
}
