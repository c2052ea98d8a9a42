// The operator on a real API server, with stand-ins for Grafana. Each test has instances of its own.
import { createServer } from "node:http";
import { afterAll, describe, expect, test } from "vitest";
import { GrafanaNotificationPolicy, GrafanaNotificationPolicyRoute } from "../../src/features/grafana/api/alerting.ts";
import { GrafanaDatasource, GrafanaServiceAccount } from "../../src/features/grafana/api/content.ts";
import { GrafanaDashboard, GrafanaFolder } from "../../src/features/grafana/api/dashboards.ts";
import { Grafana } from "../../src/features/grafana/api/grafana.ts";
import { sumOf } from "../../src/kube/exposition.ts";
import { ConfigMap, Deployment, Secret } from "../../src/kube/kinds.ts";
import { secretText } from "../../src/kube/secrets.ts";
import { conditionOf } from "../../src/runtime/api/resource.ts";
import { serve } from "../../src/runtime/http.ts";
import { sharedCluster } from "../support/cluster.ts";
import { SAMPLES, v2Model } from "../support/grafana/samples.ts";
import { ADMIN, StandInServer } from "../support/grafana/server.ts";
import { Reply } from "../support/grafana/state.ts";
import { dashboardSpec, Tenant } from "../support/grafana/tenant.ts";
import { applyAsUser, freshNamespace, mustGet, range, untilGone, untilObject } from "../support/objects.ts";
import { startOperator } from "../support/operator.ts";
import { eventually } from "../support/wait.ts";

const cluster = await sharedCluster();
const { client } = cluster;
const server = await StandInServer.start();
const shop = new Tenant(client, server, await freshNamespace(client, "shop"));
const stranger = new Tenant(client, server, await freshNamespace(client, "stranger"));

const files = new Map();
const stop = new AbortController();
const filePort = await serve(
  createServer(({ url }, response) =>
    response.writeHead(files.has(url) ? 200 : 404).end(JSON.stringify(files.get(url))),
  ),
  { host: "127.0.0.1", port: 0 },
  stop.signal,
);
const origin = `http://127.0.0.1:${filePort}`;

// With resyncs off, whatever happens here is caused by a change.
const operator = await startOperator(cluster, {
  watch: [shop.namespace, stranger.namespace],
  flags: {
    controllers: "grafana",
    defaultResyncPeriod: "0",
    grafanaAllowAddresses: "127.0.0.1",
    grafanaComUrl: origin,
  },
});
afterAll(async () => {
  await operator.stop();
  server.stop();
  stop.abort();
});

const titleIn = (grafana, uid) => grafana.db.dashboards.get(uid)?.model.title;
const untilTitle = (grafana, uid, title) => eventually(() => expect(titleIn(grafana, uid)).toBe(title));
const falseConditions = ({ status }) => status.conditions.filter((condition) => condition.status === "False");
const census = ({ db }) => ({
  ...Object.fromEntries(
    [
      "folders",
      "dashboards",
      "panels",
      "datasources",
      "rules",
      "integrations",
      "templates",
      "timings",
      "accounts",
      "playlists",
    ].map((table) => [table, db[table].size]),
  ),
  policy: db.policy !== undefined,
});

/** Until the function returned is called. */
function hangOnSave(grafana) {
  let release: () => void;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  grafana.interfere = (request) => (request === "POST /api/dashboards/db" ? released : undefined);
  return release;
}

async function fill(instance) {
  const folder = `${instance}-folder`;
  await Promise.all(
    SAMPLES.map(({ name, resource, spec }) =>
      shop.put(resource, `${instance}-${name}`, instance, spec(`${instance}-${name}`, "first", folder)),
    ),
  );
  return Promise.all(SAMPLES.map(({ name, resource }) => shop.until(resource, `${instance}-${name}`)));
}

describe.concurrent("content", () => {
  test("every kind is applied, comes back after a wipe, and leaves nothing when deleted", async () => {
    const grafana = await shop.instance("all");
    const empty = census(grafana);
    const resources = await fill("all");
    expect(resources.flatMap(falseConditions)).toEqual([]);
    const full = census(grafana);
    expect(Object.keys(full).filter((table) => full[table] === empty[table])).toEqual([]);

    grafana.wipe();
    await eventually(() => expect(census(grafana)).toEqual(full));

    await Promise.all(SAMPLES.map(({ name, resource }) => shop.remove(resource, `all-${name}`)));
    expect(census(grafana)).toEqual(empty);
  });

  test("content waits for its instance and its folder, and a v2 dashboard goes into that folder", async () => {
    const wrapped = {
      apiVersion: "dashboard.grafana.app/v2beta1",
      kind: "Dashboard",
      metadata: { name: "v2" },
      spec: v2Model("Two"),
    };
    await shop.put(GrafanaDashboard, "early", "late", { folderRef: "late", json: JSON.stringify(wrapped) });
    await shop.until(GrafanaDashboard, "early", { type: "NoMatchingFolder", status: "True" });
    await shop.put(GrafanaFolder, "late", "late", { uid: "late" });
    const waiting = await shop.until(GrafanaDashboard, "early", { reason: "NoMatchingInstance" });
    expect(waiting.status.NoMatchingInstances).toBe(true);
    const grafana = await shop.instance("late", { preferences: { homeDashboardUid: "v2" } });
    const { status } = await shop.until(GrafanaDashboard, "early");
    expect(conditionOf({ status }, "DashboardSynchronized").message).toBe(
      "Dashboard was successfully applied to 1 instances",
    );
    expect(grafana.db.dashboards.get("v2")).toMatchObject({ v2: true, folderUid: "late" });
    expect(grafana.db.preferences).toEqual({ homeDashboardUID: "v2" });
  });

  test("a change in the UI is undone at a resync, and stays if the period is zero", async () => {
    const grafana = await shop.instance("drift");
    await shop.converge(GrafanaDashboard, "canary", "drift", dashboardSpec("canary"));
    await shop.converge(GrafanaDashboard, "never", "drift", dashboardSpec("never", "Ours", { resyncPeriod: "0m" }));
    await shop.converge(GrafanaDashboard, "often", "drift", dashboardSpec("often", "Ours", { resyncPeriod: "1s" }));
    for (const _ of range(2)) {
      for (const uid of ["never", "often"]) grafana.db.dashboards.get(uid).model.title = "Theirs";
      await untilTitle(grafana, "often", "Ours");
    }
    expect(titleIn(grafana, "never")).toBe("Theirs");
    await shop.remove(GrafanaDashboard, "often");
  });

  test("unlabelled Secrets and ConfigMaps are followed, and no error shows a secret", async () => {
    const grafana = await shop.instance("values");
    const model = (title) =>
      applyAsUser(client, ConfigMap, {
        metadata: shop.at("model"),
        data: { json: JSON.stringify({ uid: "mapped", title }) },
      });
    await shop.put(GrafanaDashboard, "mapped", "values", { configMapRef: { name: "model", key: "json" } });
    await shop.until(GrafanaDashboard, "mapped", { type: "InvalidSpec", reason: "InvalidModelResolution" });
    for (const title of ["One", "Two"]) {
      await model(title);
      await untilTitle(grafana, "mapped", title);
    }

    await shop.put(GrafanaDatasource, "secure", "values", {
      uid: "secure",
      datasource: { name: "Secure", type: "loki", secureJsonData: { header: "Bearer ${TOKEN}" } },
      valuesFrom: [
        { targetPath: "secureJsonData.header", valueFrom: { secretKeyRef: { name: "token", key: "TOKEN" } } },
      ],
    });
    for (const TOKEN of ["first-$&", "second"]) {
      await shop.secret("token", { TOKEN });
      await eventually(() =>
        expect(grafana.db.datasources.get("secure")?.secrets).toEqual({ header: `Bearer ${TOKEN}` }),
      );
    }
    grafana.interfere = (request) =>
      request.startsWith("PUT") ? new Reply(400, { message: "bad value hunter2" }) : undefined;
    await shop.secret("token", { TOKEN: "hunter2" });
    const failed = await shop.until(GrafanaDatasource, "secure", { reason: "ApplyFailed" });
    expect(JSON.stringify(failed.status) + operator.program.output).not.toContain("hunter2");
    grafana.interfere = undefined;
    await shop.until(GrafanaDatasource, "secure");
  });

  test("models are downloaded, and again when they expire", async () => {
    const grafana = await shop.instance("remote");
    files.set("/model.json", { uid: "remote", title: "${NAME} one" });
    files.set("/api/dashboards/7/revisions", { items: [{ revision: 2 }, { revision: 10 }] });
    files.set("/api/dashboards/7/revisions/10/download", { uid: "published", title: "Tenth" });
    const datasources = [{ inputName: "NAME", datasourceName: "Metrics" }];
    await shop.put(GrafanaDashboard, "remote", "remote", {
      url: `${origin}/model.json`,
      contentCacheDuration: "1s",
      datasources,
    });
    await shop.put(GrafanaDashboard, "published", "remote", { grafanaCom: { id: 7 } });
    await untilTitle(grafana, "published", "Tenth");
    await untilTitle(grafana, "remote", "Metrics one");
    files.set("/model.json", { uid: "remote", title: "${NAME} two" });
    await untilTitle(grafana, "remote", "Metrics two");
    await shop.remove(GrafanaDashboard, "remote");
  });

  test("of two resources with one uid the first keeps it, even while invalid, and the other inherits it", async () => {
    const grafana = await shop.instance("contest");
    await shop.converge(GrafanaDashboard, "holder", "contest", dashboardSpec("prize", "Holder"));
    for (const name of ["challenger", "quitter"])
      await shop.put(GrafanaDashboard, name, "contest", dashboardSpec("prize", name));
    const loser = await shop.until(GrafanaDashboard, "challenger", { status: "False", reason: "Conflict" });
    expect(conditionOf(loser, "Ready").message).toContain(`${shop.namespace}/holder has "prize"`);

    await shop.put(GrafanaDashboard, "holder", "contest", { json: "{" });
    await shop.until(GrafanaDashboard, "holder", { reason: "InvalidModel" });
    await shop.until(GrafanaDashboard, "quitter", { reason: "Conflict" });
    await shop.remove(GrafanaDashboard, "quitter");
    await shop.put(GrafanaDashboard, "challenger", "contest", dashboardSpec("prize", "Heir"));
    await shop.until(GrafanaDashboard, "challenger", { reason: "Conflict" });
    expect(titleIn(grafana, "prize")).toBe("Holder");

    await shop.remove(GrafanaDashboard, "holder");
    await untilTitle(grafana, "prize", "Heir");
  });

  test("a new uid replaces the old dashboard", async () => {
    const grafana = await shop.instance("rename");
    await shop.converge(GrafanaDashboard, "renamed", "rename", dashboardSpec("before", "Same"));
    await shop.converge(GrafanaDashboard, "renamed", "rename", dashboardSpec("after", "Same"));
    expect([...grafana.db.dashboards.keys()]).toEqual(["after"]);
  });

  test("two default datasources do not take turns", async () => {
    const grafana = await shop.instance("defaults");
    const spec = (uid) => ({ uid, resyncPeriod: "1s", datasource: { name: uid, type: "loki", isDefault: true } });
    await shop.converge(GrafanaDatasource, "one", "defaults", spec("one"));
    const second = await shop.converge(GrafanaDatasource, "two", "defaults", spec("two"));
    expect(conditionOf(second, "Warning").message).toContain(
      `whose default is GrafanaDatasource ${shop.namespace}/one`,
    );
    await eventually(() =>
      expect(grafana.requests.filter((line) => line.endsWith("/uid/two")).length).toBeGreaterThan(2),
    );
    expect(grafana.writes).toEqual(["POST /api/datasources", "POST /api/datasources"]);
    await shop.remove(GrafanaDatasource, "one");
    await eventually(() => expect(grafana.db.datasources.get("two").isDefault).toBe(true));
    await shop.remove(GrafanaDatasource, "two");
  });

  test("a policy takes in routes, and leaves out a loop and an invalid one", async () => {
    const grafana = await shop.instance("routes");
    const receiver = "grafana-default-email";
    const routeSelector = { matchLabels: { tree: "main" } };
    const route = (name, spec) =>
      applyAsUser(client, GrafanaNotificationPolicyRoute, {
        metadata: { ...shop.at(name), labels: { tree: "main" } },
        spec: { receiver, ...spec },
      });
    await shop.converge(GrafanaNotificationPolicy, "tree", "routes", { route: { receiver, routeSelector } });
    await route("broken", { routes: [{ group_by: "text" }] });
    await route("looping", { group_by: ["team"], routeSelector });
    await shop.until(GrafanaNotificationPolicyRoute, "broken", { status: "False" });
    const { status } = await shop.until(GrafanaNotificationPolicy, "tree", { type: "NotificationPolicyLoopDetected" });
    expect(status.discoveredRoutes).toEqual([`${shop.namespace}/looping`]);
    expect(grafana.db.policy.routes).toEqual([{ receiver, group_by: ["team"] }]);
  });

  test("a token is issued again when its Secret is lost, and revoked when it is unlisted", async () => {
    const grafana = await shop.instance("tokens");
    const spec = (tokens) => ({ instanceName: "", role: "Viewer", tokens });
    const keys = () => [...grafana.db.accounts.values()].flatMap(({ tokens }) => tokens.map(({ key }) => key));
    const untilHeld = () =>
      untilObject(client, Secret, shop.at("ci-token"), (secret) =>
        expect(keys()).toEqual([secretText(secret, "token")]),
      );
    await shop.converge(
      GrafanaServiceAccount,
      "ci",
      "tokens",
      spec([{ name: "ci", secretName: "ci-token", expires: "2099-01-01T00:00:00+02:00" }]),
    );
    const first = await untilHeld();
    await client.delete(Secret, shop.at("ci-token"));
    const second = await untilHeld();
    expect(second.data).not.toEqual(first.data);

    // As grafana-operator leaves it, with no note of the expiry.
    await client.patch(Secret, shop.at("ci-token"), { metadata: { annotations: { "signalbox.dev/expires": null } } });
    const editor = {
      ...spec([{ name: "ci", secretName: "ci-token", expires: "2098-12-31T22:00:00Z" }]),
      role: "Editor",
    };
    await shop.converge(GrafanaServiceAccount, "ci", "tokens", editor);
    expect((await untilHeld()).data).toEqual(second.data);

    await shop.put(GrafanaServiceAccount, "ci", "tokens", spec([{ name: "other", secretName: "tokens-login" }]));
    await shop.until(GrafanaServiceAccount, "ci", { reason: "ApplyFailed" });
    await untilGone(client, Secret, shop.at("ci-token"));
    expect(keys()).toEqual([]);
    expect(secretText(await mustGet(client, Secret, shop.at("tokens-login")), "password")).toBe(ADMIN.password);
    await shop.remove(GrafanaServiceAccount, "ci");
  });

  test("either side can keep content from crossing a namespace", async () => {
    const own = await shop.instance("own", {}, "crossing");
    const lure = await stranger.instance("lure", {}, "crossing");
    const closed = await stranger.instance("closed", { contentNamespaces: [] }, "crossing");
    await Promise.all([shop.until(Grafana, "own"), stranger.until(Grafana, "lure"), stranger.until(Grafana, "closed")]);
    await shop.put(
      GrafanaDashboard,
      "open",
      "crossing",
      dashboardSpec("open", "Open", { allowCrossNamespaceImport: true }),
    );
    await untilTitle(lure, "open", "Open");
    await shop.converge(
      GrafanaDashboard,
      "kept",
      "crossing",
      dashboardSpec("kept", "Kept", { allowCrossNamespaceImport: true, instanceNamespaces: [] }),
    );
    await shop.until(GrafanaDashboard, "open");
    expect([own, lure, closed].map(({ db }) => [...db.dashboards.keys()].sort())).toEqual([
      ["kept", "open"],
      ["open"],
      [],
    ]);
  });
});

describe.concurrent("trouble", () => {
  test("a resource that is deleted during an outage waits, and leaks nothing", async () => {
    const grafana = await shop.instance("outage");
    await shop.converge(GrafanaDashboard, "doomed", "outage", dashboardSpec("doomed"));
    grafana.interfere = () => "drop";
    await client.delete(GrafanaDashboard, shop.at("doomed"));
    await shop.until(Grafana, "outage", { status: "False", reason: "Unreachable" });
    await untilObject(client, GrafanaDashboard, shop.at("doomed"), (waiting) =>
      expect(conditionOf(waiting, "Ready").message).toContain("Still to be removed"),
    );
    grafana.interfere = undefined;
    await untilGone(client, GrafanaDashboard, shop.at("doomed"));
    expect([grafana.db.dashboards.size, grafana.db.folders.size]).toEqual([0, 0]);
  });

  test("an instance that hangs on every save delays no other", async () => {
    const slow = await shop.instance("slow", { client: { timeout: 600 } });
    const release = hangOnSave(slow);
    await Promise.all(
      range(20).map((i) => shop.put(GrafanaDashboard, `slow-${i}`, "slow", dashboardSpec(`slow-${i}`))),
    );
    await eventually(() => expect(slow.requests.filter((line) => line.endsWith("/db")).length).toBe(16));
    await shop.instance("quick");
    await shop.converge(GrafanaDashboard, "quick", "quick", dashboardSpec("quick"));
    expect(slow.db.dashboards.size).toBe(0);
    release();
    await eventually(() => expect(slow.db.dashboards.size).toBe(20));
  });

  test("edits reach a quick instance while a slow one is busy with the same resource", async () => {
    const [quick, slow] = [
      await shop.instance("hare", {}, "pair"),
      await shop.instance("tortoise", { client: { timeout: 600 } }, "pair"),
    ];
    await Promise.all(["hare", "tortoise"].map((name) => shop.until(Grafana, name)));
    const release = hangOnSave(slow);
    for (const title of ["One", "Two", "Three"]) {
      await shop.put(GrafanaDashboard, "paired", "pair", dashboardSpec("paired", title));
      await untilTitle(quick, "paired", title);
    }
    await client.delete(GrafanaDashboard, shop.at("paired"));
    await untilTitle(quick, "paired", undefined);
    release();
    await untilGone(client, GrafanaDashboard, shop.at("paired"));
    expect(slow.db.dashboards.size).toBe(0);
  });

  test("one request that always fails harms only its own resource", async () => {
    const grafana = await shop.instance("poison");
    grafana.interfere = (request) => (request.endsWith("/uid/poison") ? "drop" : undefined);
    await shop.put(GrafanaDashboard, "poison", "poison", dashboardSpec("poison"));
    expect(falseConditions(await shop.until(GrafanaDashboard, "poison", { reason: "ApplyFailed" }))).not.toEqual([]);
    await shop.converge(GrafanaDashboard, "healthy", "poison", dashboardSpec("healthy"));
    expect(conditionOf(await mustGet(client, Grafana, shop.at("poison")), "Ready").status).toBe("True");
    await shop.remove(GrafanaDashboard, "poison");
  });

  test("a rejected password is reported and not tried again, until it changes", async () => {
    const grafana = server.grafana(`${shop.namespace}-locked`);
    grafana.password = "another";
    await shop.instance("locked");
    await shop.put(GrafanaDashboard, "locked", "locked", dashboardSpec("locked"));
    await shop.until(Grafana, "locked", { reason: "CredentialsRejected" });
    await shop.until(GrafanaDashboard, "locked", { reason: "InstanceNotReady" });
    await eventually(async () => {
      const samples = (await operator.metrics()).filter(({ labels }) => labels.instance_name === "locked");
      expect(sumOf(samples, "grafana_operator_reconciler_failed_reconciles")).toBeGreaterThan(2);
    });
    expect(grafana.failedLogins).toHaveLength(1);
    await shop.secret("locked-login", { user: ADMIN.user, password: "another" });
    await untilTitle(grafana, "locked", "locked");
  });

  test("an unsupported source has a false condition", async () => {
    await shop.put(GrafanaDashboard, "jsonnet", "none", { jsonnet: "{}" });
    expect(falseConditions(await shop.until(GrafanaDashboard, "jsonnet", { reason: "Unsupported" }))).toHaveLength(1);
  });
});

test("a managed instance gets its content's plugins, and keeps its image and password", async () => {
  // It runs no Pod, and is never called, since its Ingress never gets an address.
  const spec = { deployment: { spec: { replicas: 0 } }, ingress: {}, client: { preferIngress: true } };
  const metadata = { ...shop.at("managed"), labels: { instance: "managed" } };
  const untilContainer = (wanted) =>
    untilObject(client, Deployment, shop.at("managed-deployment"), (live) =>
      expect(live.spec.template.spec.containers[0]).toMatchObject(wanted),
    );
  const installing = (value) => ({
    env: expect.arrayContaining([{ name: "GF_INSTALL_PLUGINS", ...(value && { value }) }]),
  });
  await applyAsUser(client, Grafana, { metadata, spec: { ...spec, version: "11.6.0" } });
  await untilContainer(installing(""));
  const password = await mustGet(client, Secret, shop.at("managed-admin-credentials"));

  await applyAsUser(client, Grafana, { metadata, spec });
  await shop.put(GrafanaDatasource, "plugged", "managed", {
    datasource: {},
    plugins: [{ name: "clock", version: "1.2.0" }],
  });
  await untilContainer({ ...installing("clock 1.2.0"), image: "docker.io/grafana/grafana:11.6.0" });
  await shop.remove(GrafanaDatasource, "plugged");
  await untilContainer(installing(""));
  expect((await mustGet(client, Secret, password.metadata)).data).toEqual(password.data);
  await shop.remove(Grafana, "managed");
});

test("a restart writes nothing, and a resource that was never applied deletes nothing", async () => {
  const grafana = await shop.instance("still");
  await fill("still");
  grafana.db.dashboards.set("theirs", {
    model: { uid: "theirs", title: "By hand" },
    folderUid: "",
    version: 1,
    provisioned: true,
  });
  await shop.put(GrafanaDashboard, "refused", "still", dashboardSpec("theirs"));
  await shop.until(GrafanaDashboard, "refused", { reason: "ApplyFailed" });
  await operator.program.stop();

  await client.delete(GrafanaDashboard, shop.at("refused"));
  grafana.db.dashboards.get("theirs").provisioned = false;
  grafana.requests.length = 0;
  await operator.start();
  await untilGone(client, GrafanaDashboard, shop.at("refused"));
  await eventually(() => expect(grafana.requests).toContain("GET /api/datasources/uid/still-datasource"));
  await operator.idle(SAMPLES.length);
  expect(titleIn(grafana, "theirs")).toBe("By hand");
  expect(grafana.writes).toEqual([]);
  expect((await operator.writes()).filter((write) => write.includes("/still"))).toEqual([]);
});
