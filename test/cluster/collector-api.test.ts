// Collectors and allocators against the real API server. Nothing here has replicas, so no Pod runs.
import { X509Certificate } from "node:crypto";
import { afterAll, beforeAll, expect, test } from "vitest";
import { featuresFor } from "../../src/cli/feature-flags.ts";
import { TargetAllocator } from "../../src/features/allocator/api/resource.ts";
import { OpenTelemetryCollector } from "../../src/features/collector/api/resource.ts";
import { REVIEWED } from "../../src/features/collector/rbac/grant.ts";
import { Client } from "../../src/kube/client.ts";
import {
  ClusterRole,
  ClusterRoleBinding,
  ConfigMap,
  Deployment,
  Namespace,
  NetworkPolicy,
  Secret,
  StatefulSet,
} from "../../src/kube/kinds.ts";
import { fromKubeconfig } from "../../src/kube/kubeconfig.ts";
import { secretText } from "../../src/kube/secrets.ts";
import { conditionOf } from "../../src/runtime/api/resource.ts";
import { sharedCluster } from "../support/cluster.ts";
import { allocator, collector, configOf, fileOf, job, scraper } from "../support/collector/fixtures.ts";
import { grant } from "../support/identity.ts";
import {
  applyAsUser,
  freshNamespace,
  mustGet,
  uniqueName,
  untilCondition,
  untilGone,
  untilObject,
} from "../support/objects.ts";
import { installCrdsOf, type Operator, prepareOperator, startOperator } from "../support/operator.ts";
import { eventually } from "../support/wait.ts";

const cluster = await sharedCluster();
const { client } = cluster;
const namespace = await freshNamespace(client, "collector-api");
const flags = { controllers: "collector,allocator", automaticRbac: "true" };
let operator: Operator;

const key = (name) => ({ namespace, name });
const idle = (name, spec = {}, metadata = {}) => collector({ replicas: 0, ...spec }, { ...metadata, ...key(name) });
/** The API server takes a moment to learn of a new webhook, and until then may refuse. */
const apply = (object, kind = OpenTelemetryCollector) => eventually(() => applyAsUser(client, kind, object));
const untilReady = (name, kind = OpenTelemetryCollector) => untilCondition(client, kind, key(name));

const reading = (name, resource, spec, metadata) =>
  idle(name, { config: configOf({ k8sobjects: { objects: [{ name: resource }] } }), ...spec }, metadata);

async function newTenant() {
  const identity = await cluster.createIdentity(uniqueName("tenant"));
  const own = { apiGroups: ["opentelemetry.io"], resources: ["opentelemetrycollectors"], verbs: ["create", "patch"] };
  await grant(cluster, identity.user, [own], namespace);
  return { identity, tenant: Client.connect(await fromKubeconfig(identity.kubeconfig)) };
}

beforeAll(async () => {
  await installCrdsOf(cluster, await featuresFor(flags));
  await apply(reading("early", "secrets", {}, { annotations: { [REVIEWED]: "forged" } }));
  operator = await startOperator(cluster, { flags, watch: [namespace], webhooks: true });
});

afterAll(async () => {
  // Their finalizers need the operator.
  for (const { metadata } of await client.list(OpenTelemetryCollector, { namespace })) {
    await client.delete(OpenTelemetryCollector, metadata);
    await untilGone(client, OpenTelemetryCollector, metadata);
  }
  await operator?.stop();
  await client.delete(Namespace, { name: namespace });
});

test("the mode shows when it was not set, and cannot change", async () => {
  await apply(idle("plain"));
  expect((await untilReady("plain")).spec.mode).toBe("deployment");
  await expect(client.patch(OpenTelemetryCollector, key("plain"), { spec: { mode: "daemonset" } })).rejects.toThrow(
    "cannot change",
  );
});

test("a write to the scale subresource reaches the workload, and stays", async () => {
  await apply(collector({ nodeSelector: { node: "none" } }, key("scaled")));
  await client.patch(OpenTelemetryCollector, key("scaled"), { spec: { replicas: 2 } }, { subresource: "scale" });
  await untilObject(client, Deployment, key("scaled-collector"), ({ spec }) => expect(spec.replicas).toBe(2));
  await untilCondition(client, OpenTelemetryCollector, key("scaled"), { status: "False", reason: "PodsNotReady" });
  await client.patch(OpenTelemetryCollector, key("scaled"), { spec: { replicas: 0 } }, { subresource: "scale" });
  await untilReady("scaled");
});

test("a dropped annotation goes, and somebody else's stays", async () => {
  await apply(idle("marked", {}, { annotations: { ours: "1" } }));
  await untilReady("marked");
  const foreign = { metadata: { annotations: { theirs: "1" } } };
  await client.patch(
    Deployment,
    key("marked-collector"),
    { ...foreign, spec: { template: foreign } },
    { fieldManager: "other" },
  );
  await apply(idle("marked"));
  await untilObject(client, Deployment, key("marked-collector"), ({ metadata, spec }) => {
    for (const { annotations } of [metadata, spec.template.metadata])
      expect([annotations.ours, annotations.theirs]).toEqual([undefined, "1"]);
  });
});

test("quick edits leave the newest ConfigMaps", async () => {
  for (const version of [1, 2, 3, 4]) {
    await apply(idle("versioned", { configVersions: 1, config: configOf(undefined, { debug: { version } }) }));
    await untilReady("versioned");
  }
  const left = await client.list(ConfigMap, { namespace, labelSelector: `app.kubernetes.io/name=versioned-collector` });
  expect(left.map((each) => fileOf(each).exporters.debug.version).sort()).toEqual([3, 4]);
});

test("a v1alpha1 collector runs, and reads back with its comments", async () => {
  const old = { ...OpenTelemetryCollector, apiVersion: "opentelemetry.io/v1alpha1" };
  const config = `# Kept.\n${JSON.stringify(configOf())}\n`;
  await apply({ ...idle("old", { config }), apiVersion: old.apiVersion }, old);
  expect((await untilReady("old")).spec.config).toEqual(configOf());
  expect((await mustGet(client, old, key("old"))).spec.config).toBe(config);
});

test("automatic RBAC grants only what the requesting user holds, and takes it back", async () => {
  const { identity, tenant } = await newTenant();
  const tryAsTenant = (object) => tenant.apply(OpenTelemetryCollector, object, { dryRun: true });
  await eventually(() =>
    expect(tryAsTenant(reading("reader", "secrets"))).rejects.toThrow(/list secrets in every namespace/),
  );
  // A fault elsewhere in the spec must not hide the request, since the scale subresource could mend it unseen.
  await expect(tryAsTenant(reading("reader", "secrets", { ports: [{ port: 0 }] }))).rejects.toThrow(/list secrets/);

  await apply(reading("reader", "events"));
  const [role, binding] = [{ name: `reader-${namespace}-cluster-role` }, { name: `reader-${namespace}-collector` }];
  await untilReady("reader");
  expect((await mustGet(client, ClusterRole, role)).rules).toEqual([
    { apiGroups: [""], resources: ["events"], verbs: ["list"] },
  ]);
  await tryAsTenant(reading("reader", "events", { image: "other:1" }));
  await expect(tryAsTenant(reading("reader", "events", { serviceAccount: "mine" }))).rejects.toThrow(
    /ServiceAccount mine list events/,
  );
  await grant(cluster, identity.user, [{ apiGroups: [""], resources: ["nodes"], verbs: ["list"] }]);
  await tryAsTenant(reading("reader", "nodes"));
  tenant.close();

  await client.delete(OpenTelemetryCollector, key("reader"));
  await untilGone(client, ClusterRole, role);
  await untilGone(client, ClusterRoleBinding, binding);
});

test("a collector from before the webhook gets no rights until somebody who holds them approves it", async () => {
  const role = { name: `early-${namespace}-cluster-role` };
  expect(conditionOf(await untilReady("early"), "Warning").message).toContain("no review has approved");
  const { tenant } = await newTenant();
  const annotate = (as, annotations) => as.patch(OpenTelemetryCollector, key("early"), { metadata: { annotations } });
  await eventually(() => expect(annotate(tenant, { [REVIEWED]: "now" })).rejects.toThrow(/list secrets/));
  // Neither an edit by its owner nor an administrator's passing write is an approval.
  await annotate(tenant, { note: "1" });
  await annotate(client, { note: "2" });
  tenant.close();
  await untilObject(client, Deployment, key("early-collector"), ({ metadata }) =>
    expect(metadata.annotations.note).toBe("2"),
  );
  expect(await client.get(ClusterRole, role)).toBeUndefined();

  await annotate(client, { [REVIEWED]: "now" });
  await untilObject(client, ClusterRole, role, ({ rules }) => expect(rules[0].resources).toEqual(["secrets"]));
  // Rights that are in force need no seal, as after a takeover.
  await annotate(client, { [REVIEWED]: null, note: "3" });
  await untilObject(client, ClusterRole, role, ({ metadata }) => expect(metadata.annotations.note).toBe("3"));
});

test("automatic RBAC does not start without its webhook", async () => {
  const unreachable = await prepareOperator(cluster, { flags, watch: [namespace] });
  await expect(unreachable.start()).rejects.toThrow("automatic RBAC needs a webhook");
});

test("an operator that may not read Namespaces still looks after a sidecar", async () => {
  const own = await freshNamespace(client, "confined");
  const confined = await startOperator(cluster, {
    flags: { controllers: "collector" },
    watch: [own],
    namespacedRights: true,
  });
  try {
    const { metadata } = await apply(collector({ mode: "sidecar" }, { namespace: own }));
    await untilCondition(client, OpenTelemetryCollector, metadata);
  } finally {
    await confined.stop();
    await client.delete(Namespace, { name: own });
  }
});

test("collectors join and leave an allocator, which issues its own certificates and names the rights that it lacks", async () => {
  const spec = { replicas: 0, mtls: { enabled: true, useCertManager: false }, networkPolicy: { enabled: true } };
  const joined = (name, jobs) => scraper(name, jobs, { replicas: 0 }, namespace);
  const untilServing = (collectors, jobs) =>
    untilObject(client, TargetAllocator, key("shared"), async ({ status }) => {
      const file = fileOf(await mustGet(client, ConfigMap, key("shared-targetallocator")));
      expect([status.collectors, file.config.scrape_configs.map(({ job_name }) => job_name)]).toEqual([
        collectors,
        jobs,
      ]);
    });
  await apply(joined("a", [job("db")]));
  await untilCondition(client, OpenTelemetryCollector, key("a"), { type: "Warning" });
  await apply(allocator(spec, key("shared")), TargetAllocator);
  await apply(joined("b", [job("web")]));
  const shared = await untilServing(["a", "b"], ["db", "web"]);
  expect(conditionOf(shared, "Warning").message).toContain(`may not list pods in ${namespace}`);
  await untilObject(client, StatefulSet, key("a-collector"), ({ spec }) =>
    expect(spec.template.spec.volumes[1].secret.secretName).toBe("shared-ta-client-cert"),
  );
  const pem = async (name, file) => new X509Certificate(secretText(await mustGet(client, Secret, key(name)), file));
  const server = await pem("shared-ta-server-cert", "tls.crt");
  expect(server.verify((await pem("shared-ta-client-cert", "ca.crt")).publicKey)).toBe(true);
  expect(server.checkHost("shared-targetallocator")).toBeDefined();

  await client.patch(OpenTelemetryCollector, key("a"), { spec: { config: { exporters: { debug: null } } } });
  await untilCondition(client, OpenTelemetryCollector, key("a"), { reason: "InvalidSpec" });
  await client.patch(OpenTelemetryCollector, key("b"), { metadata: { labels: null } });
  await untilServing(["a"], ["db"]);

  await client.patch(TargetAllocator, key("shared"), { spec: { networkPolicy: { enabled: false } } });
  await untilGone(client, NetworkPolicy, key("shared-targetallocator-networkpolicy"));
});

test("an embedded allocator comes and goes with its block, and a restart writes nothing", async () => {
  const config = configOf({ prometheus: { config: { scrape_configs: [job("db")] } } }, undefined, "metrics");
  const claim = {
    metadata: { name: "data" },
    spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
  };
  const spec = { mode: "statefulset", config, volumeClaimTemplates: [claim], resources: { limits: { cpu: "0.5" } } };
  await apply(idle("both", { ...spec, targetAllocator: { enabled: true, replicas: 0 } }));
  expect((await untilReady("both", TargetAllocator)).status.collectors).toEqual(["both"]);

  // A restart may finish what the last process had begun, so it is the first quiet one that counts.
  await eventually(async () => {
    await operator.restart();
    await operator.idle((await client.list(OpenTelemetryCollector, { namespace })).length + 1);
    expect(await operator.writes()).toEqual([]);
  });

  await apply(idle("both", spec));
  await untilGone(client, TargetAllocator, key("both"));
});
