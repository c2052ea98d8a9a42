import { join } from "node:path";
import { build } from "esbuild";
import type { Cluster } from "../../../src/sandbox/cluster-api.ts";
import { type Operator, type OperatorOptions, prepareOperator } from "../operator.ts";
import { widgets } from "./feature.ts";

let built: Promise<string> | undefined;

async function bundle(outdir: string): Promise<string> {
  await build({
    entryPoints: [new URL("main.ts", import.meta.url).pathname],
    outdir,
    outExtension: { ".js": ".mjs" },
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    banner: {
      js: 'import { createRequire as bundleRequire } from "node:module"; const require = bundleRequire(import.meta.url);',
    },
  });
  return join(outdir, "main.mjs");
}

export async function prepareWidgetOperator(cluster: Cluster, options: OperatorOptions = {}): Promise<Operator> {
  built ??= bundle(join(cluster.directory, "widgets"));
  return prepareOperator(cluster, {
    ...options,
    custom: { command: [process.execPath, await built], features: [widgets] },
  });
}

export async function startWidgetOperator(cluster: Cluster, options: OperatorOptions = {}): Promise<Operator> {
  return (await prepareWidgetOperator(cluster, options)).start();
}
