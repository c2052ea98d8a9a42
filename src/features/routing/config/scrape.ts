// Scraping by `prometheus.io/*` annotations.
import type { JsonObject } from "../../../kube/json.ts";
import { parseDuration } from "../../../kube/time.ts";
import type { Component } from "../destination.ts";
import { Expanded } from "./document.ts";

const meta = (name: string): string => `__meta_kubernetes_${name}`;
const NODE = "${env:NODE_NAME}";

function keep(label: string, regex: string | Expanded): JsonObject {
  return { action: "keep", source_labels: [meta(label)], regex };
}

function drop(label: string, regex: string): JsonObject {
  return { action: "drop", source_labels: [meta(label)], regex };
}

function relabelling(annotated: "pod" | "service", namespaces: readonly string[] | undefined): JsonObject[] {
  const annotation = (name: string): string => `${annotated}_annotation_prometheus_io_${name}`;
  const port = annotated === "pod" ? "pod_container_port_number" : "endpointslice_port";
  // The host is always the Pod's own address, whatever else the annotations or an EndpointSlice say.
  const address = (portLabel: string): JsonObject[] =>
    [
      ["([0-9.]+);([0-9]+)", "$1:$2"],
      ["([0-9a-f]*:[0-9a-f:]+);([0-9]+)", "[$1]:$2"],
    ].map(([regex, replacement]) => ({
      source_labels: [meta("pod_ip"), meta(portLabel)],
      regex,
      replacement,
      target_label: "__address__",
    }));
  return [
    keep(annotation("scrape"), "true"),
    keep("pod_node_name", new Expanded(NODE)),
    ...(namespaces ? [keep("namespace", namespaces.join("|"))] : []),
    drop("pod_phase", "Pending|Succeeded|Failed"),
    drop("pod_container_init", "true"),
    ...address(port),
    ...address(annotation("port")),
    { source_labels: [meta(annotation("scheme"))], regex: "(https?)", target_label: "__scheme__" },
    { source_labels: [meta(annotation("path"))], regex: "(.+)", target_label: "__metrics_path__" },
    { action: "labelmap", regex: meta(annotation("param_(.+)")), replacement: "__param_$1" },
    ...(annotated === "service" ? [{ source_labels: [meta("service_name")], target_label: "service" }] : []),
  ];
}

/** `namespaces` is undefined for all of them. */
export function scrapeReceiver(interval: string, namespaces: readonly string[] | undefined): Component {
  const onThisNode = { role: "pod", field: new Expanded(`spec.nodeName=${NODE}`) };
  const madeByKubernetes = {
    role: "endpointslice",
    label: "endpointslice.kubernetes.io/managed-by=endpointslice-controller.k8s.io",
  };
  const common = {
    scrape_interval: interval,
    scrape_timeout: `${Math.min(10, (parseDuration(interval) ?? 0) / 1000)}s`,
    sample_limit: 50_000,
    body_size_limit: "20MB",
    follow_redirects: false,
    // Targets are reached by address, which their certificates do not name. No credential is sent.
    tls_config: { insecure_skip_verify: true },
    // Labels of `target_info` become resource attributes, and would overwrite those from discovery.
    metric_relabel_configs: [{ action: "labeldrop", regex: "(k8s|signalbox)[.].*" }],
  };
  const jobs = [
    {
      job_name: "app-pods",
      kubernetes_sd_configs: [{ role: "pod", selectors: [onThisNode] }],
      relabel_configs: relabelling("pod", namespaces),
    },
    {
      job_name: "app-services",
      kubernetes_sd_configs: [{ role: "endpointslice", selectors: [onThisNode, madeByKubernetes] }],
      relabel_configs: relabelling("service", namespaces),
    },
  ];
  return { id: "prometheus", config: { config: { scrape_configs: jobs.map((job) => ({ ...job, ...common })) } } };
}
