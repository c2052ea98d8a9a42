// The objects that go with a collector's or an allocator's workload.
import type { ContainerPort, NetworkPolicyEgressRule, NetworkPolicyPort } from "../../kube/generated/types.ts";
import { NetworkPolicy, PodDisruptionBudget, ServiceAccount, ServiceMonitor } from "../../kube/kinds.ts";
import { type AnyObject, type Kind, type Labels, manifest } from "../../kube/objects.ts";
import type { Problem } from "../../runtime/problems.ts";
import type { CommonSpec } from "./fields.ts";
import type { Family } from "./metadata.ts";

export function serviceAccounts(family: Family, name: string, spec: CommonSpec): ServiceAccount[] {
  return spec.serviceAccount ? [] : [manifest(ServiceAccount, { metadata: family.metadata(name) })];
}

export function disruptionBudget(family: Family, name: string, spec: CommonSpec, pods: Labels): PodDisruptionBudget {
  return manifest(PodDisruptionBudget, {
    metadata: family.metadata(name),
    spec: { selector: { matchLabels: pods }, ...(spec.podDisruptionBudget ?? { maxUnavailable: 1 }) },
  });
}

export function policyPorts(ports: readonly ContainerPort[]): NetworkPolicyPort[] {
  return ports.map(({ containerPort, protocol }) => ({ port: containerPort, protocol }));
}

/** Admits traffic to the given ports from anywhere. Without `egress` it says nothing about outgoing traffic. */
export function networkPolicy(
  family: Family,
  name: string,
  ports: NetworkPolicyPort[],
  egress?: NetworkPolicyEgressRule[],
): NetworkPolicy {
  return manifest(NetworkPolicy, {
    metadata: family.metadata(name),
    spec: {
      podSelector: { matchLabels: family.selector },
      policyTypes: egress ? ["Ingress", "Egress"] : ["Ingress"],
      ingress: [{ ports }],
      egress,
    },
  });
}

export interface Scrape {
  readonly name: string;
  readonly matchLabels: Labels;
  readonly ports: readonly string[];
}

/** A ServiceMonitor or a PodMonitor. */
export function monitor(
  kind: Kind<AnyObject>,
  family: Family,
  spec: CommonSpec,
  scrape: Scrape,
  more?: object,
): AnyObject {
  return manifest(kind, {
    metadata: family.metadata(scrape.name, { labels: spec.observability?.metrics?.extraLabels, annotations: {} }),
    spec: {
      namespaceSelector: { matchNames: [family.namespace] },
      selector: { matchLabels: scrape.matchLabels },
      [kind === ServiceMonitor ? "endpoints" : "podMetricsEndpoints"]: scrape.ports.map((port) => ({ port })),
      ...more,
    },
  });
}

/** The warning for a field that asks for a kind which the cluster lacks. */
export function notInstalled(field: string, kind: Kind): Problem {
  return {
    field,
    problem: `has no effect, as the cluster has no ${kind.kind} CRD`,
    remedy: "Install it, or unset the field.",
  };
}
