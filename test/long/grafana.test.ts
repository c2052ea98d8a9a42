// Grafana under somebody else's CRDs, across shards, and in turns with grafana-operator.
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, afterEach, expect, test } from "vitest";
import { featuresFor } from "../../src/cli/feature-flags.ts";
import { GrafanaDatasource } from "../../src/features/grafana/api/content.ts";
import { GrafanaDashboard } from "../../src/features/grafana/api/dashboards.ts";
import { Grafana } from "../../src/features/grafana/api/grafana.ts";
import {
  ConfigMap,
  Deployment,
  Ingress,
  PersistentVolumeClaim,
  Secret,
  Service,
  ServiceAccount,
} from "../../src/kube/kinds.ts";
import { parseYaml } from "../../src/kube/yaml.ts";
import { conditionOf } from "../../src/runtime/api/resource.ts";
import { CustomResourceDefinition } from "../../src/runtime/crds/definition.ts";
import { startCluster } from "../../src/sandbox/cluster.ts";
import {
  GRAFANA_ONLY,
  prepareSignalbox,
  prepareUpstream,
  serviceHost,
  withHosts,
} from "../support/grafana/operators.ts";
import { SAMPLES } from "../support/grafana/samples.ts";
import { StandInServer } from "../support/grafana/server.ts";
import { dashboardSpec, Tenant } from "../support/grafana/tenant.ts";
import { applyAsUser, freshNamespace, mustGet, untilGone, untilObject } from "../support/objects.ts";
import { installCrdsOf, startOperator } from "../support/operator.ts";
import { eventually } from "../support/wait.ts";

/** The paths of grafana-operator's program, and of the folder with its CRDs. */
const { GRAFANA_OPERATOR, GRAFANA_OPERATOR_CRDS } = process.env;

const SHARD = "signalbox.dev/shard";

const server = await StandInServer.start();
afterAll(() => server.stop());
const cleanups = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

async function setUp() {
  const cluster = await startCluster({ environment: process.env, node: "off", controllerManager: false });
  cleanups.push(cluster.stop);
  const shop = new Tenant(cluster.client, server, await freshNamespace(cluster.client, "shop"));
  const stopLater = (operator) => {
    cleanups.push(() => operator.stop());
    return operator;
  };
  const start = async (args = [], flags = {}) =>
    stopLater(await startOperator(cluster, { flags: { ...GRAFANA_ONLY, ...flags }, args }));
  return { cluster, client: cluster.client, shop, start, stopLater };
}

test("under a CRD that keeps only conditions, a restart forgets nothing about what may be deleted", async () => {
  const { cluster, client, shop, start } = await setUp();
  await installCrdsOf(cluster, await featuresFor(GRAFANA_ONLY));
  const crd = await mustGet(client, CustomResourceDefinition, { name: "grafanadashboards.grafana.integreatly.org" });
  const { status } = crd.spec.versions[0].schema.openAPIV3Schema.properties;
  status.properties = { conditions: status.properties.conditions };
  await client.replace(CustomResourceDefinition, {
    ...crd,
    metadata: { ...crd.metadata, labels: {}, annotations: {} },
  });
  const operator = await start(["--install-crds=false"]);

  const [reached, missed] = [await shop.instance("reached", {}, "both"), await shop.instance("missed", {}, "both")];
  missed.db.dashboards.set("same", { model: { title: "By hand" }, folderUid: "", version: 1, provisioned: true });
  await shop.put(GrafanaDashboard, "same", "both", dashboardSpec("same"));
  await untilObject(client, GrafanaDashboard, shop.at("same"), (object) => {
    expect(conditionOf(object, "Applied").message).toBe(`"same" is in ${shop.namespace}/reached.`);
    expect(conditionOf(object, "Ready").reason).toBe("ApplyFailed");
  });
  await operator.program.stop();
  await client.delete(GrafanaDashboard, shop.at("same"));
  missed.db.dashboards.get("same").provisioned = false;
  await operator.start();
  await untilGone(client, GrafanaDashboard, shop.at("same"));
  expect([reached, missed].map(({ db }) => db.dashboards.has("same"))).toEqual([false, true]);
});

test("a uid is contested across shards", async () => {
  const { client, shop, start } = await setUp();
  await start(["--watch-label-selector=!shard"]);
  await start(["--watch-label-selector=shard=b"]);
  const grafana = await shop.instance("g");
  await shop.converge(GrafanaDashboard, "first", "g", dashboardSpec("prize", "First"));
  const spec = { instanceSelector: {}, ...dashboardSpec("prize", "Second") };
  await applyAsUser(client, GrafanaDashboard, { metadata: { ...shop.at("second"), labels: { shard: "b" } }, spec });
  await shop.until(GrafanaDashboard, "second", { reason: "Conflict" });
  await shop.remove(GrafanaDashboard, "first");
  await eventually(() => expect(grafana.db.dashboards.get("prize")?.model.title).toBe("Second"));
});

test("under the strict policy, external.url may not lead to loopback", async () => {
  const { shop, start } = await setUp();
  await start([], { tenantPolicy: "strict" });
  const grafana = await shop.instance("g");
  expect(conditionOf(await shop.until(Grafana, "g", { status: "False" }), "Ready").message).toContain(
    "is a loopback address",
  );
  expect(grafana.requests).toEqual([]);
});

test.skipIf(!GRAFANA_OPERATOR || !GRAFANA_OPERATOR_CRDS)(
  "switching from grafana-operator and back restarts nothing (needs GRAFANA_OPERATOR and GRAFANA_OPERATOR_CRDS)",
  async () => {
    const { cluster, client, shop, stopLater } = await setUp();
    for (const file of await readdir(GRAFANA_OPERATOR_CRDS)) {
      await client.create(
        CustomResourceDefinition,
        parseYaml(await readFile(join(GRAFANA_OPERATOR_CRDS, file), "utf8")),
      );
    }
    const host = serviceHost(shop.namespace, "grafana");
    const grafana = server.grafana(host);
    grafana.password = undefined;
    const prefix = await withHosts(cluster, [host]);
    const upstream = stopLater(await prepareUpstream(cluster, prefix, GRAFANA_OPERATOR));
    const ours = stopLater(await prepareSignalbox(cluster, prefix));

    await shop.secret("database", { password: "hush" });
    const container = {
      name: "grafana",
      envFrom: [{ secretRef: { name: "database" } }],
      resources: { requests: { cpu: "0.5" } },
    };
    const spec = {
      config: { server: { http_port: String(server.port) } },
      ingress: { spec: { ingressClassName: "public" } },
      persistentVolumeClaim: { spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } } },
      deployment: {
        spec: {
          template: {
            spec: {
              containers: [container],
              volumes: [{ name: "grafana-data", persistentVolumeClaim: { claimName: "grafana-pvc" } }],
            },
          },
        },
      },
    };
    await eventually(() =>
      applyAsUser(client, Grafana, { metadata: { ...shop.at("grafana"), labels: { instance: "grafana" } }, spec }),
    );
    const content = [
      ...SAMPLES.filter(({ name }) => name !== "v2-dashboard").map(({ name, resource, spec }) => ({
        name,
        resource,
        spec: spec(name, "first", "folder"),
      })),
      {
        name: "plugged",
        resource: GrafanaDatasource,
        spec: {
          datasource: { name: "Clock", type: "clock", access: "proxy" },
          plugins: [{ name: "clock", version: "1.2.3" }],
        },
      },
      { name: "titled", resource: GrafanaDashboard, spec: { json: '{"title": "No uid"}' } },
    ];
    content.find(({ name }) => name === "account").spec.tokens = [{ name: "ci", expires: "2099-01-01T00:00:00Z" }];
    for (const { name, resource, spec } of content) await eventually(() => shop.put(resource, name, "grafana", spec));

    const synchronized = ({ status }) => status.conditions.find(({ type }) => type.endsWith("Synchronized"));
    const state = async () => ({
      deployment: (await mustGet(client, Deployment, shop.at("grafana-deployment"))).spec.template,
      secrets: (await client.list(Secret, { namespace: shop.namespace })).map(({ data }) => data),
    });
    await upstream.launch();
    await eventually(async () => {
      const objects = await Promise.all(content.map(({ name, resource }) => mustGet(client, resource, shop.at(name))));
      expect(objects.map(synchronized).filter(({ status }) => status !== "True")).toEqual([]);
    });
    await eventually(async () => expect(JSON.stringify((await state()).deployment)).toContain("clock 1.2.3"));
    await upstream.program.stop();
    const before = await state();

    for (const args of [[], ["--install-crds=adopt"]]) {
      grafana.requests.length = 0;
      await ours.start(args);
      for (const { name, resource } of content) await shop.until(resource, name);
      await shop.until(Grafana, "grafana", { type: "GrafanaReady" });
      await ours.idle(content.length);
      await ours.program.stop();
      expect(await state()).toEqual(before);
      const hidden = ["PUT /api/datasources/uid/datasource", "PUT /api/v1/provisioning/contact-points/contact"];
      expect(grafana.writes.sort()).toEqual(args.length === 0 ? hidden : []);
    }

    grafana.requests.length = 0;
    await upstream.launch();
    await eventually(async () => expect((await upstream.writes()).join()).toContain("grafanas/status"));
    await shop.put(GrafanaDashboard, "titled", "grafana", { json: '{"title": "Back"}' });
    await eventually(() =>
      expect([...grafana.db.dashboards.values()].map(({ model }) => model.title)).toContain("Back"),
    );
    // grafana-operator cleans up only in an instance that it has itself found ready.
    await untilObject(client, Grafana, shop.at("grafana"), ({ status }) => {
      expect([status.lastMessage, status.stageStatus]).toEqual([undefined, "success"]);
      expect(grafana.requests).toContain("GET /api/frontend/settings");
      expect(status.dashboards).toContain(`${shop.namespace}/dashboard/dashboard`);
    });
    await shop.remove(GrafanaDashboard, "dashboard");
    expect(grafana.db.dashboards.has("dashboard")).toBe(false);
    expect(await state()).toEqual(before);

    await upstream.program.stop();
    await upstream.launch([`--watch-label-selectors=${SHARD}!=new`]);
    await ours.start([`--watch-label-selector=${SHARD}=new`]);
    const relabel = async (kinds, value) => {
      for (const kind of kinds) {
        const labelSelector = value ? undefined : `${SHARD}=new`;
        for (const { metadata } of await client.list(kind, { namespace: shop.namespace, labelSelector }))
          await client.patch(kind, metadata, { metadata: { labels: { [SHARD]: value } } });
      }
    };
    const isAtWork = async (operator, step) => {
      const key = shop.at("grafana-service");
      await client.patch(Grafana, shop.at("grafana"), { spec: { service: { metadata: { annotations: { step } } } } });
      await untilObject(client, Service, key, ({ metadata }) => expect(metadata.annotations.step).toBe(step));
      await client.patch(GrafanaDashboard, shop.at("titled"), { spec: { json: JSON.stringify({ title: step }) } });
      await eventually(() =>
        expect([...grafana.db.dashboards.values()].map(({ model }) => model.title)).toContain(step),
      );
      await eventually(async () => expect((await operator.writes()).join()).toContain("grafanadashboards/status"));
      expect(await state()).toEqual(before);
    };
    const resources = new Set([...content.map(({ resource }) => resource), Grafana]);
    await relabel(resources, "new");
    await isAtWork(ours, "moved");
    await relabel(
      [...resources, Deployment, Service, ConfigMap, Secret, ServiceAccount, PersistentVolumeClaim, Ingress],
      null,
    );
    await isAtWork(upstream, "returned");
  },
);
