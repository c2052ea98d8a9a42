import { isRecord, type JsonObject } from "../../../kube/json.ts";
import { Refusal } from "../../../runtime/problems.ts";
import { GrafanaContactPoint } from "../api/alerting.ts";
import { type GrafanaApi, path } from "../client/api.ts";
import { covers, equivalent } from "../content/compare.ts";
import { defineContent } from "../content/kind.ts";
import { assign, readValues, revisionOf } from "./values.ts";

const CONTACT_POINTS = "/api/v1/provisioning/contact-points";
const REDACTED = "[REDACTED]";

interface Integration {
  readonly uid: string;
  readonly name: string;
  readonly type: string;
  readonly settings: JsonObject;
  readonly disableResolveMessage?: boolean;
}

const integrationPath = (uid: string): string => CONTACT_POINTS + path`/${uid}`;

async function integrationsOf(api: GrafanaApi, name: string): Promise<Integration[]> {
  const found = await api.get<Integration[] | null>(CONTACT_POINTS + path`?name=${name}`);
  return (found ?? []).filter((integration) => integration.name === name);
}

const unlisted = (live: readonly Integration[], wanted: readonly Integration[]): Integration[] =>
  live.filter(({ uid }) => !wanted.some((integration) => integration.uid === uid));

function sameIntegration(
  live: Integration | undefined,
  { type, settings, disableResolveMessage }: Integration,
): boolean {
  const added = Object.entries(live?.settings ?? {}).filter(([key, value]) => !(key in settings) && value !== REDACTED);
  return (
    live?.type === type &&
    equivalent(live.disableResolveMessage, disableResolveMessage) &&
    covers(live.settings, settings, REDACTED) &&
    equivalent(Object.fromEntries(added), {})
  );
}

export const contactPoint = defineContent({
  resource: GrafanaContactPoint,
  noun: "ContactPoint",
  desire(resource, view) {
    const { spec, metadata } = resource;
    const name = spec.name || metadata.name;
    const listed = spec.receivers?.length ? spec.receivers : undefined;
    const parts = (listed ?? [spec]).map(({ uid, type, settings, valuesFrom, disableResolveMessage }, i) => {
      const at = listed ? `spec.receivers[${i}]` : "spec";
      if (!type) {
        throw new Refusal({ field: "spec.receivers", problem: "is empty", remedy: "Add one." }, "InvalidContactPoint");
      }
      if (!isRecord(settings ?? {})) {
        throw new Refusal(
          { field: `${at}.settings`, problem: "is not a map", remedy: "Make it one." },
          "InvalidSettings",
        );
      }
      const values = readValues(view, resource, valuesFrom, `${at}.valuesFrom`);
      const filled = assign((settings ?? {}) as JsonObject, values);
      const integration = { uid: uid ?? `${metadata.uid}_${i}`, name, type, settings: filled, disableResolveMessage };
      return { integration, values };
    });
    const values = parts.flatMap((part) => part.values);
    const integrations: Integration[] = parts.map(({ integration }) => integration);
    const options = { editable: spec.editable, confidential: values.some(({ secret }) => secret) };
    const shadowed = { field: "spec.type", problem: "has no effect beside spec.receivers", remedy: "Remove it." };
    return {
      desired: { id: name, revision: revisionOf(resource, values), integrations, options },
      warnings: listed && spec.type ? [shadowed] : [],
    };
  },
  async find(api, name) {
    const found = await integrationsOf(api, name);
    return found.length > 0 ? found : undefined;
  },
  matches: ({ integrations }, live) =>
    live.length === integrations.length &&
    integrations.every((wanted) =>
      sameIntegration(
        live.find(({ uid }) => uid === wanted.uid),
        wanted,
      ),
    ),
  hidesSecrets: (_, live) => JSON.stringify(live).includes(REDACTED),
  foreignParts: ({ integrations }, live) => unlisted(live, integrations).map(({ uid }) => uid),
  async write(_, { integrations, options }, live = [], { api }) {
    for (const integration of integrations) {
      const exists = live.some(({ uid }) => uid === integration.uid);
      if (exists) await api.send("PUT", integrationPath(integration.uid), integration, options);
      else await api.send("POST", CONTACT_POINTS, integration, options);
    }
    for (const { uid } of unlisted(live, integrations)) await api.delete(integrationPath(uid), options);
  },
  async remove(name, { api }) {
    for (const { uid } of await integrationsOf(api, name)) await api.delete(integrationPath(uid));
  },
});
