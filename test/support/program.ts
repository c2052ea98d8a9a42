import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

export { freePort } from "../../src/sandbox/network.ts";

/** The built program, as a command line. */
export const SIGNALBOX = [process.execPath, fileURLToPath(new URL("../../dist/signalbox.js", import.meta.url))];

const running = new Set<ChildProcess>();
process.once("exit", () => {
  for (const child of running) child.kill("SIGKILL");
});

export interface Finished {
  readonly code: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

/** Runs one of the built program's commands to its end. */
export function signalbox(...args: string[]): Promise<Finished> {
  const [node = "", ...entry] = SIGNALBOX;
  return new Promise((resolve) => {
    const child = execFile(node, [...entry, ...args], { env: {}, maxBuffer: 2 ** 28 }, (_, stdout, stderr) =>
      resolve({ code: child.exitCode, stdout, stderr }),
    );
  });
}

/** A process that a test or a benchmark started. `SIGNALBOX_TEST_LOGS=1` shows its output as it comes. */
export class Program {
  readonly lines: string[] = [];
  /** The exit code; null after a signal. */
  readonly exited: Promise<number | null>;
  readonly #child: ChildProcess;

  constructor([command = "", ...args]: readonly string[], environment: NodeJS.ProcessEnv = {}) {
    const child = spawn(command, args, {
      env: { PATH: process.env.PATH, ...environment },
      stdio: ["ignore", "pipe", "pipe"],
    });
    this.#child = child;
    running.add(child);
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) => {
        this.lines.push(line);
        if (process.env.SIGNALBOX_TEST_LOGS) process.stderr.write(`[${child.pid}] ${line}\n`);
      });
    }
    this.exited = once(child, "close").then(([code]) => {
      running.delete(child);
      return code;
    });
  }

  get pid(): number {
    return this.#child.pid ?? -1;
  }

  get isRunning(): boolean {
    return running.has(this.#child);
  }

  get output(): string {
    return this.lines.join("\n");
  }

  signal(name: NodeJS.Signals): void {
    this.#child.kill(name);
  }

  stop(name: NodeJS.Signals = "SIGTERM"): Promise<number | null> {
    this.signal(name);
    this.signal("SIGCONT");
    const impatience = setTimeout(() => this.signal("SIGKILL"), 30_000);
    return this.exited.finally(() => clearTimeout(impatience));
  }
}
