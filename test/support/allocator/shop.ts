// One namespace with something of every shape that Kubernetes discovery treats differently.
import type { Client } from "../../../src/kube/client.ts";
import { EndpointSlice, Endpoints, Ingress, Node, Pod, Service } from "../../../src/kube/kinds.ts";
import { applyAsUser } from "../objects.ts";
import { eventually } from "../wait.ts";
import { collectorPod, createWithStatus, runningPod, sliceOf } from "./objects.ts";

const PORTS = [
  { name: "http", containerPort: 8080 },
  { name: "metrics", containerPort: 9090 },
];

async function createNode(client: Client, name: string): Promise<void> {
  const metadata = { name, labels: { shop: name, "topology.kubernetes.io/zone": "a" }, annotations: { rack: "7" } };
  const taints = [{ key: "example.com/pretend", effect: "NoSchedule" }];
  await applyAsUser(client, Node, { metadata, spec: { providerID: "test://1", unschedulable: true, taints } });
  const status = {
    addresses: [
      { type: "Hostname", address: name },
      { type: "InternalIP", address: "192.0.2.1" },
    ],
    conditions: [{ type: "Ready", status: "True" }],
    daemonEndpoints: { kubeletEndpoint: { Port: 10_250 } },
  };
  await client.patch(Node, metadata, { status }, { subresource: "status" });
}

/** The pretend node's lease lapses in time. Its Pods start out as that would leave them, so that they never change. */
function unchanging(pod: Pod): Pod {
  if (!pod.spec?.nodeName) return pod;
  const spec = { ...pod.spec, tolerations: [{ operator: "Exists" }] };
  return { ...pod, spec, status: { ...pod.status, conditions: [{ type: "Ready", status: "False" }] } };
}

function podsOf(namespace: string, nodeName: string): Pod[] {
  const web = (i: number): Pod => {
    const annotations = { "prometheus.io/scrape": String(i !== 2), "prometheus.io/port": "9090", note: 'a "b"\\ é' };
    const labels = { "app.kubernetes.io/name": "web", team: i === 1 ? "Blue" : "red", empty: "" };
    const sidecar = { name: "proxy", image: "example.com/proxy:2", ports: [{ name: "admin", containerPort: 15_000 }] };
    const pod = runningPod({ namespace, name: `web-${i}`, labels, annotations }, `198.51.100.${i}`, PORTS, {
      nodeName,
    });
    pod.spec?.containers.push(sidecar, { name: "logger", image: "example.com/logger:3" });
    return pod;
  };
  const finished = web(3);
  const batch = runningPod(
    { namespace, name: "batch", labels: { team: "green" } },
    "2001:db8::5",
    [{ containerPort: 53, protocol: "UDP" }],
    {
      initContainers: [{ name: "prepare", image: "example.com/prepare:4" }],
    },
  );
  return [
    web(1),
    web(2),
    {
      ...finished,
      status: { ...finished.status, phase: "Succeeded" },
    },
    batch,
    { ...runningPod({ namespace, name: "pending" }, "", PORTS), status: {} },
    collectorPod(namespace, "collector-0", nodeName),
    collectorPod(namespace, "collector-1", nodeName),
  ];
}

async function createServices(client: Client, namespace: string, web: readonly Pod[]): Promise<void> {
  const metadata = {
    namespace,
    name: "web",
    labels: { app: "web", "example.com/tier": "front" },
    annotations: { owner: "shop" },
  };
  const ports = PORTS.map(({ name, containerPort }) => ({ name, port: containerPort }));
  await applyAsUser(client, Service, { metadata, spec: { ports } });
  const slice = sliceOf(metadata, web);
  slice.endpoints.push(
    { addresses: ["192.0.2.1"], zone: "a", conditions: { ready: false }, targetRef: { kind: "Node", name: namespace } },
    { addresses: ["203.0.113.9", "203.0.113.10"], hostname: "legacy" },
  );
  await applyAsUser(client, EndpointSlice, slice);
  const addresses = slice.endpoints.map(({ addresses: [ip = ""], nodeName, hostname, targetRef }) => ({
    ip,
    nodeName,
    hostname,
    targetRef,
  }));
  await applyAsUser(client, Endpoints, {
    metadata: { namespace, name: "web", labels: { app: "web", "endpointslice.kubernetes.io/skip-mirror": "true" } },
    subsets: [{ ports, addresses: addresses.slice(1), notReadyAddresses: addresses.slice(0, 1) }],
  });
  await applyAsUser(client, Service, {
    metadata: { namespace, name: "payments", labels: { app: "payments" } },
    spec: { type: "ExternalName", externalName: "pay.example.com", ports: [{ port: 443 }] },
  });
}

async function createIngress(client: Client, namespace: string): Promise<void> {
  const backend = { service: { name: "web", port: { name: "http" } } };
  const paths = ["/", "/cart"].map((path) => ({ path, pathType: "Prefix", backend }));
  await applyAsUser(client, Ingress, {
    metadata: { namespace, name: "web", labels: { app: "web" } },
    spec: {
      ingressClassName: "front",
      tls: [{ hosts: ["*.example.com"] }],
      rules: [{ host: "shop.example.com", http: { paths } }, { host: "old.shop.example.com" }],
    },
  });
}

/** Also makes a Node named after the namespace, and two collectors. The function returned removes the Pods and the Node. */
export async function createShop(client: Client, namespace: string): Promise<() => Promise<void>> {
  await createNode(client, namespace);
  const pods = podsOf(namespace, namespace).map(unchanging);
  // A Pod is refused until its namespace has a service account.
  await eventually(() => client.create(Pod, pods[0] as Pod, { dryRun: true }));
  for (const pod of pods) await createWithStatus(client, pod);
  await createServices(client, namespace, pods.slice(0, 3));
  await createIngress(client, namespace);
  return async () => {
    for (const { metadata } of await client.list(Pod, { namespace }))
      await client.delete(Pod, metadata, { gracePeriodSeconds: 0 });
    await client.delete(Node, { name: namespace });
  };
}
