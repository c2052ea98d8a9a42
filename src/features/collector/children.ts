// Everything that a collector consists of.
import type { NetworkPolicyPort } from "../../kube/generated/types.ts";
import { HTTPRoute, PodMonitor, Route, ServiceMonitor } from "../../kube/kinds.ts";
import type { Kind, KubeObject } from "../../kube/objects.ts";
import { withoutOurKeys } from "../../runtime/keys.ts";
import type { Problem } from "../../runtime/problems.ts";
import type { View } from "../../runtime/view.ts";
import { broken } from "../../workloads/otel/checks.ts";
import { disruptionBudget, networkPolicy, notInstalled, policyPorts } from "../../workloads/otel/companions.ts";
import { without } from "../../workloads/otel/metadata.ts";
import { childName } from "../../workloads/otel/names.ts";
import type { Blueprint } from "./blueprint.ts";
import { containerPorts } from "./container.ts";
import { httpRoutesOf, ingressesOf, routesOf } from "./exposure.ts";
import { podMonitorsOf, serviceMonitorsOf } from "./monitors.ts";
import { servicesOf } from "./services.ts";

/** A `targetPort` can lead to a listener that is not inferred, such as a proxy in another container. */
function admittedPorts(blueprint: Blueprint): NetworkPolicyPort[] {
  const own = containerPorts(blueprint);
  const further = (blueprint.spec.ports ?? []).flatMap(({ targetPort: port, protocol }) => {
    const isOwn = own.some((each) => [each.containerPort, each.name].includes(port) && each.protocol === protocol);
    return port && !isOwn ? [{ port, protocol }] : [];
  });
  return [...policyPorts(own), ...further];
}

/** What surrounds the Pods of a collector that has its own. */
export function surroundingsOf(blueprint: Blueprint): KubeObject[] {
  const { collector, spec, name, family } = blueprint;
  const policyName = childName`${collector.metadata.name}-collector-networkpolicy`;
  return [
    ...servicesOf(blueprint),
    ...(spec.mode === "daemonset" ? [] : [disruptionBudget(family, name, spec, family.selector)]),
    ...(spec.networkPolicy?.enabled === false ? [] : [networkPolicy(family, policyName, admittedPorts(blueprint))]),
    ...(spec.ingress?.type === "ingress" ? ingressesOf(blueprint) : []),
  ];
}

type Wish = readonly [wanted: unknown, field: string, kind: Kind, build: (blueprint: Blueprint) => KubeObject[]];

/** The children whose kinds other projects define, and a warning for each kind that the cluster lacks. */
export function optionalChildren(blueprint: Blueprint, view: View): { children: KubeObject[]; warnings: Problem[] } {
  const { mode, observability, ingress, httpRoute } = blueprint.spec;
  const monitored = observability?.metrics?.enableMetrics;
  const metricsField = "spec.observability.metrics.enableMetrics";
  const wishes: Wish[] =
    mode === "sidecar"
      ? [[monitored, metricsField, PodMonitor, podMonitorsOf]]
      : [
          [monitored, metricsField, ServiceMonitor, serviceMonitorsOf],
          [ingress?.type === "route", "spec.ingress.type", Route, routesOf],
          [httpRoute?.enabled && httpRoute.gateway, "spec.httpRoute", HTTPRoute, httpRoutesOf],
        ];
  const wanted = wishes.filter(([isWanted]) => isWanted);
  return {
    children: wanted.flatMap(([, , kind, build]) => (view.serves(kind) ? build(blueprint) : [])),
    warnings: wanted.flatMap(([, field, kind]) => (view.serves(kind) ? [] : [notInstalled(field, kind)])),
  };
}

/** Applies `spec.childMetadata`. It adds keys and overrides inherited ones, but never the selector's. */
export function decorated(
  { spec, family }: Blueprint,
  children: KubeObject[],
): { children: KubeObject[]; warnings: Problem[] } {
  const { childMetadata: extras = [] } = spec;
  const concerns = ({ kind, name }: (typeof extras)[number], child: KubeObject): boolean =>
    kind === child.kind && (name === undefined || name === child.metadata.name);
  const decorate = (child: KubeObject): KubeObject =>
    extras
      .filter((extra) => concerns(extra, child))
      .reduce(({ metadata, ...rest }, extra) => {
        const added = without(withoutOurKeys(extra.labels), (key) => key in family.selector);
        const annotations = { ...metadata.annotations, ...withoutOurKeys(extra.annotations) };
        return { ...rest, metadata: { ...metadata, labels: { ...metadata.labels, ...added }, annotations } };
      }, child);
  return {
    children: children.map(decorate),
    warnings: broken(
      extras.map((extra, i) => [
        !children.some((child) => concerns(extra, child)),
        `spec.childMetadata[${i}]`,
        "matches none of the collector's children",
        "Check its kind and name.",
      ]),
    ),
  };
}
