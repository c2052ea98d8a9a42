// What the playground shows: an example, and the applications and backends that surround it.
import { readFile } from "node:fs/promises";
import { apiRoot, type Client } from "../../kube/client.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { parseYamlDocuments } from "../../kube/yaml.ts";
import type { Tally } from "../demo/backend.ts";
import { packageFile } from "../package-files.ts";

export const OTLP_PORT = 4318;

/** An application, and the backends that should receive what it sends. */
export interface Party {
  readonly namespace: string;
  readonly application: string;
  readonly endpoint: string;
  readonly backends: readonly string[];
}

export interface Scene {
  /** A file in `examples/playground`. */
  readonly example: string;
  readonly parties: readonly Party[];
}

/** A backend that is running. */
export interface Backend {
  readonly party: Party;
  readonly name: string;
  tally(): Promise<Tally>;
}

export function collectorScene(namespace: string): Scene {
  const endpoint = `http://demo-collector:${OTLP_PORT}`;
  return {
    example: "collector.yaml",
    parties: [{ namespace, application: "demo", endpoint, backends: ["primary", "archive"] }],
  };
}

export function teamsScene(endpoint: string): Scene {
  const applications = Object.entries({ shop: "checkout", search: "indexer" });
  const parties = applications.map(([namespace, application]) => ({
    namespace,
    application,
    endpoint,
    backends: ["backend"],
  }));
  return { example: "teams.yaml", parties };
}

/** Objects that name no namespace go into the one given. Fails while one of their kinds is not yet served. */
export async function applyExample(client: Client, { example }: Scene, namespace: string): Promise<void> {
  for (const { value } of parseYamlDocuments(await readFile(packageFile(`examples/playground/${example}`), "utf8"))) {
    const object = value as KubeObject;
    const { apiVersion, kind, metadata } = object;
    const { resources } = await client.json<{ resources: { name: string; kind: string; namespaced: boolean }[] }>({
      method: "GET",
      path: apiRoot(apiVersion),
    });
    const served = resources.find((resource) => resource.kind === kind && !resource.name.includes("/"));
    if (!served) throw new Error(`the cluster does not serve ${kind}`);
    const { name: plural, namespaced } = served;
    const placed = { ...object, metadata: namespaced ? { namespace, ...metadata } : metadata };
    await client.apply({ apiVersion, kind, plural, namespaced }, placed, { fieldManager: "playground" });
  }
}
