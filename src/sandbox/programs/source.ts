import { accessSync, constants, statSync } from "node:fs";
import { delimiter, resolve } from "node:path";

export interface FetchContext {
  readonly environment: NodeJS.ProcessEnv;
  readonly signal?: AbortSignal;
  progress?(message: string): void;
}

/** One place from which a program can be had. */
export interface Source {
  /** As in "Fetching etcd from conda-forge". */
  readonly origin: string;
  /** The name of its folder in the cache. Programs that come in one package share it. */
  readonly entry: string;
  /** The program's path in that folder. */
  readonly file: string;
  /** Fills an empty folder, which is then moved into the cache. Throws an Error that says what is lacking. */
  fetch(directory: string, context: FetchContext): Promise<void>;
}

/** Go's names, which all these projects use for their downloads. */
export const OS: string = process.platform;
export const ARCH: string = process.arch === "x64" ? "amd64" : process.arch;

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

export function searchPath(environment: NodeJS.ProcessEnv): string[] {
  return (environment.PATH ?? "").split(delimiter).filter(Boolean);
}

/** The first of the names that is a program in any of the folders. */
export function findProgram(names: readonly string[], folders: readonly string[]): string | undefined {
  return names.flatMap((name) => folders.map((folder) => resolve(folder, name))).find(isProgram);
}

export function requireTool(names: readonly string[], environment: NodeJS.ProcessEnv): string {
  const path = findProgram(names, searchPath(environment));
  if (!path) throw new Error(`${names[0]} is not on PATH`);
  return path;
}
