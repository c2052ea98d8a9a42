// What `helm uninstall` would delete. Helm decides that from the manifest that it stored, not from the live objects.
import { gunzipSync } from "node:zlib";
import type { Client } from "../../kube/client.ts";
import { tolerate } from "../../kube/errors.ts";
import { Secret } from "../../kube/kinds.ts";
import { type KubeObject, keyOf, parseKey } from "../../kube/objects.ts";
import { secretText } from "../../kube/secrets.ts";
import { formatSelector, fromLabels } from "../../kube/selectors.ts";
import { parseYamlDocuments } from "../../kube/yaml.ts";
import { CustomResourceDefinition } from "../../runtime/crds/definition.ts";

/** As `namespace/name`. */
export function releaseOf({ metadata: { annotations = {} } }: KubeObject): string | undefined {
  const name = annotations["meta.helm.sh/release-name"];
  return name ? keyOf({ name, namespace: annotations["meta.helm.sh/release-namespace"] }) : undefined;
}

function storedObjects(record: Secret): Partial<KubeObject>[] {
  const { manifest = "" } = JSON.parse(
    gunzipSync(Buffer.from(secretText(record, "release") ?? "", "base64")).toString(),
  );
  return parseYamlDocuments(manifest).map(({ value }) => (value ?? {}) as Partial<KubeObject>);
}

/** The names of the CRDs that would go with a release. Undefined if this user may not read Helm's records. */
export async function doomedCrds(client: Client, release: string): Promise<string[] | undefined> {
  const { namespace, name } = parseKey(release);
  const labelSelector = formatSelector(fromLabels({ owner: "helm", name }));
  const records = await client.list(Secret, { namespace, labelSelector }).catch(tolerate(403));
  const revisionOf = ({ metadata }: Secret): number => Number(metadata.labels?.version);
  const [latest] = records?.toSorted((a, b) => revisionOf(b) - revisionOf(a)) ?? [];
  if (!latest) return records && [];
  return storedObjects(latest).flatMap(({ kind, metadata }) =>
    kind === CustomResourceDefinition.kind && metadata && metadata.annotations?.["helm.sh/resource-policy"] !== "keep"
      ? [metadata.name]
      : [],
  );
}
