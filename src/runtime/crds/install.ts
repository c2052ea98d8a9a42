import isNewer from "semver/functions/gt.js";
import packageJson from "../../../package.json" with { type: "json" };
import type { Client } from "../../kube/client.ts";
import { servedPlurals } from "../../kube/discovery.ts";
import { hasCode, messageOf, tolerate } from "../../kube/errors.ts";
import type { WebhookClientConfig } from "../../kube/generated/types.ts";
import { sha256 } from "../../kube/json.ts";
import type { Metadata } from "../../kube/objects.ts";
import { pause } from "../../kube/time.ts";
import type { Resource } from "../api/resource.ts";
import { APPLIED, RELEASE } from "../keys.ts";
import type { Logger } from "../log.ts";
import { CustomResourceDefinition, crdName, crdOf } from "./definition.ts";
import { LegacyCustomResourceDefinition, legacyCrd } from "./legacy.ts";
import type { InstallMode } from "./modes.ts";

const CERT_MANAGER_INJECTION = /^cert-manager\.io\/inject-/;
const CONFLICT_ATTEMPTS = 5;
const ESTABLISH_CHECKS = 300;

export interface InstallOptions {
  readonly client: Client;
  readonly log: Logger;
  readonly mode: InstallMode;
  readonly conversion?: WebhookClientConfig;
}

/** `foreign`: somebody else's, left as it is. `newer`: a later release's, left as it is. `unknown`: we did not look. */
export type CrdOutcome = "written" | "current" | "newer" | "foreign" | "unknown";

function assess(existing: Metadata | undefined, fingerprint: string, mode: InstallMode): CrdOutcome {
  if (!existing) return "written";
  const release = existing.annotations?.[RELEASE];
  if (!release) return mode === "adopt" ? "written" : "foreign";
  if (/^\d+\.\d+\.\d+/.test(release) && isNewer(release, packageJson.version, true)) return "newer";
  return existing.annotations?.[APPLIED] === fingerprint ? "current" : "written";
}

/** Without conversion, an object stored in another version is read as it is, and loses whatever does not fit. */
export function checkConversion(live: CustomResourceDefinition | undefined, wanted: CustomResourceDefinition): void {
  if (live?.spec.conversion?.strategy !== "Webhook" || wanted.spec.conversion?.strategy === "Webhook") return;
  const stored = wanted.spec.versions.find(({ storage }) => storage)?.name;
  const others = live.status?.storedVersions?.filter((version) => version !== stored) ?? [];
  if (others.length > 0)
    throw new Error(
      `some resources may be stored as ${others.join(" or ")}, which needs a webhook. Pass --webhook-url, or --install-crds=false`,
    );
}

async function write(
  { client, mode }: InstallOptions,
  wanted: CustomResourceDefinition,
  fingerprint: string,
): Promise<CrdOutcome> {
  const api = { ...CustomResourceDefinition, apiVersion: wanted.apiVersion };
  const live = await client.get(api, wanted.metadata);
  const outcome = assess(live?.metadata, fingerprint, mode);
  if (outcome !== "written") return outcome;
  checkConversion(live, wanted);
  const kept = Object.entries(live?.metadata.annotations ?? {}).filter(([key]) => !CERT_MANAGER_INJECTION.test(key));
  const metadata = {
    ...live?.metadata,
    name: wanted.metadata.name,
    labels: { ...live?.metadata.labels, ...wanted.metadata.labels },
    annotations: { ...Object.fromEntries(kept), ...wanted.metadata.annotations, [APPLIED]: fingerprint },
  };
  if (live) await client.replace(api, { ...wanted, metadata });
  else await client.create(api, { ...wanted, metadata });
  return outcome;
}

async function install(
  options: InstallOptions,
  resource: Resource,
  existing: Metadata | undefined,
  legacy: boolean,
): Promise<CrdOutcome> {
  const crd = crdOf(resource, options.conversion);
  const wanted = legacy ? legacyCrd(crd) : crd;
  const fingerprint = sha256(JSON.stringify(wanted)).slice(0, 16);
  const outcome = assess(existing, fingerprint, options.mode);
  for (let attempt = 1; outcome === "written"; attempt += 1) {
    try {
      return await write(options, wanted, fingerprint);
    } catch (cause) {
      // Another replica got there first.
      if (hasCode(cause, 409) && attempt < CONFLICT_ATTEMPTS) continue;
      const remedy = hasCode(cause, 403)
        ? " Grant that right, or install the CRDs yourself and pass --install-crds=false."
        : "";
      throw new Error(`The CRD ${crdName(resource)} cannot be installed: ${messageOf(cause)}.${remedy}`, { cause });
    }
  }
  return outcome;
}

/** A single CRD is asked for by name, which a role that is limited to that name allows. */
async function listCrds(
  client: Client,
  [first, ...others]: readonly Resource[],
): Promise<{ crds: CustomResourceDefinition[]; legacy: boolean }> {
  const fieldSelector = first && others.length === 0 ? `metadata.name=${crdName(first)}` : undefined;
  const options = { metadataOnly: true, fieldSelector };
  const crds = await client.list(CustomResourceDefinition, options).catch(tolerate(404));
  return { crds: crds ?? (await client.list(LegacyCustomResourceDefinition, options)), legacy: !crds };
}

/** Waits for the status subresource, since a CRD that was adopted may have been served without one. */
async function untilServed(client: Client, resource: Resource): Promise<void> {
  for (let check = 0; check < ESTABLISH_CHECKS; check += 1) {
    if ((await servedPlurals(client, resource.apiVersion)).includes(`${resource.plural}/status`)) return;
    await pause(100);
  }
}

/** Installs or upgrades the resources' CRDs, and resolves once they are served. A start that finds them current writes nothing. */
export async function installCrds(
  resources: readonly Resource[],
  options: InstallOptions,
): Promise<Map<Resource, CrdOutcome>> {
  const { client, log, mode } = options;
  const outcomes = new Map<Resource, CrdOutcome>(resources.map((resource) => [resource, "unknown"]));
  if (mode === "false" || resources.length === 0) return outcomes;
  const existing = await listCrds(client, resources).catch((error: unknown) => {
    if (!hasCode(error, 403) || mode === "adopt") throw error;
    log.warn("CRDs are not installed or upgraded: this identity may not list customresourcedefinitions");
  });
  if (!existing) return outcomes;
  for (const resource of resources) {
    const found = existing.crds.find(({ metadata }) => metadata.name === crdName(resource));
    outcomes.set(resource, await install(options, resource, found?.metadata, existing.legacy));
  }
  const withOutcome = (outcome: CrdOutcome): Resource[] =>
    resources.filter((resource) => outcomes.get(resource) === outcome);
  for (const resource of withOutcome("written")) await untilServed(client, resource);
  const notices: [CrdOutcome, string][] = [
    ["written", "CRDs installed"],
    ["newer", "CRDs of a newer Signalbox are left as they are"],
    [
      "foreign",
      "CRDs that someone else installed are used as they are; --install-crds=adopt gives them our fields and status",
    ],
  ];
  for (const [outcome, notice] of notices) {
    if (withOutcome(outcome).length > 0) log.info({ crds: withOutcome(outcome).map(crdName) }, notice);
  }
  return outcomes;
}
