// One tenant's life on a real node, from its creation to an upgrade. The tests run in order, each where the last ended.
import { createHash, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { readFile, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { connect } from "node:tls";
import { afterAll, beforeAll, beforeEach, describe, expect, it, vi } from "vitest";
import { NestedEtcd } from "../../src/features/controlplane/api/components.ts";
import { NestedControlPlane } from "../../src/features/controlplane/api/control-plane.ts";
import { Client } from "../../src/kube/client.ts";
import {
  ConfigMap,
  Deployment,
  Event,
  Node,
  PersistentVolumeClaim,
  Pod,
  ReplicaSet,
  Secret,
  StatefulSet,
} from "../../src/kube/kinds.ts";
import { secretText } from "../../src/kube/secrets.ts";
import { follow } from "../../src/kube/watch.ts";
import { issueLeaf } from "../../src/pki/certificates.ts";
import { keyPairData, keyPairOf } from "../../src/runtime/reconcile/secrets.ts";
import { startCluster } from "../../src/sandbox/cluster.ts";
import type { Cluster } from "../../src/sandbox/cluster-api.ts";
import { execute } from "../../src/sandbox/execute.ts";
import { NODE_ADDRESS, NODE_NAME } from "../../src/sandbox/network.ts";
import { loadTenantImages } from "../support/controlplane/images.ts";
import {
  type Administrator,
  administratorOf,
  configMapNames,
  diagnosis,
  SteadyWriter,
  saveKubeconfig,
  signalbox,
  type TenantKey,
} from "../support/controlplane/tenant.ts";
import { applyAsUser, freshNamespace, mustGet, untilCondition, untilGone, untilObject } from "../support/objects.ts";
import { type Operator, startOperator } from "../support/operator.ts";
import { program } from "../support/programs.ts";
import { eventually } from "../support/wait.ts";

const [OLD, NEW] = ["1.33.4", "1.34.3"];
const DAY_MS = 24 * 3_600_000;

let cluster: Cluster;
let host: Client;
let operator: Operator;
let alpha: TenantKey;
let beta: TenantKey;
let admin: Administrator;

const named = (name, { namespace } = alpha) => ({ namespace, name });
const change = (spec, key = alpha) => host.patch(NestedControlPlane, key, { spec });
const ready = (key = alpha) => untilCondition(host, NestedControlPlane, key);
const names = async (kind, { namespace } = alpha) =>
  (await host.list(kind, { namespace })).map(({ metadata }) => metadata.name);
const podUids = async () =>
  Object.fromEntries(
    (await host.list(Pod, { namespace: alpha.namespace })).map(({ metadata }) => [metadata.name, metadata.uid]),
  );
const write = (client, name) =>
  eventually(() => applyAsUser(client, ConfigMap, { metadata: { namespace: "default", name } }));
const crashOperator = () => operator.restart("SIGKILL");

async function etcdSettlesAt(size) {
  const members = Array.from({ length: size }, (_, i) => `alpha-etcd-${i}`);
  await untilObject(host, NestedEtcd, named("alpha-etcd"), async ({ status }) => {
    expect(status).toMatchObject({ healthy: true, members: members.map((name) => ({ name, learner: false })) });
    expect(await names(PersistentVolumeClaim)).toEqual(members.map((name) => `data-${name}`));
  });
  await ready();
}

async function podsReplaced(before, pods) {
  await eventually(async () => {
    const now = await podUids();
    for (const pod of pods) expect(now[pod] ?? before[pod], pod).not.toBe(before[pod]);
  });
}

/** Runs a disturbance under a steady writer, and checks that every acknowledged write is there afterwards. */
async function losesNoWrite(disturb) {
  const writer = new SteadyWriter(admin.client);
  try {
    await writer.progress();
    await disturb(writer);
    await writer.progress();
  } finally {
    await writer.stop();
  }
  const stored = new Set(await eventually(() => configMapNames(admin.client)));
  expect(writer.acknowledged.filter((name) => !stored.has(name))).toEqual([]);
}

beforeAll(async () => {
  cluster = await startCluster({ environment: process.env, node: "required" });
  host = cluster.client;
  const flags = await loadTenantImages(cluster, [OLD, NEW]);
  await cluster.addVolumes(12);
  operator = await startOperator(cluster, { flags, inside: true });
  alpha = {
    namespace: await freshNamespace(host, "alpha", { "pod-security.kubernetes.io/enforce": "restricted" }),
    name: "alpha",
  };
  beta = { namespace: await freshNamespace(host, "beta"), name: "beta" };
  await applyAsUser(host, NestedControlPlane, { metadata: alpha });
  await ready();
  admin = await administratorOf(cluster, alpha);
  await write(admin.client, "of-alpha");
});

beforeEach(({ onTestFailed }) => {
  onTestFailed(async () => console.error(await diagnosis(cluster), operator.program.lines.slice(-15).join("\n")));
});

afterAll(async () => {
  await operator?.stop();
  await cluster?.stop();
});

describe("two tenants", () => {
  const spec = {
    metrics: { enabled: true },
    components: { apiserver: { service: { type: "NodePort", host: NODE_ADDRESS } } },
  };
  let other: Administrator;

  it("are each usable with their own kubeconfig, and not with the other's", async () => {
    await applyAsUser(host, NestedControlPlane, { metadata: beta, spec });
    await ready(beta);
    const kubectl = [
      await program("kubectl"),
      `--kubeconfig=${await saveKubeconfig(cluster, beta)}`,
      `--cache-dir=${cluster.directory}/cache`,
    ];
    await eventually(() => execute(cluster.inside([...kubectl, "create", "configmap", "of-beta"])));
    other = await administratorOf(cluster, beta);
    const own = async ({ client }) => (await configMapNames(client)).filter((name) => name.startsWith("of-"));
    expect([await own(admin), await own(other)]).toEqual([["of-alpha"], ["of-beta"]]);

    for (const [user, server] of [
      [admin, other],
      [other, admin],
    ]) {
      const [{ tls }, trust] = [await user.connection.credentials(), await server.connection.credentials()];
      const stranger = Client.connect({
        ...server.connection,
        credentials: async () => ({ tls: { ...tls, ca: trust.tls.ca } }),
      });
      await expect(configMapNames(stranger)).rejects.toMatchObject({ code: 401 });
    }
  });

  it("give a Deployment its ReplicaSet", async () => {
    const labels = { app: "web" };
    const template = { metadata: { labels }, spec: { containers: [{ name: "web", image: "web" }] } };
    const metadata = { namespace: "default", name: "web" };
    await applyAsUser(admin.client, Deployment, { metadata, spec: { selector: { matchLabels: labels }, template } });
    await eventually(async () => expect(await admin.client.list(ReplicaSet)).toHaveLength(1));
    expect(await other.client.list(ReplicaSet)).toEqual([]);
  });

  it("let the monitor's certificate read metrics, and nothing else", async () => {
    const secret = await mustGet(host, Secret, named("beta-metrics-client", beta));
    const [ca, cert, key] = ["ca.crt", "tls.crt", "tls.key"].map((name) => secretText(secret, name));
    const scraper = Client.connect({
      ...other.connection,
      credentials: async () => ({ tls: { ca, cert, key, servername: "kubernetes" } }),
    });
    expect(await scraper.text({ method: "GET", path: "/metrics", accept: "text/plain" })).toContain(
      "apiserver_request_total",
    );
    await expect(configMapNames(scraper)).rejects.toMatchObject({ code: 403 });
  });

  it("keep their data through a deletion, unless asked not to", async () => {
    await host.delete(NestedControlPlane, beta);
    await eventually(async () => expect(await names(Pod, beta)).toEqual([]));
    await applyAsUser(host, NestedControlPlane, { metadata: beta, spec: { deletionPolicy: "Delete" } });
    await ready(beta);
    const again = await administratorOf(cluster, beta);
    await eventually(async () => expect(await configMapNames(again.client)).toContain("of-beta"));

    await host.delete(NestedControlPlane, beta);
    await untilGone(host, NestedControlPlane, beta);
    for (const kind of [Pod, PersistentVolumeClaim, Secret])
      await eventually(async () => expect(await names(kind, beta)).toEqual([]));
  });
});

describe("with the operator killed in the middle, no acknowledged write is lost through", () => {
  it("deleting every Pod", () =>
    losesNoWrite(async () => {
      const before = await podUids();
      // The new Pods wait until the control plane has been seen to fall.
      const cordon = (unschedulable) => host.patch(Node, { name: NODE_NAME }, { spec: { unschedulable } });
      await cordon(true);
      await operator.program.stop("SIGKILL");
      for (const name of Object.keys(before)) await host.delete(Pod, named(name), { gracePeriodSeconds: 1 });
      await operator.start();
      await untilObject(host, NestedControlPlane, alpha, ({ status }) =>
        expect(status).toMatchObject({ ready: false, initialized: true }),
      );
      await cordon(false);
      await crashOperator();
      await podsReplaced(before, Object.keys(before));
      await ready();
    }));

  it("growing etcd from 1 to 3, which restarts nothing", () =>
    losesNoWrite(async () => {
      const before = await podUids();
      await change({ components: { etcd: { replicas: 3 } } });
      for (const learner of ["alpha-etcd-1", "alpha-etcd-2"]) {
        await untilObject(host, Pod, named(learner));
        await crashOperator();
      }
      await etcdSettlesAt(3);
      expect(await podUids()).toMatchObject(before);
    }));

  it("the loss of one member's volume", () =>
    losesNoWrite(async () => {
      await host.delete(PersistentVolumeClaim, named("data-alpha-etcd-1"));
      await host.delete(Pod, named("alpha-etcd-1"));
      await eventually(async () => {
        const events = await host.list(Event, { namespace: alpha.namespace });
        expect(events.filter(({ reason }) => reason === "MemberRemoved")).not.toEqual([]);
      });
      await crashOperator();
      await etcdSettlesAt(3);
    }));

  it("a new flag for etcd, which restarts its members", () =>
    losesNoWrite(async () => {
      const before = await podUids();
      await change({ components: { etcd: { extraArgs: { "quota-backend-bytes": "4294967296" } } } });
      await podsReplaced(before, ["alpha-etcd-2"]);
      await crashOperator();
      await podsReplaced(before, ["alpha-etcd-1", "alpha-etcd-0"]);
      await etcdSettlesAt(3);
    }));

  it("the renewal of every certificate, which restarts nothing", async () => {
    const leaves = (await host.list(Secret, { namespace: alpha.namespace })).filter(({ data }) => data["ca.crt"]);
    const certificate = async (name) =>
      new X509Certificate(secretText(await mustGet(host, Secret, named(name)), "tls.crt"));
    const { status } = await mustGet(host, Pod, named("alpha-etcd-0"));
    const servers = {
      "alpha-apiserver-client": admin.port,
      "alpha-etcd-client": await cluster.forward({ host: status.podIP, port: 2379 }),
    };
    const { certificate: cert, key } = keyPairOf(await mustGet(host, Secret, named("alpha-etcd-health-client")));
    const serveTheirSecrets = () =>
      eventually(async () => {
        for (const [secret, port] of Object.entries(servers)) {
          const socket = connect({
            host: "127.0.0.1",
            port,
            cert,
            key,
            servername: "kubernetes",
            rejectUnauthorized: false,
          });
          await once(socket, "secureConnect");
          const { serialNumber } = socket.getPeerX509Certificate();
          socket.destroy();
          expect(serialNumber).toBe((await certificate(secret)).serialNumber);
        }
      });

    // Each leaf is replaced by one that is the same but for being near its end.
    await operator.program.stop();
    for (const { metadata } of leaves) {
      const { subject, subjectaltname, ext_key_usage } = (await certificate(metadata.name)).toLegacyObject();
      const authority = keyPairOf(await mustGet(host, Secret, named(metadata.annotations["signalbox.dev/issuer"])));
      const clock = vi.spyOn(Date, "now").mockReturnValue(Date.now() - 9 * DAY_MS);
      const aged = await issueLeaf(authority, {
        commonName: subject.CN,
        organizations: [subject.O ?? []].flat(),
        hosts: subjectaltname?.split(", ").map((name) => name.slice(name.indexOf(":") + 1)),
        usages: ext_key_usage.map((oid) => (oid.endsWith(".1") ? "server" : "client")),
        lifetimeMs: 10 * DAY_MS,
      }).finally(() => clock.mockRestore());
      await host.patch(Secret, metadata, { data: keyPairData(aged) });
    }
    await serveTheirSecrets();

    const before = await podUids();
    const isRenewed = async (name) =>
      expect(Date.parse((await certificate(name)).validTo)).toBeGreaterThan(Date.now() + 300 * DAY_MS);
    await losesNoWrite(async () => {
      await operator.launch();
      await eventually(() => isRenewed("alpha-apiserver-client"));
      await crashOperator();
      for (const { metadata } of leaves) await eventually(() => isRenewed(metadata.name));
      await serveTheirSecrets();
      await ready();
    });
    expect(leaves).toHaveLength(7);
    expect(await podUids()).toEqual(before);
    expect(await configMapNames((await administratorOf(cluster, alpha)).client)).toContain("of-alpha");
  });
});

describe("a snapshot", () => {
  const restore = async (file) =>
    signalbox(cluster, "restore", alpha, "-f", file, `--helper-image=${await cluster.image("node")}`, "--timeout=4m");

  it("brings back what was deleted, takes away what was added, and regrows etcd", async () => {
    const file = join(cluster.directory, "alpha.db");
    await signalbox(cluster, "snapshot", alpha, "-f", file);
    expect((await stat(file)).mode & 0o077).toBe(0);
    await admin.client.delete(ConfigMap, { namespace: "default", name: "of-alpha" });
    await write(admin.client, "too-late");
    const before = await podUids();

    await restore(file);
    await podsReplaced(before, Object.keys(before));
    await etcdSettlesAt(3);
    const stored = await eventually(() => configMapNames(admin.client));
    expect(stored).toContain("of-alpha");
    expect(stored).not.toContain("too-late");
  });

  it("that is cut short is refused before anything stops", async () => {
    const file = join(cluster.directory, "short.db");
    await writeFile(file, (await readFile(join(cluster.directory, "alpha.db"))).subarray(0, -4096));
    const before = await podUids();
    await expect(restore(file)).rejects.toThrow(/checksum does not match/);
    expect(await podUids()).toEqual(before);
  });
});

it("loses no acknowledged write as etcd shrinks from 3 to 1 and the operator is killed", () =>
  losesNoWrite(async () => {
    await change({ components: { etcd: { replicas: 1 } } });
    await untilObject(host, StatefulSet, named("alpha-etcd"), ({ spec }) => expect(spec.replicas).toBeLessThan(3));
    await crashOperator();
    await etcdSettlesAt(1);
  }));

it("carries on with its data when etcd cannot unpack a snapshot", async () => {
  const [file, content] = [join(cluster.directory, "nonsense.db"), Buffer.alloc(8192, "not a database")];
  await writeFile(file, Buffer.concat([content, createHash("sha256").update(content).digest()]));
  await write(admin.client, "still-here");
  const attempt = signalbox(cluster, "restore", alpha, "-f", file, `--helper-image=${await cluster.image("node")}`);
  await expect(attempt).rejects.toThrow(/The data is as it was/);
  await ready();
  await eventually(async () => expect(await configMapNames(admin.client)).toContain("still-here"));
});

describe("an upgrade", () => {
  it("that skips a minor version is refused, and touches nothing", async () => {
    const generations = async () =>
      (await host.list(StatefulSet, { namespace: alpha.namespace })).map(({ metadata }) => metadata.generation);
    const before = await generations();
    await change({ version: "1.35.0" });
    await untilCondition(host, NestedControlPlane, alpha, { type: "Stalled", reason: "IllegalVersionSkew" });
    await operator.idle();
    expect(await generations()).toEqual(before);
  });

  it("takes the API server first and then the controller manager, and leaves etcd alone", async () => {
    const [seen, watching] = [[], new AbortController()];
    const put = ({ metadata, status }) => {
      const state = `${metadata.name} ${status.containerStatuses?.[0].ready ? "ready" : "starting"}`;
      if (metadata.labels["app.kubernetes.io/version"] === NEW && !seen.includes(state)) seen.push(state);
    };
    const followed = follow(host, Pod, { namespace: alpha.namespace, signal: watching.signal }, { put, remove() {} });
    const before = await podUids();
    await losesNoWrite(async () => {
      await change({ version: `v${NEW}` });
      await podsReplaced(before, ["alpha-apiserver-0"]);
      await crashOperator();
      expect((await ready()).status.version).toBe(`v${NEW}`);
    });
    const order = [
      "apiserver-0 starting",
      "apiserver-0 ready",
      "controller-manager-0 starting",
      "controller-manager-0 ready",
    ];
    await eventually(() => expect(seen).toEqual(order.map((state) => `alpha-${state}`)));
    watching.abort();
    await followed;
    expect((await podUids())["alpha-etcd-0"]).toBe(before["alpha-etcd-0"]);
    expect(await admin.client.json({ method: "GET", path: "/version" })).toMatchObject({ minor: "34" });
  });
});
