// What the old operator's installation has left that could do harm during a switch.
import type { Client } from "../../kube/client.ts";
import type { RuleWithOperations, WebhookClientConfig } from "../../kube/generated/types.ts";
import type { ValidatingWebhookConfiguration } from "../../kube/kinds.ts";
import { groupOf } from "../../kube/objects.ts";
import type { Resource } from "../../runtime/api/resource.ts";
import { CustomResourceDefinition, crdName } from "../../runtime/crds/definition.ts";
import { RELEASE, ROLE } from "../../runtime/keys.ts";
import { CONFIGURATION_KINDS } from "../../runtime/webhook/registration.ts";
import { counted } from "../text.ts";
import { doomedCrds, releaseOf } from "./helm.ts";

/** Every Cluster API provider keeps its kinds in the same groups, so there a group says nothing of whose a kind is. */
const SHARED_GROUP = /\.cluster\.x-k8s\.io$/;

function serverOf({ service, url = "" }: WebhookClientConfig): string {
  return service ? `Service ${service.namespace}/${service.name}` : new URL(url).origin;
}

/** Whether a CRD of this name would be an old operator's: it is of one of our kinds, or beside one in its group. */
function isReplaced(resources: readonly Resource[], name: string): boolean {
  const group = name.slice(name.indexOf(".") + 1);
  return resources.some((resource) =>
    SHARED_GROUP.test(group) ? crdName(resource) === name : groupOf(resource) === group,
  );
}

/** In all namespaces. */
async function countOf(client: Client, { spec }: CustomResourceDefinition): Promise<number> {
  const version = spec.versions.find(({ served, storage }) => served && storage) ?? spec.versions.find((v) => v.served);
  if (!version) return 0;
  const { kind, plural } = spec.names as { kind: string; plural: string };
  const listed = { apiVersion: `${spec.group}/${version.name}`, kind, plural, namespaced: false };
  return (await client.list(listed, { metadataOnly: true })).length;
}

/** @param release The Helm release that the CRD would go with. */
async function hazardsOfCrd(
  client: Client,
  resources: readonly Resource[],
  name: string,
  release: string | undefined,
): Promise<string[]> {
  const crd = await client.get(CustomResourceDefinition, { name });
  if (!crd) return [];
  const { annotations = {} } = crd.metadata;
  const isOurs = resources.some((resource) => crdName(resource) === name);
  const conversion = annotations[RELEASE] ? undefined : crd.spec.conversion?.webhook?.clientConfig;
  // A list fails if it needs a conversion webhook that has already stopped.
  const count = release || !isOurs ? await countOf(client, crd).catch(() => undefined) : 0;
  const amount = count === undefined ? "its resources" : counted(count, "resource");
  const keep = "No annotation on the CRD prevents that. Delete the release's other objects and its Secrets by hand.";
  return [
    release && `Uninstalling the Helm release ${release} would delete the CRD ${name}, and with it ${amount}. ${keep}`,
    conversion &&
      isOurs &&
      `The CRD ${name} converts through ${serverOf(conversion)}, and breaks when that stops. --install-crds=adopt repoints it.`,
    !isOurs &&
      count &&
      isReplaced(resources, name) &&
      `The CRD ${name} has ${amount}, which Signalbox would not reconcile. Keep the old operator for that kind.`,
  ].flatMap((hazard) => hazard || []);
}

/** Of the old operators' CRDs, and of every other CRD in their Helm releases. */
async function crdHazards(client: Client, resources: readonly Resource[]): Promise<string[]> {
  const crds = await client.list(CustomResourceDefinition, { metadataOnly: true });
  const replaced = crds.filter(({ metadata }) => isReplaced(resources, metadata.name));
  const doomedBy = new Map<string, string>();
  for (const release of new Set(replaced.flatMap((crd) => releaseOf(crd) ?? []))) {
    const members = crds.filter((crd) => releaseOf(crd) === release).map(({ metadata }) => metadata.name);
    for (const name of (await doomedCrds(client, release)) ?? members) doomedBy.set(name, release);
  }
  const names = crds
    .map(({ metadata }) => metadata.name)
    .filter((name) => isReplaced(resources, name) || doomedBy.has(name));
  return (await Promise.all(names.map((name) => hazardsOfCrd(client, resources, name, doomedBy.get(name))))).flat();
}

/** Webhooks on the old operators' kinds that are not ours, and every other webhook that the same servers answer. */
async function webhookHazards(client: Client, resources: readonly Resource[]): Promise<string[]> {
  const lists = await Promise.all(
    Object.values(CONFIGURATION_KINDS).map((kind) => client.list(kind, { labelSelector: `!${ROLE}` })),
  );
  const webhooks = (lists.flat() as ValidatingWebhookConfiguration[]).flatMap(({ kind, metadata, webhooks = [] }) =>
    webhooks.map((webhook) => ({
      ...webhook,
      place: `${kind} ${metadata.name}`,
      server: serverOf(webhook.clientConfig),
    })),
  );
  const isOnReplaced = ({ apiGroups = [], resources: plurals = [] }: RuleWithOperations): boolean =>
    apiGroups.some((group) => plurals.some((plural) => isReplaced(resources, `${plural}.${group}`)));
  const servers = new Set(webhooks.filter(({ rules }) => rules?.some(isOnReplaced)).map(({ server }) => server));
  return webhooks
    .filter(({ server }) => servers.has(server))
    .map(({ name, place, server, failurePolicy }) => {
      const effect = failurePolicy === "Ignore" ? "is skipped" : "refuses every request";
      return `The webhook ${name} in ${place} still names ${server}, and ${effect} once that stops. If that is the old operator, delete the webhook with it.`;
    });
}

export async function hazardsOf(client: Client, resources: readonly Resource[]): Promise<string[]> {
  return [...(await crdHazards(client, resources)), ...(await webhookHazards(client, resources))];
}
