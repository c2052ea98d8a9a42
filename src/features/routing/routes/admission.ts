// Which routes the administrator allows.

import type { LabelSelector } from "../../../kube/generated/types.ts";
import { compareText } from "../../../kube/json.ts";
import { Namespace } from "../../../kube/kinds.ts";
import type { Labels } from "../../../kube/objects.ts";
import { fromLabelSelector, matches } from "../../../kube/selectors.ts";
import { Refusal } from "../../../runtime/problems.ts";
import type { View } from "../../../runtime/view.ts";
import type { Fleet } from "../api/gateway.ts";
import { TelemetryRoute } from "../api/route.ts";

function labelsOfNamespace(view: View, name: string): Labels {
  return { ...view.get(Namespace, { name })?.metadata.labels, "kubernetes.io/metadata.name": name };
}

export function namespaceMatches(view: View, selector: LabelSelector | undefined, name: string): boolean {
  return !selector || matches(fromLabelSelector(selector), view.derive(labelsOfNamespace, name));
}

function oldestFirst(view: View, namespace: string): string[] {
  const created = ({ metadata }: { metadata: { creationTimestamp?: string } }): string =>
    metadata.creationTimestamp ?? "~";
  return view
    .list(TelemetryRoute, { namespace })
    .toSorted((a, b) => compareText(created(a), created(b)))
    .map(({ metadata }) => metadata.name);
}

/** @throws Refusal */
export function admitRoute(
  view: View,
  { routes }: Fleet,
  { metadata: { name, namespace = "" } }: TelemetryRoute,
): void {
  if (!namespaceMatches(view, routes.namespaceSelector, namespace)) {
    const remedy = "Have it labelled to match spec.routes.namespaceSelector of the TelemetryGateway.";
    throw new Refusal({ field: "metadata.namespace", problem: "may not have routes", remedy }, "NamespaceNotAllowed");
  }
  if (view.derive(oldestFirst, namespace).indexOf(name) >= routes.maxPerNamespace) {
    const problem = `already has the ${routes.maxPerNamespace} routes that it may have`;
    const remedy = "Delete one, or have spec.routes.maxPerNamespace of the TelemetryGateway raised.";
    throw new Refusal({ field: "metadata.namespace", problem, remedy }, "QuotaExceeded");
  }
}
