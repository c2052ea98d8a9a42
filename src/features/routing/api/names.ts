// The names and ports of what routing runs.

export const SIGNALS = ["traces", "metrics", "logs"] as const;
export type Signal = (typeof SIGNALS)[number];

/**
 * - `agent`: on each node, takes what Pods push. It surges, so that its port never refuses.
 * - `reader`: on each node, reads logs and scrapes. It never surges, since two would read everything twice.
 * - `cluster`: one Pod that reports on workloads, for a MetricPipeline's `runtime` input.
 * - `gateway`: if there is one, the others forward to it, and it alone talks to backends.
 */
export const ROLES = ["gateway", "agent", "reader", "cluster"] as const;
export type Role = (typeof ROLES)[number];

/** The one TelemetryGateway that counts. */
export const GATEWAY_NAME = "default";

export const OTLP_SERVICE = "telemetry-otlp";
export const OLDER_OTLP_SERVICES = SIGNALS.map((signal) => `${OTLP_SERVICE}-${signal}`);
export const PULL_SERVICE = "telemetry-prometheus";

export const PORTS = {
  grpc: 4317,
  http: 4318,
  forward: 8006,
  metrics: 8888,
  health: 13133,
  pprof: 1777,
  zpages: 55679,
} as const;

export function workloadName(role: Role): string {
  return `telemetry-${role}`;
}

/** Where Pods send OTLP over HTTP. */
export function otlpEndpoint(namespace: string): string {
  return `http://${OTLP_SERVICE}.${namespace}.svc:${PORTS.http}`;
}
