// Writes the generated files. With --check it only says which are out of date. Name generators to run just those.
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { parseArgs } from "node:util";

/** Resolves to file contents by path. */
type Generator = () => Promise<Record<string, string>>;

/** Each is loaded only when its turn comes, since a later one may import what an earlier one writes. */
const GENERATORS: Record<string, Generator> = {
  kubernetes: async () => {
    const { kubernetesFiles, ROOTS } = await import("./generators/kubernetes.ts");
    const { openApiDocuments } = await import("./generators/openapi.ts");
    return kubernetesFiles(await openApiDocuments(Object.keys(ROOTS)));
  },
  chart: async () => (await import("./generators/chart.ts")).chartFiles(),
  manifest: async () => (await import("./generators/manifest.ts")).manifestFiles(),
  reference: async () => (await import("./generators/reference.ts")).referenceFiles(),
};

const { values, positionals } = parseArgs({ options: { check: { type: "boolean" } }, allowPositionals: true });

for (const name of positionals.length > 0 ? positionals : Object.keys(GENERATORS)) {
  const generate = GENERATORS[name];
  if (!generate) throw new Error(`There is no generator "${name}". Choose from ${Object.keys(GENERATORS).join(", ")}.`);
  for (const [path, content] of Object.entries(await generate())) {
    if ((await readFile(path, "utf8").catch(() => undefined)) === content) continue;
    if (values.check) {
      console.error(`${path} is out of date. Run "npm run generate -- ${name}".`);
      process.exitCode = 1;
    } else {
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, content);
      console.error(`Wrote ${path}`);
    }
  }
}
