import { mkdtemp, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { JsonObject } from "../../../src/kube/json.ts";
import { formatYaml } from "../../../src/kube/yaml.ts";
import { Program, SIGNALBOX } from "../program.ts";
import { eventually } from "../wait.ts";
import { AllocatorApi } from "./api.ts";

export interface AllocatorProcess {
  readonly program: Program;
  readonly api: AllocatorApi;
  portOf(server: "http" | "https"): Promise<number>;
  /** Replaces the configuration file in one step, as the kubelet does. */
  rewrite(config: JsonObject | string): Promise<void>;
}

export async function replaceFile(path: string, content: string): Promise<void> {
  await writeFile(`${path}.new`, content);
  await rename(`${path}.new`, path);
}

/** Runs the built `signalbox allocator` on a free loopback port. Its files go in a new folder under `directory`. */
export async function startAllocator(
  { directory, kubeconfig }: { readonly directory: string; readonly kubeconfig: string },
  config: JsonObject,
  args: readonly string[] = [],
): Promise<AllocatorProcess> {
  const file = join(await mkdtemp(join(directory, "allocator-")), "targetallocator.yaml");
  const rewrite: AllocatorProcess["rewrite"] = (next) =>
    replaceFile(file, typeof next === "string" ? next : formatYaml(next));
  await rewrite(config);
  const flags = [`--config-file=${file}`, `--kubeconfig-path=${kubeconfig}`, "--listen-addr=127.0.0.1:0"];
  const program = new Program([...SIGNALBOX, "allocator", ...flags, ...args]);
  const portOf: AllocatorProcess["portOf"] = async (server) => {
    const line = await eventually(() => {
      const found = program.lines.find((text) => text.includes(`"server":"${server}"`));
      if (!found && program.isRunning) throw new Error(`The allocator is not listening:\n${program.output}`);
      return found;
    });
    if (!line) throw new Error(`The allocator exited with ${await program.exited}:\n${program.output}`);
    return JSON.parse(line).port;
  };
  return { program, api: new AllocatorApi(await portOf("http")), portOf, rewrite };
}
