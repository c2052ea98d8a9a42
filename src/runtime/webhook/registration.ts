// Tells the API server about our webhooks.
import type { Client } from "../../kube/client.ts";
import type { WebhookClientConfig } from "../../kube/generated/types.ts";
import { MutatingWebhookConfiguration, ValidatingWebhookConfiguration } from "../../kube/kinds.ts";
import { type Kind, type KubeObject, manifest } from "../../kube/objects.ts";
import type { Webhook } from "../feature.ts";
import { ROLE } from "../keys.ts";
import { isIntact } from "../reconcile/drift.ts";
import { digestOf, sealed } from "../reconcile/ownership.ts";

export const DEFAULT_WEBHOOK_SERVICE = "signalbox-webhook";

/** How the API server reaches the webhook server: at a URL, or through a Service in the operator's namespace. */
export type Reach = { readonly url: string } | { readonly service: string };

export const CONFIGURATION_KINDS: Record<Webhook["type"], Kind> = {
  mutating: MutatingWebhookConfiguration,
  validating: ValidatingWebhookConfiguration,
};

export function configurationName({ name }: Pick<Webhook, "name">): string {
  return `signalbox-${name}`;
}

export function hostOf(reach: Reach, namespace: string): string {
  return "url" in reach ? new URL(reach.url).hostname.replace(/^\[|\]$/g, "") : `${reach.service}.${namespace}.svc`;
}

export function clientConfig(reach: Reach, namespace: string, path: string, authority?: string): WebhookClientConfig {
  const caBundle = authority && Buffer.from(authority).toString("base64");
  if ("url" in reach) return { url: reach.url.replace(/\/$/, "") + path, caBundle };
  return { service: { namespace, name: reach.service, path, port: 443 }, caBundle };
}

function configurationOf(webhook: Webhook, config: WebhookClientConfig, namespace: string): KubeObject {
  const open = webhook.fails === "open";
  const elsewhere = { key: "kubernetes.io/metadata.name", operator: "NotIn", values: ["kube-system", namespace] };
  const entry = {
    name: `${webhook.name}.signalbox.dev`,
    clientConfig: config,
    rules: webhook.rules,
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    failurePolicy: open ? "Ignore" : "Fail",
    timeoutSeconds: open ? 3 : 10,
    namespaceSelector: open ? { matchExpressions: [elsewhere] } : undefined,
    objectSelector: webhook.objectSelector,
  };
  const body = { metadata: { name: configurationName(webhook), labels: { [ROLE]: "webhook" } }, webhooks: [entry] };
  return sealed(manifest(CONFIGURATION_KINDS[webhook.type], body));
}

/** Writes the webhook's configuration unless it is already as it should be. */
export async function register(
  client: Client,
  webhook: Webhook,
  config: WebhookClientConfig,
  namespace: string,
): Promise<void> {
  const kind = CONFIGURATION_KINDS[webhook.type];
  const wanted = configurationOf(webhook, config, namespace);
  const live = await client.get(kind, wanted.metadata);
  if (!live || digestOf(live) !== digestOf(wanted) || !isIntact(wanted, live)) await client.apply(kind, wanted);
}
