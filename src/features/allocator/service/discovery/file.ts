import { readdir, readFile, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { parseYaml } from "../../../../kube/yaml.ts";
import type { FileConfig } from "../config/discovery.ts";
import { checkGroups, LARGEST_LIST_BYTES, type Lister, parseJson, refreshMs, targetsOf } from "./listed.ts";

/** File systems keep times coarsely, so a file this fresh could change again and look the same. */
const CLOCK_GRAIN_MS = 2000;

async function matchingFiles(pattern: string): Promise<string[]> {
  const [prefix = "", suffix] = basename(pattern).split("*");
  const names = await readdir(dirname(pattern)).catch((error: NodeJS.ErrnoException) => {
    if (error.code === "ENOENT") return [];
    throw error;
  });
  const matches = (name: string): boolean =>
    suffix === undefined ? name === prefix : name.startsWith(prefix) && name.slice(prefix.length).endsWith(suffix);
  return names.filter(matches).map((name) => (suffix === undefined ? pattern : join(dirname(pattern), name)));
}

export function fileLister({ files, refresh_interval }: FileConfig): Lister {
  const versions = new Map<string, string>();
  return {
    intervalMs: refreshMs(refresh_interval, 300),
    directories: files.map((pattern) => dirname(pattern)),
    async keys(note) {
      const found = await Promise.all(files.map(matchingFiles));
      for (const [i, paths] of found.entries()) if (paths.length === 0) note(`No file matches ${files[i]}.`);
      const paths = new Set(found.flat());
      for (const path of versions.keys()) if (!paths.has(path)) versions.delete(path);
      return [...paths];
    },
    async read(path) {
      const status = await stat(path);
      const version = `${status.ino} ${status.size} ${status.ctimeMs}`;
      if (versions.get(path) === version) return undefined;
      if (!status.isFile()) throw new Error("it is not a regular file");
      if (status.size > LARGEST_LIST_BYTES) throw new Error(`it is larger than ${LARGEST_LIST_BYTES} bytes`);
      const settled = Date.now() - status.ctimeMs > CLOCK_GRAIN_MS;
      const text = await readFile(path, "utf8");
      const groups = checkGroups(/\.json$/i.test(path) ? parseJson(text) : parseYaml(text));
      if (settled) versions.set(path, version);
      return targetsOf(groups, { __meta_filepath: path });
    },
  };
}
