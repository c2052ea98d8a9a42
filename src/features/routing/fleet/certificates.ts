// The gateway believes an agent's stamp because of these, so their authority signs nothing else.
import { Secret } from "../../../kube/kinds.ts";
import { manifest } from "../../../kube/objects.ts";
import type { ChildSpec } from "../../../runtime/controller.ts";
import type { Material } from "../../../runtime/material.ts";
import { workloadName } from "../api/names.ts";
import { labelsOf } from "./observed.ts";

const AUTHORITY = "telemetry-ca";
export const GATEWAY_CERTIFICATE = "telemetry-gateway-tls";
export const AGENT_CERTIFICATE = "telemetry-agent-tls";
export const CERTIFICATE_SECRETS = [AUTHORITY, GATEWAY_CERTIFICATE, AGENT_CERTIFICATE];

const YEAR_MS = 365 * 24 * 3_600_000;

/** The collectors read a renewed certificate from its file, with no restart. */
export function certificates(namespace: string): ChildSpec[] {
  const leaf = { type: "leaf", issuer: AUTHORITY, lifetimeMs: YEAR_MS } as const;
  const gateway = workloadName("gateway");
  const materials: Record<string, Material> = {
    [AUTHORITY]: { type: "authority", commonName: AUTHORITY, lifetimeMs: 30 * YEAR_MS },
    [GATEWAY_CERTIFICATE]: { ...leaf, commonName: gateway, hosts: [`${gateway}.${namespace}.svc`], usages: ["server"] },
    [AGENT_CERTIFICATE]: { ...leaf, commonName: workloadName("agent"), usages: ["client"] },
  };
  return Object.entries(materials).map(([name, material]) => ({
    object: manifest(Secret, { metadata: { name, namespace, labels: labelsOf("gateway") } }),
    material,
  }));
}
