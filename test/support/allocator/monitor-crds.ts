import { MONITOR_KINDS } from "../../../src/features/allocator/service/monitors/translate.ts";
import type { Client } from "../../../src/kube/client.ts";
import { type AnyObject, groupOf, type Kind, versionOf } from "../../../src/kube/objects.ts";
import { CustomResourceDefinition } from "../../../src/runtime/crds/definition.ts";
import { untilGone } from "../objects.ts";
import { eventually } from "../wait.ts";

const KINDS = MONITOR_KINDS.map(({ kind }) => kind);

const nameOf = (kind: Kind): string => `${kind.plural}.${groupOf(kind)}`;

/** Stand-ins for the Prometheus operator's CRDs, which keep every field and check none. */
export async function installMonitorCrds(client: Client, kinds: readonly Kind[] = KINDS): Promise<void> {
  const { apiVersion, kind: definition } = CustomResourceDefinition;
  for (const kind of kinds) {
    const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
    const spec = {
      group: groupOf(kind),
      scope: "Namespaced",
      names: { kind: kind.kind, plural: kind.plural },
      versions: [{ name: versionOf(kind), served: true, storage: true, schema }],
    };
    const object = { apiVersion, kind: definition, metadata: { name: nameOf(kind) }, spec };
    await client.apply(CustomResourceDefinition as Kind as Kind<AnyObject>, object, { fieldManager: "test" });
  }
  for (const kind of kinds) await eventually(() => client.list(kind));
}

export async function removeMonitorCrds(client: Client): Promise<void> {
  const keys = KINDS.map((kind) => ({ name: nameOf(kind) }));
  for (const key of keys) await client.delete(CustomResourceDefinition, key);
  for (const key of keys) await untilGone(client, CustomResourceDefinition, key);
}
