// A real Prometheus and the allocator watch the same objects with the same jobs, and must come to the same targets.
import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Probe } from "../../src/features/allocator/service/monitors/translate.ts";
import { PodMonitor, ServiceMonitor } from "../../src/kube/kinds.ts";
import { formatYaml } from "../../src/kube/yaml.ts";
import { AllocatorApi } from "../support/allocator/api.ts";
import { relayWithBetaSlices } from "../support/allocator/beta-slices.ts";
import { installMonitorCrds, removeMonitorCrds } from "../support/allocator/monitor-crds.ts";
import { collectorSettings } from "../support/allocator/objects.ts";
import { startAllocator } from "../support/allocator/process.ts";
import { createShop } from "../support/allocator/shop.ts";
import { sharedCluster } from "../support/cluster.ts";
import { applyAsUser, freshNamespace } from "../support/objects.ts";
import { freePort, Program } from "../support/program.ts";
import { program } from "../support/programs.ts";
import { eventually } from "../support/wait.ts";

const cluster = await sharedCluster();
const { client } = cluster;
const namespace = await freshNamespace(client, "shop");
const finished = new AbortController();
const api_server = await relayWithBetaSlices(cluster.kubeconfig, finished.signal);
const meta = (name) => `__meta_kubernetes_${name}`;

function job(job_name, role, relabel_configs = []) {
  const scope =
    role === "node" ? { selectors: [{ role, label: `shop=${namespace}` }] } : { namespaces: { names: [namespace] } };
  return { job_name, kubernetes_sd_configs: [{ role, ...scope }], relabel_configs };
}

const JOBS = [
  ...["node", "pod", "service", "endpoints", "endpointslice", "ingress"].map((role) => job(role, role)),
  job("annotated", "pod", [
    { action: "keep", source_labels: [meta("pod_annotation_prometheus_io_scrape")], regex: true },
    {
      source_labels: ["__address__", meta("pod_annotation_prometheus_io_port")],
      regex: "([^:]+)(?::\\d+)?;(\\d+)",
      replacement: "$1:$2",
      target_label: "__address__",
    },
    { action: "labelmap", regex: meta("pod_label_(.+)") },
    { action: "labeldrop", regex: "app_.*" },
  ]),
  job("sharded", "endpoints", [
    { action: "hashmod", source_labels: ["__address__"], modulus: 3, target_label: "shard" },
    { action: "drop", source_labels: ["shard"], regex: 1 },
    {
      source_labels: [meta("pod_label_team")],
      regex: "(?i)(?P<team>blue)|(red)",
      target_label: "is_${team}$2",
      replacement: "$$$0",
    },
    { action: "labelkeep", regex: "__.*|job|shard|is_.*" },
  ]),
  {
    job_name: "static",
    params: { module: ["first", "second"] },
    static_configs: [{ targets: ["a.example:1", "b.example:1", "a.example:1"], labels: { job: "own", unset: "" } }],
    relabel_configs: [
      { source_labels: ["job", "__param_module", "__scheme__", "__scrape_interval__"], target_label: "seeds" },
    ],
  },
];
const MONITOR_JOBS = ["serviceMonitor/%/web/0", "serviceMonitor/%/web/1", "podMonitor/%/web/0", "probe/%/web"].map(
  (name) => name.replace("%", namespace),
);

async function createMonitors() {
  const metadata = { namespace, name: "web" };
  const selector = { matchLabels: { app: "web" } };
  const endpoints = [{ port: "metrics" }, { targetPort: 15_000 }];
  await applyAsUser(client, ServiceMonitor, {
    metadata,
    spec: {
      selector,
      targetLabels: ["example.com/tier"],
      jobLabel: "app",
      endpoints,
    },
  });
  const matchExpressions = [{ key: "team", operator: "NotIn", values: ["Blue"] }];
  await applyAsUser(client, PodMonitor, {
    metadata,
    spec: { selector: { matchExpressions }, podMetricsEndpoints: [{ port: "http" }] },
  });
  await applyAsUser(client, Probe, {
    metadata,
    spec: { prober: { url: "prober.example:9115" }, targets: { ingress: { selector } } },
  });
}

/** The job as it is served, less the fields that this old Prometheus lacks. Whatever it scrapes goes to a closed local port. */
function forPrometheus({ job_name, params, scrape_interval, metrics_path, relabel_configs, static_configs, ...rest }) {
  const blocks = (JOBS.find((own) => own.job_name === job_name) ?? rest).kubernetes_sd_configs;
  const kubernetes_sd_configs = blocks?.map((block) => ({ ...block, api_server }));
  const proxy_url = "http://127.0.0.1:1";
  return {
    job_name,
    params,
    scrape_interval,
    metrics_path,
    relabel_configs,
    static_configs,
    kubernetes_sd_configs,
    proxy_url,
  };
}

const cleanups = [];
const ports = { allocator: 0, prometheus: 0 };

beforeAll(async () => {
  cleanups.push(await createShop(client, namespace), () => removeMonitorCrds(client));
  await installMonitorCrds(client);
  await eventually(createMonitors);
  const selectors = { service_monitor_selector: {}, pod_monitor_selector: {}, probe_selector: {} };
  const allocator = await startAllocator(cluster, {
    ...collectorSettings(namespace),
    collector_not_ready_grace_period: "0s",
    config: { scrape_configs: JOBS },
    prometheus_cr: { enabled: true, allow_namespaces: [namespace], ...selectors },
  });
  cleanups.unshift(() => allocator.program.stop());
  const served = await eventually(async () => {
    const configs = Object.values(await allocator.api.scrapeConfigs());
    expect(configs).toHaveLength(JOBS.length + MONITOR_JOBS.length);
    return configs;
  });

  const directory = await mkdtemp(join(cluster.directory, "prometheus-"));
  await writeFile(join(directory, "config.yaml"), formatYaml({ scrape_configs: served.map(forPrometheus) }));
  const command = [
    await program("prometheus"),
    `--config.file=${directory}/config.yaml`,
    `--storage.tsdb.path=${directory}`,
  ];
  Object.assign(ports, { allocator: allocator.api.port, prometheus: await freePort() });
  const prometheus = new Program([...command, `--web.listen-address=127.0.0.1:${ports.prometheus}`]);
  cleanups.unshift(() => prometheus.stop("SIGKILL"));
});

afterAll(async () => {
  for (const cleanup of cleanups) await cleanup();
  finished.abort();
});

/** Prometheus reports these among the discovered labels, but they are the job's. */
const SEEDED = /^(job|__scheme__|__metrics_path__|__scrape_(interval|timeout)__|__param_.*)$/;

async function targetsOfPrometheus(name) {
  const { data } = await (await fetch(`http://127.0.0.1:${ports.prometheus}/api/v1/targets`)).json();
  const shown = ({ discoveredLabels, labels }) => ({
    discoveredLabels: Object.fromEntries(
      Object.entries(discoveredLabels).filter(([label, value]) => value !== "" && !SEEDED.test(label)),
    ),
    // Until version 3, Prometheus added the scheme's port to an address that had none.
    labels:
      labels?.instance === `${discoveredLabels.__address__}:80`
        ? { ...labels, instance: discoveredLabels.__address__ }
        : labels,
  });
  return {
    kept: data.activeTargets.filter(({ scrapePool }) => scrapePool === name).map(shown),
    dropped: data.droppedTargets.filter(({ discoveredLabels }) => discoveredLabels.job === name).map(shown),
  };
}

test.each([...JOBS.map(({ job_name }) => job_name), ...MONITOR_JOBS])(
  "job %s has Prometheus's targets and labels",
  async (name) => {
    const api = new AllocatorApi(ports.allocator);
    await eventually(async () => {
      const { kept, dropped } = await targetsOfPrometheus(name);
      const { targets, truncated } = await api.explain({ job: name });
      const ours = (...outcomes) => targets.filter(({ outcome }) => outcomes.includes(outcome));
      expect(truncated).toBe(false);
      expect(kept.length).toBeGreaterThan(0);
      expect(await api.targets(name)).toHaveLength(kept.length);
      expect(ours("dropped")).toHaveLength(dropped.length);
      // It has every label that this Prometheus gives, and those that later versions added.
      const like = ({ discoveredLabels, labels }) =>
        expect.objectContaining({
          discoveredLabels: expect.objectContaining(discoveredLabels),
          ...(labels && { labels }),
        });
      for (const target of kept) expect(ours("assigned", "duplicate")).toContainEqual(like(target));
      for (const target of dropped) expect(ours("dropped")).toContainEqual(like(target));
    });
  },
);
