import type { Command } from "commander";

/** What a command is given by the process that it runs in. */
export interface Invocation {
  readonly environment: NodeJS.ProcessEnv;
  /** Aborts on SIGINT or SIGTERM. Until a command first reads it, those end the process. */
  readonly signal: AbortSignal;
}

/**
 * Each file in `commands/` exports one of these as `define`. It declares the command's flags and arguments, and returns
 * the function that carries it out and resolves to the exit code.
 */
export type DefineCommand = (command: Command) => (invocation: Invocation) => Promise<number>;
