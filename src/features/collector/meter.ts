import type { Meter } from "../../runtime/feature.ts";
import { DEFAULT_METRICS_PORT } from "./api/listeners.ts";
import { COLLECTOR_COMPONENT } from "./api/resource.ts";

export const collectorMeter: Meter = {
  labelSelector: `app.kubernetes.io/component=${COLLECTOR_COMPONENT}`,
  nameOf: ({ metadata }) => metadata.labels?.["app.kubernetes.io/instance"]?.replace(".", "/") ?? metadata.name,
  portOf: ({ spec }) =>
    spec?.containers[0]?.ports?.find(({ name }) => name === "metrics")?.containerPort ?? DEFAULT_METRICS_PORT,
  endsOf: (exporter, { metadata: { namespace = "" } }) => ({ source: namespace, backend: `${namespace}: ${exporter}` }),
};
