// One resource of each feature, as it stands after some number of edits.
import { OpenTelemetryCollector } from "../../src/features/collector/api/resource.ts";
import { NestedControlPlane } from "../../src/features/controlplane/api/control-plane.ts";
import { FluentdConfig } from "../../src/features/fluentd/api/fluentd-config.ts";
import { GrafanaDatasource } from "../../src/features/grafana/api/content.ts";
import { GrafanaDashboard } from "../../src/features/grafana/api/dashboards.ts";
import { TelemetryRoute } from "../../src/features/routing/api/route.ts";
import type { Resource } from "../../src/runtime/api/resource.ts";

export const INSTANCE = "soak";

export interface Subject {
  readonly prefix: string;
  readonly resource: Resource;
  spec(name: string, edit: number): object;
}

/** What an edit leaves outside Kubernetes: in a dashboard's title, or in Fluentd's files. */
export function markOf(name: string, edit: number): string {
  return `${name}.${edit}`;
}

function collector(edit: number, receiver: string, body: object): object {
  const pipelines = { metrics: { receivers: [receiver], processors: ["batch"], exporters: ["debug"] } };
  return {
    receivers: { [receiver]: body },
    processors: { batch: { send_batch_size: 100 + edit } },
    exporters: { debug: {} },
    service: { pipelines },
  };
}

const instanceSelector = { matchLabels: { instance: INSTANCE } };

export const SUBJECTS: readonly Subject[] = [
  {
    prefix: "collector",
    resource: OpenTelemetryCollector,
    spec: (_, edit) => ({ config: collector(edit, "otlp", { protocols: { http: {} } }) }),
  },
  {
    prefix: "scraper",
    resource: OpenTelemetryCollector,
    spec: (_, edit) => ({
      mode: "statefulset",
      targetAllocator: { enabled: edit % 3 > 0 },
      config: collector(edit, "prometheus", {
        config: { scrape_configs: [{ job_name: `job-${edit}`, static_configs: [{ targets: ["app:80"] }] }] },
      }),
    }),
  },
  {
    prefix: "route",
    resource: TelemetryRoute,
    spec: (_, edit) => ({
      setAttributes: { edit: String(edit) },
      outputs: [{ name: "out", otlp: { endpoint: "https://backend.example:4317" } }],
    }),
  },
  {
    prefix: "dashboard",
    resource: GrafanaDashboard,
    spec: (uid, edit) => ({ instanceSelector, json: JSON.stringify({ uid, title: markOf(uid, edit) }) }),
  },
  {
    prefix: "datasource",
    resource: GrafanaDatasource,
    spec: (name, edit) => ({
      instanceSelector,
      datasource: { name, type: "prometheus", url: `http://prometheus/${edit}` },
    }),
  },
  {
    prefix: "logs",
    resource: FluentdConfig,
    spec: (name, edit) => ({
      fluentconf: `<filter **>\n  @type record_transformer\n  <record>\n    mark ${markOf(name, edit)}\n  </record>\n</filter>\n`,
    }),
  },
  { prefix: "plane", resource: NestedControlPlane, spec: () => ({}) },
];
