// What `-f` reads and what `-o` prints.
import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { messageOf } from "../kube/errors.ts";
import type { KubeObject } from "../kube/objects.ts";
import { decodeText, formatYaml, YAML_LIMITS } from "../kube/yaml.ts";
import { readLimited } from "../runtime/http.ts";
import type { SourceText } from "../runtime/render/manifests.ts";
import { choice, repeated } from "./flags.ts";

export const FILENAME_FLAG = repeated("A file, a folder of .yaml, .yml and .json files, or - for standard input", {
  short: "f",
});
export const OUTPUT_FLAG = choice("The format to print; json is one List", ["yaml", "json"], "yaml", { short: "o" });

async function readPath(path: string): Promise<SourceText[]> {
  if (path === "-") return [{ name: "<stdin>", text: decodeText(await readLimited(process.stdin, YAML_LIMITS.bytes)) }];
  const info = await stat(path);
  if (info.size > YAML_LIMITS.bytes) throw new Error(`it is larger than ${YAML_LIMITS.bytes / 2 ** 20} MiB`);
  if (!info.isDirectory()) return [{ name: path, text: decodeText(await readFile(path)) }];
  const names = (await readdir(path)).filter((name) => /\.(ya?ml|json)$/i.test(name)).sort();
  if (names.length === 0) throw new Error("it holds no .yaml, .yml or .json file");
  return readSources(names.map((name) => join(path, name)));
}

export async function readSources(paths: readonly string[]): Promise<SourceText[]> {
  const sources: SourceText[] = [];
  for (const path of paths) {
    const read = await readPath(path).catch((cause: NodeJS.ErrnoException) => {
      throw new Error(
        `${path} cannot be read: ${cause.code === "ENOENT" ? "there is no such file" : messageOf(cause)}`,
        { cause },
      );
    });
    sources.push(...read);
  }
  return sources;
}

export function formatObjects(items: readonly KubeObject[], format: "yaml" | "json"): string {
  if (format === "json") return `${JSON.stringify({ apiVersion: "v1", kind: "List", items }, undefined, 2)}\n`;
  return items.map((item) => formatYaml(item)).join("---\n");
}
