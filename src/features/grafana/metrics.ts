import { Counter, type Registry } from "prom-client";

const PREFIX = "grafana_operator_";
const INSTANCE = ["instance_namespace", "instance_name"];

export type Metrics = Record<keyof typeof COUNTERS, Counter>;

/** Named and labelled as grafana-operator's, so that its dashboards and alerts keep working. */
const COUNTERS = {
  reconciles: ["reconciler_reconciles", "Passes over a Grafana that came as far as calling it.", INSTANCE],
  failedReconciles: ["reconciler_failed_reconciles", "Passes over a Grafana that failed.", [...INSTANCE, "stage"]],
  apiRequests: ["grafana_api_requests", "Requests to a Grafana.", [...INSTANCE, "method", "status"]],
  contentRequests: ["content_requests", "Requests for a model.", ["kind", "resource", "method", "status"]],
  revisionRequests: [
    "revision_requests",
    "Requests for a list of revisions.",
    ["kind", "resource", "method", "status"],
  ],
} as const;

export function createMetrics(): Metrics {
  const counters = Object.entries(COUNTERS).map(([key, [name, help, labelNames]]) => [
    key,
    new Counter({ name: PREFIX + name, help, labelNames, registers: [] }),
  ]);
  return Object.fromEntries(counters);
}

export function registerMetrics(metrics: Metrics, registry: Registry): void {
  for (const counter of Object.values(metrics)) registry.registerMetric(counter);
}
