import { afterEach, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { FluentdConfig } from "../../src/features/fluentd/api/fluentd-config.ts";
import { STATUS_ANNOTATION } from "../../src/features/fluentd/api/names.ts";
import { reloaderRights } from "../../src/features/fluentd/api/rights.ts";
import { ClusterSource } from "../../src/features/fluentd/sources/cluster.ts";
import { servedPlurals } from "../../src/kube/discovery.ts";
import { ConfigMap, Namespace, Pod, Secret } from "../../src/kube/kinds.ts";
import { secretData } from "../../src/kube/secrets.ts";
import { aborted } from "../../src/kube/time.ts";
import { CustomResourceDefinition, crdName } from "../../src/runtime/crds/definition.ts";
import { installCrds } from "../../src/runtime/crds/install.ts";
import { createLogger } from "../../src/runtime/log.ts";
import { sharedCluster } from "../support/cluster.ts";
import { lines } from "../support/fluentd/configs.ts";
import { CHART_RIGHTS, NodeReloader, putConfig } from "../support/fluentd/reloader.ts";
import { grant } from "../support/identity.ts";
import { applyAsUser, freshNamespace, mustGet, untilCondition, untilObject } from "../support/objects.ts";
import { eventually } from "../support/wait.ts";

const cluster = await sharedCluster();
const { client } = cluster;
const log = createLogger("silent");
const CRD = { name: crdName(FluentdConfig) };
const nodes: NodeReloader[] = [];

const sink = (mark) => lines(`<match **> | @type http | @id out | mark ${mark} | </match>`);
const marks = (node, namespace) => node.rules(namespace)?.match(/(?<=mark ).+/g) ?? [];
const untilMarks = (node, namespace, ...wanted) => eventually(() => expect(marks(node, namespace)).toEqual(wanted));
const putConfigMap = (namespace, name, text) =>
  applyAsUser(client, ConfigMap, {
    metadata: { namespace, name, labels: { logs: "yes" } },
    data: { "fluent.conf": text },
  });
const untilAnnotation = (name, expected) =>
  untilObject(client, Namespace, { name }, ({ metadata }) =>
    expect(metadata.annotations?.[STATUS_ANNOTATION]).toEqual(expected),
  );
const adoptCrd = () => installCrds([FluentdConfig], { client, log, mode: "adopt" });

async function newNode(rights = reloaderRights({ datasource: "crd" })) {
  const node = await NodeReloader.prepare(cluster, rights);
  nodes.push(node);
  return node;
}

beforeAll(adoptCrd);
afterEach(() => Promise.all(nodes.splice(0).map((node) => node.stop())));

describe("a migration", () => {
  test("goes from ConfigMaps to FluentdConfigs with no moment at which a config is missing, doubled or reordered", async () => {
    const namespace = await freshNamespace(client, "moving");
    const texts = { a: lines("<filter **> | @type grep | mark a | </filter>"), b: sink("b") };
    for (const [name, text] of Object.entries(texts)) await putConfigMap(namespace, name, text);
    const node = await newNode(reloaderRights({ datasource: "multimap", migration: true }));
    const multimap = ["--datasource=multimap", "--label-selector=logs=yes", `--namespaces=${namespace}`];
    await node.start(multimap);
    const seen = new Set();
    const watcher = setInterval(() => seen.add(marks(node, namespace).join()), 1);
    onTestFinished(() => clearInterval(watcher));

    await node.start([...multimap, "--crd-migration-mode"]);
    for (const name of ["b", "a"]) {
      await putConfig(client, namespace, texts[name], name);
      // The first is seen in both places for a while; the second moves as fast as it can.
      if (name === "b") await untilCondition(client, FluentdConfig, { namespace, name });
      await client.delete(ConfigMap, { namespace, name });
      await untilCondition(client, FluentdConfig, { namespace, name });
    }
    const last = await newNode();
    await node.start(["--datasource=crd", `--namespaces=${namespace}`, `--kubeconfig=${last.kubeconfig}`]);
    clearInterval(watcher);
    expect([...seen]).toEqual(["a,b"]);

    await putConfig(client, namespace, sink("moved"), "b");
    await untilMarks(node, namespace, "a", "moved");
    expect((await cluster.requestsOf(last.user)).filter(({ resource }) => resource === "configmaps")).toEqual([]);
  });

  test.each([
    ["FluentdConfig", "ConfigMap"],
    ["ConfigMap", "FluentdConfig"],
  ])("loses nothing while the %s watch lags behind the %s watch", async (lagging, prompt) => {
    const namespace = await freshNamespace(client, "lagging");
    const put = {
      ConfigMap: (text) => putConfigMap(namespace, "logs", text),
      FluentdConfig: (text) => putConfig(client, namespace, text),
    };
    await put[prompt](sink("a"));
    const stop = new AbortController();
    onTestFinished(() => stop.abort());
    const hindered = {
      pages: client.pages.bind(client),
      list: client.list.bind(client),
      watch: async (kind, ...rest) => {
        if (kind.kind === lagging) await aborted(stop.signal);
        return client.watch(kind, ...rest);
      },
    };
    const settings = { configMaps: { labelSelector: "logs=yes" }, fluentdConfigs: true, namespaces: [namespace] };
    const source = new ClusterSource(hindered, settings, log, stop.signal);
    const changed = [];
    await source.start({ config: (name) => changed.push(name), writers: () => {} });
    changed.length = 0;

    await put[lagging](sink("a"));
    await client.delete({ ConfigMap, FluentdConfig }[prompt], { namespace, name: "logs" });
    await eventually(() => expect(changed).toContain(namespace));
    expect((await source.read(namespace))?.documents).toEqual([{ kind: lagging, name: "logs", text: sink("a") }]);
  });
});

test("three nodes write each verdict once, with its line and column, and a restart writes nothing", async () => {
  const namespace = await freshNamespace(client, "status");
  const [key, other] = ["logs", "other"].map((name) => ({ namespace, name }));
  await putConfig(client, namespace, sink("good"));
  await putConfig(client, namespace, "# Nothing yet.", "other");
  const args = ["--datasource=crd", `--namespaces=${namespace}`];
  const all = await Promise.all([1, 2, 3].map(async () => (await newNode()).start(args)));
  for (const one of [key, other]) await untilCondition(client, FluentdConfig, one);

  await putConfig(client, namespace, "<match **>\n  @type exec\n</match>");
  const broken = await untilCondition(client, FluentdConfig, key, { status: "False", reason: "InvalidSpec" });
  expect(broken.status.error).toEqual({ line: 2, column: 3, message: expect.stringContaining('@type "exec" cannot') });
  await untilCondition(client, FluentdConfig, other, { reason: "OtherConfigInvalid" });
  await untilAnnotation(namespace, expect.stringMatching(/^FluentdConfig logs, line 2, column 3: /));
  for (const node of all) expect(marks(node, namespace)).toEqual(["good"]);

  await putConfig(client, namespace, sink("mended"));
  expect((await untilCondition(client, FluentdConfig, key)).status.error).toBeUndefined();
  await untilCondition(client, FluentdConfig, other);
  await untilAnnotation(namespace, undefined);
  const writes = async () => (await Promise.all(all.map((node) => node.writes()))).flat();
  await eventually(async () =>
    expect((await writes()).filter((write) => write === "200 fluentdconfigs/status")).toHaveLength(3 * 2),
  );
  for (const node of all) await untilMarks(node, namespace, "mended");
  for (const node of all) await node.stop();

  const settler = await (await newNode()).launch([...args, "--interval=0"]);
  expect(await settler.exited).toBe(0);
  const late = await newNode();
  expect(await (await late.launch([...args, "--interval=0"])).exited).toBe(0);
  expect(marks(late, namespace)).toEqual(["mended"]);
  expect(await late.writes()).toEqual([]);
});

test("nodes that disagree do not fight", async () => {
  const namespace = await freshNamespace(client, "dispute");
  await putConfig(client, namespace, lines("<match **> | @type file | </match>"));
  const witness = await freshNamespace(client, "witness");
  const args = ["--datasource=crd", `--namespaces=${namespace},${witness}`, "--status-annotation="];
  const lenient = await (await newNode()).start([...args, "--allow-file"]);
  await untilCondition(client, FluentdConfig, { namespace, name: "logs" });
  await (await newNode()).start(args);
  const { metadata } = await untilCondition(client, FluentdConfig, { namespace, name: "logs" }, { status: "False" });

  // Once the first node shows a later change, it has seen the second node's status too.
  await putConfig(client, witness, sink("later"));
  await untilMarks(lenient, witness, "later");
  await untilCondition(client, FluentdConfig, { namespace: witness, name: "logs" });
  expect((await mustGet(client, FluentdConfig, metadata)).metadata.resourceVersion).toBe(metadata.resourceVersion);
});

test("a Secret that a Role grants is used, followed, and kept out of every status", async () => {
  const namespace = await freshNamespace(client, "secret");
  const key = { namespace, name: "logs" };
  const node = await newNode();
  await grant(
    cluster,
    node.user,
    [{ apiGroups: [""], resources: ["secrets"], resourceNames: ["es"], verbs: ["list", "watch"] }],
    namespace,
  );
  const putSecret = (password, labels = { logs: "true" }) =>
    applyAsUser(client, Secret, { metadata: { namespace, name: "es", labels }, data: secretData({ password }) });
  const untilError = (text) =>
    untilObject(client, FluentdConfig, key, ({ status }) => expect(status?.error?.message).toContain(text));
  await putConfig(client, namespace, sink('{{ secret "es" "password" }}'));
  await node.start(["--datasource=crd", `--namespaces=${namespace}`, "--allow-label=logs"]);
  await untilError("the Secret es does not exist");
  await putSecret("first", {});
  await untilError("lacks the label logs=true");
  await putSecret("first");
  await untilMarks(node, namespace, "first");

  // The last good config follows the Secret too.
  await putConfig(
    client,
    namespace,
    lines('<match **> | @type relabel | @label {{ secret "es" "password" }} | </match>'),
  );
  await untilError('"***" is not a label');
  await putSecret("rotated");
  await untilMarks(node, namespace, "rotated");
  expect(node.program.output).not.toMatch(/first|rotated/);
});

test("mounted files follow the Pods of this node alone, and metrics follow the verdicts", async () => {
  const namespace = await freshNamespace(client, "mounted");
  await putConfig(
    client,
    namespace,
    lines("<source> | @type mounted-file | path /logs/a.log | labels app=web | </source>"),
  );
  const metrics = ["--prometheus-enabled", "--metrics-port=0", "--metrics-host=127.0.0.1"];
  const node = await (await newNode()).start(["--datasource=crd", `--namespaces=${namespace}`, ...metrics], {
    K8S_NODE_NAME: "here",
  });
  const containers = [{ name: "c", image: "none", volumeMounts: [{ name: "logs", mountPath: "/logs" }] }];
  const remove = (name) => client.delete(Pod, { namespace, name }, { gracePeriodSeconds: 0 });
  const finalizers = (name, list) => client.patch(Pod, { namespace, name }, { metadata: { finalizers: list } });
  for (const nodeName of ["elsewhere", "here"]) {
    const spec = { nodeName, containers, volumes: [{ name: "logs", emptyDir: {} }] };
    // The finalizer keeps the garbage collector from removing a Pod whose node does not exist.
    const metadata = { namespace, name: nodeName, labels: { app: "web" }, finalizers: ["signalbox.dev/test"] };
    await eventually(() => applyAsUser(client, Pod, { metadata, spec }));
    onTestFinished(() => finalizers(nodeName, null).then(() => remove(nodeName)));
  }
  const tags = () => node.file(`mounted-${namespace}.conf`)?.match(/(?<=tag kube\.[\w-]+\.)\w+/g);
  await eventually(() => expect(tags()).toEqual(["here"]));
  await client.patch(Pod, { namespace, name: "here" }, { metadata: { labels: { app: "api" } } });
  await eventually(() => expect(tags()).toBeUndefined());

  const { port } = JSON.parse(node.program.lines.find((line) => line.includes("Metrics are served")));
  const gauge = (value) =>
    eventually(async () =>
      expect(await (await fetch(`http://127.0.0.1:${port}/metrics`)).text()).toContain(
        `kube_fluentd_operator_namespace_config_status{target_namespace="${namespace}"} ${value}`,
      ),
    );
  await gauge(1);
  await putConfig(client, namespace, "<match");
  await gauge(0);
});

test("under the old chart's role, flags and CRD, it does without what is missing and says so once", async () => {
  const live = await mustGet(client, CustomResourceDefinition, CRD);
  const spec = { type: "object", properties: { fluentconf: { type: "string" } } };
  const versions = [
    {
      name: "v1beta1",
      served: true,
      storage: true,
      schema: { openAPIV3Schema: { type: "object", properties: { spec } } },
    },
  ];
  onTestFinished(async () => void (await adoptCrd()));
  await client.patch(CustomResourceDefinition, CRD, {
    metadata: { annotations: null },
    spec: { ...live.spec, versions },
  });
  await eventually(async () =>
    expect(await servedPlurals(client, FluentdConfig.apiVersion)).toEqual(["fluentdconfigs"]),
  );

  const [named, older, custom] = await Promise.all(
    ["named", "older", "custom"].map((name) => freshNamespace(client, name)),
  );
  for (const [name, prefix] of [
    [named, "logs.vdp.vmware.com"],
    [older, "logging.csp.vmware.com"],
  ]) {
    await client.patch(Namespace, { name }, { metadata: { annotations: { [`${prefix}/fluentd-configmap`]: "mine" } } });
    await putConfigMap(name, "mine", sink("mine"));
    await putConfigMap(name, "fluentd-config", sink("default"));
  }
  await putConfig(client, custom, sink("custom"));
  const node = await newNode(CHART_RIGHTS);
  await node.start([
    ...["--datasource=default", "--crd-migration-mode", "--templates-dir=/nonexistent/templates", "--interval=45"],
    ...["--fluentd-binary", "/nonexistent/fluentd -p /fluentd/plugins", `--namespaces=${[named, older, custom]}`],
  ]);
  expect([named, older, custom].flatMap((name) => marks(node, name))).toEqual(["mine", "mine", "custom"]);

  await putConfig(client, custom, sink('{{ secret "es" "password" }}'));
  await untilAnnotation(custom, expect.stringContaining("the Secret es may not be read"));
  await client.delete(FluentdConfig, { namespace: custom, name: "logs" });
  await untilAnnotation(custom, undefined);
  await untilMarks(node, custom);
  await putConfig(client, custom, sink("again"));
  const notices = [
    "--templates-dir",
    "--fluentd-binary",
    "K8S_NODE_NAME",
    "CRD has no status",
    "reading a Secret",
    "someone else installed",
  ];
  await eventually(() =>
    expect(notices.map((notice) => node.program.lines.filter((line) => line.includes(notice)).length)).toEqual(
      notices.map(() => 1),
    ),
  );
  expect((await node.writes()).filter((write) => !write.endsWith(" namespaces"))).toEqual([]);

  // With our own role, it can take the CRD over.
  await (await newNode()).start(["--datasource=crd", "--install-crds=adopt", `--namespaces=${custom}`]);
  await untilCondition(client, FluentdConfig, { namespace: custom, name: "logs" });
});
