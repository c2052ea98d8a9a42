import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Client } from "../../src/kube/client.ts";
import type { JsonObject } from "../../src/kube/json.ts";
import { EndpointSlice, Namespace, Service, ServiceAccount, ServiceMonitor } from "../../src/kube/kinds.ts";
import { installMonitorCrds } from "../../test/support/allocator/monitor-crds.ts";
import {
  collectorPod,
  collectorSettings,
  createWithStatus,
  runningPod,
  sliceOf,
} from "../../test/support/allocator/objects.ts";
import { applyAsUser, inParallel, range } from "../../test/support/objects.ts";

export const COLLECTOR_NAMESPACE = "telemetry";
export const PODS_PER_SERVICE = 50;
const SERVICES_PER_NAMESPACE = 10;
const FILE_JOBS = 20;
const TARGETS_PER_GROUP = 50;
const PORTS = [
  { name: "http", containerPort: 8080 },
  { name: "metrics", containerPort: 9090 },
];

export interface Workload {
  readonly config: JsonObject;
  readonly jobs: readonly string[];
  readonly targetsPerJob: number;
}

/** The nth address of 10.0.0.0/8. */
export const address = (n: number): string => `10.${(n >> 16) & 255}.${(n >> 8) & 255}.${n & 255}`;

export const serviceKey = (i: number): { namespace: string; name: string } => ({
  namespace: `team-${Math.floor(i / SERVICES_PER_NAMESPACE)}`,
  name: `service-${i}`,
});

export function jobsOfService(i: number): string[] {
  const { namespace, name } = serviceKey(i);
  return PORTS.map((_, port) => `serviceMonitor/${namespace}/${name}/${port}`);
}

async function createNamespace(client: Client, name: string): Promise<void> {
  await applyAsUser(client, Namespace, { metadata: { name } });
  await applyAsUser(client, ServiceAccount, { metadata: { namespace: name, name: "default" } });
}

export async function createCollectors(client: Client, names: readonly string[]): Promise<void> {
  await createNamespace(client, COLLECTOR_NAMESPACE);
  await inParallel(names, (name) => createWithStatus(client, collectorPod(COLLECTOR_NAMESPACE, name, `node-${name}`)));
}

/** Services of 50 Pods with two ports, each with its own ServiceMonitor. */
export async function createMonitored(client: Client, services: number): Promise<Workload> {
  await installMonitorCrds(client);
  await inParallel(new Set(range(services).map((i) => serviceKey(i).namespace)), (name) =>
    createNamespace(client, name),
  );
  await inParallel(range(services), async (i) => {
    const { namespace, name } = serviceKey(i);
    const labels = { "app.kubernetes.io/name": name, "app.kubernetes.io/part-of": namespace, tier: "backend" };
    const metadata = { namespace, name, labels };
    const pods = range(PODS_PER_SERVICE).map((n) => {
      const own = {
        namespace,
        name: `${name}-7c9d6b5f4-${n}`,
        labels: { ...labels, "pod-template-hash": "7c9d6b5f4" },
      };
      return runningPod(own, address(i * PODS_PER_SERVICE + n + 1), PORTS, { nodeName: `node-${n}` });
    });
    for (const pod of pods) await createWithStatus(client, pod);
    const ports = PORTS.map((port) => ({ name: port.name, port: port.containerPort }));
    await applyAsUser(client, Service, { metadata, spec: { clusterIP: "None", selector: labels, ports } });
    await applyAsUser(client, EndpointSlice, sliceOf(metadata, pods));
    const spec = {
      selector: { matchLabels: { "app.kubernetes.io/name": name } },
      endpoints: PORTS.map((port) => ({ port: port.name })),
    };
    await applyAsUser(client, ServiceMonitor, { metadata, spec });
  });
  return {
    config: {
      ...collectorSettings(COLLECTOR_NAMESPACE),
      prometheus_cr: { enabled: true, service_monitor_selector: {} },
    },
    jobs: range(services).flatMap(jobsOfService),
    targetsPerJob: PODS_PER_SERVICE,
  };
}

/** Twenty jobs that each read one file, with ten labels to a group and three rules. */
export async function createFiles(directory: string, groupsPerJob: number): Promise<Workload> {
  await mkdir(directory);
  const relabel_configs = [
    { action: "keep", source_labels: ["__meta_label_0"], regex: "value-.+" },
    { action: "labelmap", regex: "__meta_(label_[1-4])" },
    { source_labels: ["__address__"], regex: "([^:]+):\\d+", target_label: "host" },
  ];
  const scrape_configs = [];
  for (const job of range(FILE_JOBS)) {
    const groups = range(groupsPerJob).map((group) => ({
      targets: range(TARGETS_PER_GROUP).map(
        (n) => `${address((job * groupsPerJob + group) * TARGETS_PER_GROUP + n)}:9100`,
      ),
      labels: Object.fromEntries(range(10).map((label) => [`__meta_label_${label}`, `value-${group}-${label}`])),
    }));
    const file = join(directory, `${job}.json`);
    await writeFile(file, JSON.stringify(groups));
    scrape_configs.push({ job_name: `files-${job}`, file_sd_configs: [{ files: [file] }], relabel_configs });
  }
  return {
    config: { ...collectorSettings(COLLECTOR_NAMESPACE), config: { scrape_configs } },
    jobs: scrape_configs.map((job) => job.job_name),
    targetsPerJob: groupsPerJob * TARGETS_PER_GROUP,
  };
}
