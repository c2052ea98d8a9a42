// The endpoint that Prometheus pulls from.
import { Namespace } from "../../../kube/kinds.ts";
import type { View } from "../../../runtime/view.ts";
import type { Fleet } from "../api/gateway.ts";
import { UNVERIFIED } from "../config/delivery.ts";
import { onPodAddress } from "../config/document.ts";
import { filter, isOneOf, NAMESPACE, REMOVE_INTERNAL } from "../config/ottl.ts";
import type { Destination } from "../destination.ts";
import { ACCUMULATE_DELTAS } from "../outputs/exporters.ts";
import { namespaceMatches } from "../routes/admission.ts";

const namespaceNames = (view: View): string[] => view.list(Namespace).map(({ metadata }) => metadata.name);

export function pullDestination(view: View, { collector, routes }: Fleet): Destination | undefined {
  if (collector.prometheusPort === undefined) return undefined;
  const selector = collector.prometheusNamespaceSelector ?? routes.namespaceSelector;
  const include = selector && view.derive(namespaceNames).filter((name) => namespaceMatches(view, selector, name));
  const others = include ? `not ${isOneOf(NAMESPACE, include)}` : `${NAMESPACE} == nil`;
  const exporter = {
    id: "prometheus/_pull",
    config: { endpoint: onPodAddress(collector.prometheusPort), resource_to_telemetry_conversion: { enabled: true } },
  };
  const processors = [
    filter("_pull", "metrics", "propagate", [UNVERIFIED, others]),
    REMOVE_INTERNAL,
    ACCUMULATE_DELTAS,
  ];
  return {
    key: "Prometheus endpoint",
    wants: { otlp: { include }, prometheus: include?.length === 0 ? undefined : { include } },
    branches: [{ signal: "metrics", name: "_pull", processors, exporters: [exporter] }],
  };
}
