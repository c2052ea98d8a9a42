// What the old operator's installation has left that could do harm during a switch.
import type { Client } from "../../kube/client.ts";
import type { WebhookClientConfig } from "../../kube/generated/types.ts";
import type { ValidatingWebhookConfiguration } from "../../kube/kinds.ts";
import { groupOf } from "../../kube/objects.ts";
import type { Resource } from "../../runtime/api/resource.ts";
import { CustomResourceDefinition, crdName } from "../../runtime/crds/definition.ts";
import { RELEASE, ROLE } from "../../runtime/keys.ts";
import { CONFIGURATION_KINDS } from "../../runtime/webhook/registration.ts";
import { counted } from "../text.ts";

function serverOf({ service, url = "" }: WebhookClientConfig): string {
  return service ? `Service ${service.namespace}/${service.name}` : new URL(url).origin;
}

async function crdHazards(client: Client, resource: Resource, count: number): Promise<string[]> {
  const crd = await client.get(CustomResourceDefinition, { name: crdName(resource) });
  if (!crd) return [];
  const { name, annotations = {} } = crd.metadata;
  const release =
    annotations["helm.sh/resource-policy"] === "keep" ? undefined : annotations["meta.helm.sh/release-name"];
  const conversion = annotations[RELEASE] ? undefined : crd.spec.conversion?.webhook?.clientConfig;
  return [
    release &&
      `Uninstalling the Helm release ${release} would delete the CRD ${name}, and with it ${counted(count, "resource")}. Run with --install-crds=adopt first.`,
    conversion &&
      `The CRD ${name} converts through ${serverOf(conversion)}, and breaks when that stops. --install-crds=adopt repoints it.`,
  ].flatMap((hazard) => hazard || []);
}

/** Webhooks on our API groups that are not ours, and every other webhook that the same servers answer. */
async function webhookHazards(client: Client, groups: ReadonlySet<string>): Promise<string[]> {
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
  const onOurGroups = webhooks.filter(({ rules }) =>
    rules?.some(({ apiGroups }) => apiGroups?.some((group) => groups.has(group))),
  );
  return webhooks
    .filter(({ server }) => onOurGroups.some((other) => other.server === server))
    .map(({ name, place, server, failurePolicy }) => {
      const effect = failurePolicy === "Ignore" ? "is skipped" : "refuses every request";
      return `The webhook ${name} in ${place} still names ${server}, and ${effect} once that stops. Delete it with the old operator.`;
    });
}

/** @param counts How many resources there are of each kind that the cluster serves. */
export async function hazardsOf(client: Client, counts: ReadonlyMap<Resource, number>): Promise<string[]> {
  const crds = await Promise.all([...counts].map(([resource, count]) => crdHazards(client, resource, count)));
  return [...crds.flat(), ...(await webhookHazards(client, new Set([...counts.keys()].map(groupOf))))];
}
