import { type ProgramName, programPath } from "../../src/sandbox/programs/index.ts";

/** The path of a real program. `npm test` fetches them all before any test starts. */
export function program(name: ProgramName, kubernetesVersion?: string): Promise<string> {
  return programPath(name, { environment: process.env, kubernetesVersion, progress: console.error });
}
