import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, openSync } from "node:fs";

interface Running {
  readonly command: readonly string[];
  readonly child: ChildProcess;
  readonly ended: Promise<unknown>;
}

/** Long-running programs by name. Each writes to `logs/NAME.log` in the working directory. */
export class Programs {
  readonly #running = new Map<string, Running>();
  readonly #exited = new Set<string>();

  /** Gives the process id. */
  start(name: string, command: readonly string[]): number {
    const [program = "", ...args] = command;
    const log = openSync(`logs/${name}.log`, "a");
    // Nothing is written to the pipe. Its closing tells a nested supervisor that this one has gone.
    const child = spawn(program, args, { stdio: ["pipe", log, log] });
    closeSync(log);
    const ended = new Promise((resolve) => child.on("exit", resolve).on("error", resolve));
    this.#running.set(name, { command, child, ended: ended.then(() => this.#exited.add(name)) });
    this.#exited.delete(name);
    if (child.pid === undefined) throw new Error(`${program} cannot be run`);
    return child.pid;
  }

  async restart(name: string): Promise<void> {
    const running = this.#running.get(name);
    if (!running) throw new Error(`${name} was never started`);
    await this.#kill(running);
    this.start(name, running.command);
  }

  exited(): string[] {
    return [...this.#exited];
  }

  async killAll(): Promise<void> {
    await Promise.all([...this.#running.values()].map((running) => this.#kill(running)));
  }

  async #kill({ child, ended }: Running): Promise<void> {
    child.kill("SIGKILL");
    await ended;
  }
}
