// Removes what would get in the way once the operator is gone. It deletes no workload and no resource of a user's.
import type { Client } from "../kube/client.ts";
import { tolerate } from "../kube/errors.ts";
import { Lease, Secret } from "../kube/kinds.ts";
import { describe, type Kind, type KubeObject, versionOf } from "../kube/objects.ts";
import type { Resource } from "../runtime/api/resource.ts";
import type { Controller } from "../runtime/controller.ts";
import { CustomResourceDefinition, crdName } from "../runtime/crds/definition.ts";
import type { Feature } from "../runtime/feature.ts";
import { APPLIED, RELEASE, ROLE } from "../runtime/keys.ts";
import { CONFIGURATION_KINDS } from "../runtime/webhook/registration.ts";
import { servedAmong } from "./inventory.ts";
import { runningOperators } from "./presence.ts";

export interface Removal {
  readonly description: string;
  carryOut(): Promise<unknown>;
}

export interface UninstallPlan {
  /** Holders of Leases that were renewed a moment ago. They would put everything back. */
  readonly running: readonly string[];
  readonly removals: readonly Removal[];
  /** Where else an operator has left Leases. They are not among the removals. */
  readonly otherNamespaces: readonly string[];
}

function deletion(client: Client, kind: Kind, object: KubeObject): Removal {
  return {
    description: `delete ${describe(object)}`,
    carryOut: () => client.delete(kind, object.metadata, { preconditions: { uid: object.metadata.uid } }),
  };
}

async function finalizerRemovals(client: Client, { resource, finalizer }: Controller): Promise<Removal[]> {
  if (!finalizer) return [];
  const objects = await client.list(resource, { metadataOnly: true });
  return objects.flatMap((object) => {
    const index = object.metadata.finalizers?.indexOf(finalizer.name) ?? -1;
    const path = `/metadata/finalizers/${index}`;
    const patch = [
      { op: "test", path, value: finalizer.name },
      { op: "remove", path },
    ];
    const carryOut = (): Promise<unknown> =>
      client.patch(resource, object.metadata, patch, { type: "json" }).catch(tolerate(404));
    return index < 0 ? [] : [{ description: `remove the finalizer from ${describe(object)}`, carryOut }];
  });
}

/** A CRD whose conversion webhook is gone cannot be listed in every version, and then no namespace can be deleted. */
async function conversionRemovals(client: Client, resource: Resource): Promise<Removal[]> {
  const crd = await client.get(CustomResourceDefinition, { name: crdName(resource) });
  if (!crd?.metadata.annotations?.[RELEASE] || crd.spec.conversion?.strategy !== "Webhook") return [];
  const unmigrated = crd.status?.storedVersions?.filter((version) => version !== versionOf(resource)) ?? [];
  if (unmigrated.length > 0) {
    throw new Error(
      `Some ${resource.plural} may be stored as ${unmigrated.join(" or ")}, and would lose fields without the conversion webhook. While the operator runs, write each one again, and then remove that version from the status.storedVersions of ${crd.metadata.name}.`,
    );
  }
  const patch = {
    // Without its digest, a later install writes the CRD afresh.
    metadata: { resourceVersion: crd.metadata.resourceVersion, annotations: { [APPLIED]: null } },
    spec: {
      conversion: { strategy: "None", webhook: null },
      versions: crd.spec.versions.map((version) => ({ ...version, served: version.storage })),
    },
  };
  return [
    {
      description: `serve only the stored version of ${crd.metadata.name}`,
      carryOut: () => client.patch(CustomResourceDefinition, crd.metadata, patch),
    },
  ];
}

/** @param namespace The operator's own. */
export async function planUninstall(
  client: Client,
  features: readonly Feature[],
  namespace: string,
  now: number,
): Promise<UninstallPlan> {
  const ours = { namespace, labelSelector: ROLE };
  const served = await servedAmong(
    client,
    features.flatMap(({ resources }) => resources),
  );
  const removals: Removal[] = [];
  for (const kind of Object.values(CONFIGURATION_KINDS)) {
    const configurations = await client.list(kind, { ...ours, metadataOnly: true });
    removals.push(...configurations.map((object) => deletion(client, kind, object)));
  }
  for (const resource of served) removals.push(...(await conversionRemovals(client, resource)));
  for (const controller of features.flatMap(({ controllers }) => controllers)) {
    if (served.includes(controller.resource)) removals.push(...(await finalizerRemovals(client, controller)));
  }
  for (const kind of [Lease, Secret] as Kind[]) {
    const objects = await client.list(kind, { ...ours, metadataOnly: true });
    removals.push(...objects.map((object) => deletion(client, kind, object)));
  }
  const elsewhere = (await client.list(Lease, { labelSelector: ROLE, metadataOnly: true }).catch(tolerate(403))) ?? [];
  return {
    removals,
    running: await runningOperators(client, namespace, now),
    otherNamespaces: [...new Set(elsewhere.flatMap(({ metadata }) => metadata.namespace ?? []))].filter(
      (name) => name !== namespace,
    ),
  };
}
