import { spawn } from "node:child_process";

export interface ExecuteOptions {
  readonly env?: NodeJS.ProcessEnv;
  readonly cwd?: string;
  readonly signal?: AbortSignal;
}

export function lastLines(text: string, count = 15): string {
  return text.trimEnd().split("\n").slice(-count).join("\n");
}

/** Runs a program to its end and gives its standard output. If it fails, the error ends with what it last said. */
export function execute(command: readonly string[], options: ExecuteOptions = {}): Promise<string> {
  const [program = "", ...args] = command;
  return new Promise((resolve, reject) => {
    const child = spawn(program, args, { ...options, stdio: ["ignore", "pipe", "pipe"] });
    const said = { stdout: "", stderr: "" };
    for (const stream of ["stdout", "stderr"] as const) {
      child[stream].setEncoding("utf8").on("data", (text: string) => {
        said[stream] += text;
      });
    }
    child.on("error", reject).on("close", (code, signal) => {
      if (code === 0) resolve(said.stdout);
      else reject(new Error(`${program} ended with ${code ?? signal}: ${lastLines(said.stderr || said.stdout)}`));
    });
  });
}
