// How the nested kinds find, own and wait for each other. No Pod runs here; test/long has the real programs.
import { X509Certificate } from "node:crypto";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import {
  NestedAPIServer,
  NestedControllerManager,
  NestedEtcd,
} from "../../src/features/controlplane/api/components.ts";
import { NestedControlPlane } from "../../src/features/controlplane/api/control-plane.ts";
import { NestedCluster } from "../../src/features/controlplane/api/nested-cluster.ts";
import type { Client } from "../../src/kube/client.ts";
import { ConfigMap, Secret, Service, StatefulSet } from "../../src/kube/kinds.ts";
import { controllerOf } from "../../src/kube/objects.ts";
import { secretText } from "../../src/kube/secrets.ts";
import { createAuthority } from "../../src/pki/certificates.ts";
import { conditionOf } from "../../src/runtime/api/resource.ts";
import { CustomResourceDefinition } from "../../src/runtime/crds/definition.ts";
import { keyPairData } from "../../src/runtime/reconcile/secrets.ts";
import type { Cluster } from "../../src/sandbox/cluster-api.ts";
import { sharedCluster } from "../support/cluster.ts";
import { signalbox } from "../support/controlplane/tenant.ts";
import { applyAsUser, freshNamespace, mustGet, untilCondition, untilGone, untilObject } from "../support/objects.ts";
import { type Operator, startOperator } from "../support/operator.ts";
import { eventually } from "../support/wait.ts";

const ResourceQuota = { apiVersion: "v1", kind: "ResourceQuota", plural: "resourcequotas", namespaced: true };
const ApiCluster = { apiVersion: "cluster.x-k8s.io/v1beta2", kind: "Cluster", plural: "clusters", namespaced: true };
const CLUSTER_CRD = { name: "clusters.cluster.x-k8s.io" };
const STANDALONE = { "signalbox.dev/standalone": "true" };

let cluster: Cluster;
let client: Client;
let operator: Operator;
let namespace: string;

const key = (name) => ({ namespace, name });
const create = (kind, name, spec = {}, annotations = undefined) =>
  applyAsUser(client, kind, { metadata: { ...key(name), annotations }, spec });
const plane = (name, spec = {}) => create(NestedControlPlane, name, spec, STANDALONE);
const setStatus = (kind, name, status) =>
  eventually(() => client.patch(kind, key(name), { status }, { subresource: "status" }));
const until = (kind, name, check = undefined) => untilObject(client, kind, key(name), check);
const untilReason = (kind, name, reason) => untilCondition(client, kind, key(name), { reason });
const certificateIn = (secret) => new X509Certificate(secretText(secret, "tls.crt"));

async function start(controllers) {
  await operator?.stop();
  namespace = await freshNamespace(client, "planes");
  await create(ResourceQuota, "no-pods", { hard: { pods: "0", persistentvolumeclaims: "0" } });
  operator = await startOperator(cluster, { flags: { controllers }, watch: [namespace] });
}

beforeAll(async () => {
  cluster = await sharedCluster();
  client = cluster.client;
  // Of Cluster API there is only this CRD, and the tests do what its controllers would.
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  await applyAsUser(client, CustomResourceDefinition, {
    metadata: CLUSTER_CRD,
    spec: {
      group: "cluster.x-k8s.io",
      scope: "Namespaced",
      names: { kind: "Cluster", plural: "clusters" },
      versions: [{ name: "v1beta2", served: true, storage: true, schema }],
    },
  });
  await eventually(async () =>
    expect(await client.text({ method: "GET", path: "/apis/cluster.x-k8s.io/v1beta2" })).toContain("clusters"),
  );
});

/** Without their finalizers, since the operator is about to stop. */
async function deletePlanes() {
  await operator?.stop();
  for (const { metadata } of await client.list(NestedControlPlane, { namespace })) {
    await client.patch(NestedControlPlane, metadata, { metadata: { finalizers: null } });
    await client.delete(NestedControlPlane, metadata);
  }
}

afterAll(async () => {
  await client.delete(CustomResourceDefinition, CLUSTER_CRD);
  await untilGone(client, CustomResourceDefinition, CLUSTER_CRD);
});

describe("with the built-in controllers", () => {
  beforeAll(() => start("controlplane"));
  afterAll(deletePlanes);

  it("makes and owns default components, uses the user's own CA, and is not ready without Pods", async () => {
    const authority = await createAuthority({ commonName: "the team's own", lifetimeMs: 3_600_000 });
    const own = await applyAsUser(client, Secret, {
      metadata: key("plain-ca"),
      type: "kubernetes.io/tls",
      data: keyPairData(authority),
    });
    const { uid } = (await plane("plain")).metadata;
    const { status } = await untilReason(NestedControlPlane, "plain", "PodsNotReady");
    expect(status).toMatchObject({ clusterName: "plain", ready: false, initialized: false });
    expect(controllerOf(await until(NestedEtcd, "plain-etcd")).uid).toBe(uid);
    expect(controllerOf(await until(StatefulSet, "plain-apiserver")).kind).toBe("NestedAPIServer");
    await untilReason(NestedControllerManager, "plain-controller-manager", "WaitingForAPIServer");
    expect(certificateIn(await until(Secret, "plain-kubeconfig")).issuer).toBe("CN=the team's own");
    expect((await mustGet(client, Secret, key("plain-ca"))).metadata.resourceVersion).toBe(
      own.metadata.resourceVersion,
    );
  });

  it("takes a named component whichever comes first, but not another control plane's", async () => {
    await create(NestedEtcd, "early");
    await untilReason(NestedEtcd, "early", "WaitingForControlPlane");
    await plane("named", { etcd: { name: "early" }, apiserver: { name: "late" } });
    await until(NestedControlPlane, "named", ({ status }) => expect(status.clusterName).toBe("named"));
    expect(await client.get(NestedAPIServer, key("named-apiserver"))).toBeUndefined();
    await create(NestedAPIServer, "late");
    expect(controllerOf(await until(StatefulSet, "named-etcd")).name).toBe("early");
    expect(controllerOf(await until(StatefulSet, "named-apiserver")).name).toBe("late");

    await plane("rival", { etcd: { name: "early" } });
    await untilReason(NestedControlPlane, "rival", "ComponentInUse");
    expect(controllerOf(await mustGet(client, NestedEtcd, key("early"))).name).toBe("named");
  });

  it("uses nothing of another control plane's components", async () => {
    await untilReason(NestedAPIServer, "rival-apiserver", "WaitingForEtcd");
    expect(await client.get(StatefulSet, key("rival-apiserver"))).toBeUndefined();
    expect((await mustGet(client, NestedControlPlane, key("rival"))).status.etcd?.addresses).toBeUndefined();
  });

  it("keeps a default component until the one that is named in its place exists", async () => {
    await plane("moving");
    const { uid } = (await until(NestedEtcd, "moving-etcd")).metadata;
    await client.patch(NestedControlPlane, key("moving"), { spec: { etcd: { name: "successor" } } });
    await untilReason(NestedControlPlane, "moving", "ComponentNotFound");
    expect((await mustGet(client, NestedEtcd, key("moving-etcd"))).metadata.uid).toBe(uid);
    await create(NestedEtcd, "successor");
    await untilGone(client, NestedEtcd, key("moving-etcd"));
  });

  it("puts back the size of an etcd that was scaled by hand, though no leader answers", async () => {
    await until(StatefulSet, "plain-etcd");
    await client.patch(StatefulSet, key("plain-etcd"), { spec: { replicas: 3 } });
    await until(StatefulSet, "plain-etcd", ({ spec }) => expect(spec.replicas).toBe(1));
    expect((await mustGet(client, ConfigMap, key("plain-etcd-members"))).data.state).toBe("new");
  });

  it("puts a load balancer's address in the certificate and the kubeconfig", async () => {
    await plane("open", { components: { apiserver: { service: { type: "LoadBalancer" } } } });
    await untilReason(NestedAPIServer, "open-apiserver", "WaitingForAddress");
    await setStatus(Service, "open-apiserver", { loadBalancer: { ingress: [{ ip: "192.0.2.7" }] } });
    await until(Secret, "open-apiserver-client", (secret) =>
      expect(certificateIn(secret).checkIP("192.0.2.7")).toBeTruthy(),
    );
    await until(Secret, "open-kubeconfig", (secret) =>
      expect(secretText(secret, "value")).toContain("https://192.0.2.7:6443"),
    );
    expect(await signalbox(cluster, "kubeconfig", key("open"))).toContain("https://192.0.2.7:6443");
    await expect(signalbox(cluster, "kubeconfig", key("opem"))).rejects.toThrow(/no NestedControlPlane .* has .*open/);
  });

  it("leaves alone an etcd that keeps its data in the container, until it is gone", async () => {
    const labels = { "component-name": "old-store" };
    const template = { metadata: { labels }, spec: { containers: [{ name: "etcd", image: "etcd" }] } };
    await create(StatefulSet, "old-etcd", { selector: { matchLabels: labels }, template });
    await create(NestedEtcd, "old-store");
    await plane("old", { etcd: { name: "old-store" } });
    const refused = await untilReason(NestedControlPlane, "old", "MigrationRequired");
    expect(conditionOf(refused, "Ready").message).toContain("signalbox snapshot old");
    expect((await mustGet(client, StatefulSet, key("old-etcd"))).metadata.generation).toBe(1);
    expect(await client.get(Secret, key("old-ca"))).toBeUndefined();

    await client.delete(StatefulSet, key("old-etcd"));
    await until(StatefulSet, "old-etcd", ({ spec }) => expect(spec.volumeClaimTemplates).toHaveLength(1));
  });

  it("keeps the CAs after a deletion, unless asked not to, and never deletes the user's", async () => {
    await client.patch(NestedControlPlane, key("plain"), { spec: { deletionPolicy: "Delete" } });
    for (const name of ["plain", "open"]) await client.delete(NestedControlPlane, key(name));
    for (const name of ["plain", "open"]) await untilGone(client, NestedControlPlane, key(name));
    const secrets = (await client.list(Secret, { namespace })).map(({ metadata }) => metadata.name);
    const lasting = secrets.filter((name) => /^(plain|open)-(ca|etcd|proxy|sa)$/.test(name));
    expect(lasting).toEqual(["open-ca", "open-etcd", "open-proxy", "open-sa", "plain-ca"]);
  });
});

describe("under Cluster API, with other controllers for the components", () => {
  const refersTo = (name) => ({
    controlPlaneRef: { kind: "NestedControlPlane", name },
    infrastructureRef: { kind: "NestedCluster", name },
  });
  const serving = { phase: "Ready", healthy: true };

  beforeAll(() => start("NestedControlPlane,NestedCluster"));
  afterAll(deletePlanes);

  it("waits for its Cluster, takes its name, and meets both contracts", async () => {
    await create(NestedCluster, "plane", { controlPlaneEndpoint: { host: "localhost", port: 6443 } });
    await create(NestedControlPlane, "plane", { version: "v1.34.3" });
    await untilReason(NestedControlPlane, "plane", "WaitingForCluster");
    await create(ApiCluster, "prod", refersTo("plane"));

    const endpoint = { host: "prod.example.com", port: 443 };
    const counts = { replicas: 1, readyReplicas: 1, updatedReplicas: 1 };
    await setStatus(NestedEtcd, "prod-etcd", { ...serving, addresses: [{ hostname: "store" }] });
    await setStatus(NestedAPIServer, "prod-apiserver", { ...serving, ...counts, endpoint, version: "1.34.3" });
    await setStatus(NestedControllerManager, "prod-controller-manager", serving);
    await until(NestedControlPlane, "plane", ({ spec }) => expect(spec.controlPlaneEndpoint).toEqual(endpoint));
    const ready = await untilCondition(client, NestedControlPlane, key("plane"));
    expect(conditionOf(ready, "Available").status).toBe("True");
    expect(ready.status).toMatchObject({
      ...counts,
      ready: true,
      initialized: true,
      initialization: { controlPlaneInitialized: true },
      externalManagedControlPlane: true,
      version: "v1.34.3",
      etcd: { addresses: [{ hostname: "store" }] },
    });

    await untilReason(NestedCluster, "plane", "WaitingForEndpoint");
    await client.patch(ApiCluster, key("prod"), { spec: { controlPlaneEndpoint: endpoint } });
    const { status } = await untilCondition(client, NestedCluster, key("plane"));
    expect(status).toMatchObject({ ready: true, initialization: { provisioned: true } });
  });

  it("stops being ready with a component, and says why", async () => {
    await setStatus(NestedEtcd, "prod-etcd", { phase: "Unready", errors: ["The disk is full."] });
    const fallen = await untilReason(NestedControlPlane, "plane", "ComponentNotReady");
    expect(fallen.status).toMatchObject({ ready: false, initialized: true });
    expect(conditionOf(fallen, "Ready").message).toContain("The disk is full.");
  });

  it("changes nothing while the Cluster is paused", async () => {
    await client.patch(ApiCluster, key("prod"), { spec: { paused: true } });
    await untilCondition(client, NestedControlPlane, key("plane"), { type: "Paused", status: "True" });
    await client.patch(NestedControlPlane, key("plane"), { spec: { replicas: 3 } });
    await untilReason(NestedControlPlane, "plane", "Paused");
    expect((await mustGet(client, NestedAPIServer, key("prod-apiserver"))).spec.replicas).toBeUndefined();
    await client.patch(ApiCluster, key("prod"), { spec: { paused: false } });
    await until(NestedAPIServer, "prod-apiserver", ({ spec }) => expect(spec.replicas).toBe(3));
  });

  it("keeps its first name when a Cluster comes late", async () => {
    await plane("first");
    await until(NestedControlPlane, "first", ({ status }) => expect(status.clusterName).toBe("first"));
    const controlPlaneEndpoint = { host: "late.example.com", port: 6443 };
    await create(ApiCluster, "late", { ...refersTo("first"), controlPlaneEndpoint });
    await until(NestedControlPlane, "first", ({ status }) =>
      expect(status).toMatchObject({ clusterName: "first", endpoint: controlPlaneEndpoint }),
    );
    expect(await client.get(Secret, key("late-ca"))).toBeUndefined();
  });
});
