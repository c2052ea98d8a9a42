// The plain manifest: the chart at its defaults, and its namespace.
import { DEFAULT_NAMESPACE } from "../../src/cli/feature-flags.ts";
import { formatObjects } from "../../src/cli/files.ts";
import { Namespace } from "../../src/kube/kinds.ts";
import { type KubeObject, manifest } from "../../src/kube/objects.ts";
import { parseYamlDocuments } from "../../src/kube/yaml.ts";
import { execute } from "../../src/sandbox/execute.ts";
import { programPath } from "../../src/sandbox/programs/index.ts";
import { CHART, HEADER } from "./chart.ts";

export async function manifestFiles(): Promise<Record<string, string>> {
  const helm = await programPath("helm", { environment: process.env, progress: console.error });
  const text = await execute([helm, "template", "signalbox", CHART, `--namespace=${DEFAULT_NAMESPACE}`]);
  const objects = parseYamlDocuments(text).flatMap(({ value }) => (value ? [value as KubeObject] : []));
  const namespace = manifest(Namespace, { metadata: { name: DEFAULT_NAMESPACE } });
  return { "deploy/signalbox.yaml": HEADER + formatObjects([namespace, ...objects], "yaml") };
}
