// Real collectors, the allocator's own Pod, and endpoints that note who scrapes them.
import { expect, onTestFinished, test } from "vitest";
import { ALLOCATOR_LABEL } from "../../src/features/allocator/api/link.ts";
import { TargetAllocator } from "../../src/features/allocator/api/resource.ts";
import { OpenTelemetryCollector } from "../../src/features/collector/api/resource.ts";
import { Namespace, Pod, Secret, Service, ServiceMonitor } from "../../src/kube/kinds.ts";
import { installMonitorCrds, removeMonitorCrds } from "../support/allocator/monitor-crds.ts";
import { sharedCluster } from "../support/cluster.ts";
import { configOf } from "../support/collector/fixtures.ts";
import { grant } from "../support/identity.ts";
import { applyAsUser, freshNamespace, range, untilObject } from "../support/objects.ts";
import { startOperator } from "../support/operator.ts";
import { eventually } from "../support/wait.ts";

const cluster = await sharedCluster();
const { client } = cluster;

// So many that no collector of four is left without one by chance.
const PORTS = range(32).map((i) => 9000 + i);
const REPORT_PORT = 8000;
const TOKEN = "open-sesame";
const SCRAPES_TO_JUDGE = 3;

/** Serves metrics on every port to whoever has the token. The report lists each port's scrapers since it was last cleared. */
const EXPORTER = `
  const { createServer } = require("node:http");
  const scrapers = Object.fromEntries(${JSON.stringify(PORTS)}.map((port) => [port, []]));
  for (const port in scrapers) createServer((request, response) => {
    if (request.headers.authorization !== "Bearer ${TOKEN}") return response.writeHead(401).end();
    scrapers[port].push(request.socket.remoteAddress);
    response.writeHead(200, { "content-type": "text/plain; version=0.0.4" }).end("orders_total 1\\n");
  }).listen(port, "0.0.0.0");
  createServer((request, response) => {
    if (request.method === "DELETE") for (const port in scrapers) scrapers[port] = [];
    response.end(JSON.stringify(Object.values(scrapers)));
  }).listen(${REPORT_PORT}, "0.0.0.0");`;

/** Resolves to the URLs of the Pods' reports. */
async function startExporters(namespace) {
  const labels = { app: "exporter" };
  const containers = [{ name: "exporter", image: await cluster.image("node"), command: ["node", "-e", EXPORTER] }];
  const keys = ["exporter-0", "exporter-1"].map((name) => ({ namespace, name }));
  for (const key of keys) {
    await eventually(() =>
      applyAsUser(client, Pod, {
        metadata: { ...key, labels },
        spec: { containers, terminationGracePeriodSeconds: 0 },
      }),
    );
  }
  const metadata = { namespace, name: "exporter", labels };
  await applyAsUser(client, Service, {
    metadata,
    spec: { selector: labels, ports: PORTS.map((port) => ({ name: `m${port}`, port })) },
  });
  await applyAsUser(client, Secret, { metadata, stringData: { token: TOKEN } });
  const endpoints = [{ interval: "1s", authorization: { credentials: { name: "exporter", key: "token" } } }];
  await applyAsUser(client, ServiceMonitor, { metadata, spec: { selector: { matchLabels: labels }, endpoints } });
  const pods = await Promise.all(
    keys.map((key) => untilObject(client, Pod, key, (pod) => expect(pod.status.podIP).toBeDefined())),
  );
  const ports = await Promise.all(pods.map(({ status }) => cluster.forward({ host: status.podIP, port: REPORT_PORT })));
  return ports.map((port) => `http://127.0.0.1:${port}`);
}

async function scrapersOfEachEndpoint(reports) {
  const ask = async (method) => {
    const answers = reports.map((url) =>
      fetch(url, { method, headers: { connection: "close" }, signal: AbortSignal.timeout(10_000) }),
    );
    return (await Promise.all(answers.map(async (answer) => (await answer).json()))).flat();
  };
  await ask("DELETE");
  return eventually(async () => {
    const scrapes = await ask("GET");
    expect(scrapes.filter((list) => list.length >= SCRAPES_TO_JUDGE)).toHaveLength(reports.length * PORTS.length);
    return scrapes.map((list) => [...new Set(list)]);
  });
}

// Skipped where the machine cannot run a node.
test.skipIf(!cluster.hasNode)(
  "each endpoint is scraped by exactly one of three collectors, then of four, then of two",
  async () => {
    const namespace = await freshNamespace(client, "scraping");
    await installMonitorCrds(client, [ServiceMonitor]);
    const [collectorImage, signalboxImage] = [await cluster.image("collector"), await cluster.image("signalbox")];
    const operator = await startOperator(cluster, {
      flags: { controllers: "collector,allocator", collectorImage, signalboxImage },
      watch: [namespace],
    });
    onTestFinished(async () => {
      await operator.stop();
      await client.delete(Namespace, { name: namespace });
      await removeMonitorCrds(client);
    });
    const reports = await startExporters(namespace);

    // A Role in one namespace is all that it gets.
    const verbs = ["get", "list", "watch"];
    const rules = [
      { apiGroups: [""], resources: ["pods", "services", "secrets"], verbs },
      { apiGroups: ["discovery.k8s.io"], resources: ["endpointslices"], verbs },
      { apiGroups: ["monitoring.coreos.com"], resources: ["servicemonitors"], verbs },
    ];
    await grant(cluster, `system:serviceaccount:${namespace}:shared-targetallocator`, rules, namespace);
    const scale = (replicas) => {
      const prometheus = { target_allocator: { http_sd_config: { refresh_interval: "1s" } } };
      return applyAsUser(client, OpenTelemetryCollector, {
        metadata: { namespace, name: "scrapers", labels: { [ALLOCATOR_LABEL]: "shared" } },
        spec: {
          mode: "statefulset",
          replicas,
          terminationGracePeriodSeconds: 1,
          config: configOf({ prometheus }, undefined, "metrics"),
        },
      });
    };
    const probe = (path) => ({
      httpGet: { path, port: 8080 },
      periodSeconds: 1,
      timeoutSeconds: 30,
      failureThreshold: 300,
    });
    await applyAsUser(client, TargetAllocator, {
      metadata: { namespace, name: "shared" },
      spec: {
        mtls: { enabled: true },
        prometheusCR: { enabled: true, allowNamespaces: [namespace], serviceMonitorSelector: {} },
        readinessProbe: probe("/readyz"),
        livenessProbe: probe("/livez"),
      },
    });

    for (const replicas of [3, 4, 2]) {
      await scale(replicas);
      await eventually(async () => {
        const scrapers = await scrapersOfEachEndpoint(reports);
        const collectors = await client.list(Pod, {
          namespace,
          labelSelector: "app.kubernetes.io/component=opentelemetry-collector",
        });
        expect(collectors).toHaveLength(replicas);
        expect(scrapers.filter((list) => list.length !== 1)).toEqual([]);
        expect(new Set(scrapers.flat())).toEqual(new Set(collectors.map(({ status }) => status.podIP)));
      });
    }
  },
  600_000,
);
