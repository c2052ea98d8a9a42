// status, diff, explain and uninstall look at a whole cluster, so they get one of their own. It has no node: Pods stay pending.
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { OpenTelemetryCollector } from "../../src/features/collector/api/resource.ts";
import { NestedClusterTemplate } from "../../src/features/controlplane/api/nested-cluster.ts";
import { GrafanaFolder } from "../../src/features/grafana/api/dashboards.ts";
import { Grafana } from "../../src/features/grafana/api/grafana.ts";
import { TelemetryRoute } from "../../src/features/routing/api/route.ts";
import {
  Deployment,
  Lease,
  MutatingWebhookConfiguration,
  Namespace,
  Pod,
  Secret,
  ValidatingWebhookConfiguration,
} from "../../src/kube/kinds.ts";
import { manifest } from "../../src/kube/objects.ts";
import { formatYaml } from "../../src/kube/yaml.ts";
import { CustomResourceDefinition } from "../../src/runtime/crds/definition.ts";
import { startCluster } from "../../src/sandbox/cluster.ts";
import { execute } from "../../src/sandbox/execute.ts";
import { grant } from "../support/identity.ts";
import { applyAsUser, freshNamespace, mustGet, untilCondition, untilGone, untilObject } from "../support/objects.ts";
import { installCrdsOf, startOperator } from "../support/operator.ts";
import { Program, SIGNALBOX, signalbox } from "../support/program.ts";
import { program } from "../support/programs.ts";
import { eventually } from "../support/wait.ts";

const cluster = await startCluster({ environment: process.env, node: "off" });
const { client } = cluster;
const operator = await startOperator(cluster, {
  flags: { controllers: "collector,allocator,routing,grafana" },
  webhooks: true,
});
afterAll(async () => {
  await operator.program.stop();
  await cluster.stop();
});

const namespace = await freshNamespace(client);
const at = (name) => ({ namespace, name });
const run = (...args) =>
  signalbox(...args, `--kubeconfig=${cluster.kubeconfig}`, `--operator-namespace=${operator.namespace}`);
const config = (exporter = "debug", verbosity = "basic") => ({
  receivers: { otlp: { protocols: { http: {} } } },
  exporters: { debug: { verbosity } },
  service: { pipelines: { traces: { receivers: ["otlp"], exporters: [exporter] } } },
});
const putCollector = (name, spec) => applyAsUser(client, OpenTelemetryCollector, { metadata: at(name), spec });

async function diffOf(object, ...args) {
  const file = join(cluster.directory, "edit.json");
  await writeFile(file, JSON.stringify(object));
  return run("diff", "-f", file, ...args);
}

await putCollector("main", { config: config() });
const [collectorPod] = await eventually(async () => {
  const pods = await client.list(Pod, { namespace });
  expect(pods).toHaveLength(1);
  return pods;
});

test("diff finds nothing in a converged cluster, and previews an edit without making it", async () => {
  await untilCondition(client, OpenTelemetryCollector, at("main"), { reason: "PodsNotReady" });
  expect(await run("diff")).toMatchObject({ code: 0, stdout: expect.stringContaining("0 objects would change") });
  const before = await mustGet(client, Deployment, at("main-collector"));
  const { code, stdout } = await diffOf(
    manifest(OpenTelemetryCollector, { metadata: at("main"), spec: { config: config("debug", "detailed") } }),
  );
  expect(code).toBe(1);
  expect(stdout).toMatch(/create ConfigMap .*\/main-collector-\w{8}/);
  expect(stdout).toContain(`This restarts 1 Pod: ${collectorPod.metadata.name}`);
  expect((await mustGet(client, Deployment, at("main-collector"))).spec).toEqual(before.spec);
});

test("diff -f counts the edited resource itself, and asks the API server whether it would take the edit", async () => {
  const folder = (title) => manifest(GrafanaFolder, { metadata: at("edited"), spec: { instanceSelector: {}, title } });
  const about = async (edit) => {
    const { code, stdout } = await diffOf(edit, "-o", "json");
    return [code, JSON.parse(stdout).changes];
  };
  const object = `GrafanaFolder ${namespace}/edited`;
  expect(await about(folder("one"))).toEqual([1, [{ action: "create", object }]]);
  await applyAsUser(client, GrafanaFolder, { ...folder("one"), metadata: { ...at("edited"), labels: { by: "hand" } } });
  expect(await about(folder("one"))).toEqual([0, []]);
  expect(await about(folder("two"))).toEqual([1, [{ action: "update", object, fields: [{ field: "spec.title" }] }]]);
  expect(await about({ ...folder("one"), spec: { instanceSelector: { matchLabels: { a: "b" } } } })).toEqual([
    2,
    [{ action: "refused", object, why: expect.stringContaining("instanceSelector") }],
  ]);
  expect((await mustGet(client, GrafanaFolder, at("edited"))).spec.title).toBe("one");
});

test("diff exits with 2 for an edit that would be refused, and masks a Secret's values", async () => {
  const refused = await diffOf(
    manifest(OpenTelemetryCollector, { metadata: at("main"), spec: { config: config("missing") } }),
  );
  expect(refused).toMatchObject({
    code: 2,
    stdout: expect.stringContaining("spec.config.service.pipelines.traces.exporters"),
  });

  const grafana = (password) => ({ metadata: at("g"), spec: { config: { security: { admin_password: password } } } });
  await applyAsUser(client, Grafana, grafana("old-secret"));
  await untilObject(client, Deployment, at("g-deployment"));
  const { stdout } = await diffOf(manifest(Grafana, grafana("new-secret")), "-o", "json");
  const { changes } = JSON.parse(stdout);
  expect(changes.find(({ object }) => object.startsWith("Secret")).fields).toEqual([
    { field: "data.GF_SECURITY_ADMIN_PASSWORD", before: "***", after: "***" },
  ]);
});

test("diff sees that a takeover would drop what only the old operator set", async () => {
  const { metadata } = await putCollector("old", { config: config(), managementState: "unmanaged" });
  const edit = manifest(OpenTelemetryCollector, { metadata: at("old"), spec: { config: config() } });
  await writeFile(join(cluster.directory, "old.json"), JSON.stringify(edit));
  const { items } = JSON.parse(
    (await signalbox("render", "-f", join(cluster.directory, "old.json"), "-o", "json")).stdout,
  );
  const theirs = items.find(({ kind }) => kind === "Deployment");
  theirs.metadata.ownerReferences[0].uid = metadata.uid;
  await client.create(Deployment, theirs, { fieldManager: "manager" });
  const workloadChange = async () =>
    JSON.parse((await diffOf(edit, "-o", "json")).stdout).changes.find(({ object }) => object.startsWith("Deployment"));
  expect(await workloadChange()).toBeUndefined();

  const annotate = (annotations, fieldManager) =>
    client.patch(Deployment, theirs.metadata, { spec: { template: { metadata: { annotations } } } }, { fieldManager });
  await annotate({ lingering: "x" }, "manager");
  await annotate({ "kubectl.kubernetes.io/restartedAt": "then" }, "kubectl-rollout");
  expect((await workloadChange()).fields).toEqual([
    { field: "spec.template.metadata.annotations.lingering", before: "x" },
  ]);
});

test("diff names the CRDs that would go with a Helm release, and the old operator's webhooks", async () => {
  const webhook = {
    name: "old.example.com",
    clientConfig: { service: { namespace: "old", name: "hooks" } },
    rules: [
      { apiGroups: ["opentelemetry.io"], apiVersions: ["*"], resources: ["instrumentations"], operations: ["CREATE"] },
    ],
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
  };
  const crd = (group, kind, annotations) => {
    const plural = `${kind.toLowerCase()}s`;
    const versions = [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }];
    const spec = { group, scope: "Namespaced", names: { kind, plural }, versions };
    return manifest(CustomResourceDefinition, { metadata: { name: `${plural}.${group}`, annotations }, spec });
  };
  const install = async (release, ...crds) => {
    const chart = join(cluster.directory, release);
    await mkdir(join(chart, "templates"), { recursive: true });
    await writeFile(join(chart, "Chart.yaml"), JSON.stringify({ apiVersion: "v2", name: release, version: "1.0.0" }));
    await writeFile(join(chart, "templates", "crds.yaml"), crds.map((one) => formatYaml(one)).join("---\n"));
    const flags = ["--namespace=default", `--kubeconfig=${cluster.kubeconfig}`];
    await execute([await program("helm"), "install", release, chart, ...flags]);
  };
  const keep = { "helm.sh/resource-policy": "keep" };
  const instrumentations = crd("opentelemetry.io", "Instrumentation");
  await install("old-release", instrumentations, crd("example.com", "Companion"), crd("example.com", "Kept", keep));
  await install("unrelated", crd("example.com", "Stranger"));
  // Helm takes no notice of this.
  await client.patch(CustomResourceDefinition, instrumentations.metadata, { metadata: { annotations: keep } });
  const kind = {
    apiVersion: "opentelemetry.io/v1",
    kind: "Instrumentation",
    plural: "instrumentations",
    namespaced: true,
  };
  await eventually(() => applyAsUser(client, kind, { metadata: at("java") }));
  // Another provider's, in a group that Cluster API's providers share.
  const rules = [
    { ...webhook.rules[0], apiGroups: ["controlplane.cluster.x-k8s.io"], resources: ["kubeadmcontrolplanes"] },
  ];
  const kubeadm = { ...webhook, rules, clientConfig: { service: { namespace: "capi", name: "kubeadm" } } };
  await applyAsUser(client, ValidatingWebhookConfiguration, {
    metadata: { name: "old" },
    webhooks: [webhook, { ...kubeadm, name: "kubeadm.example.com" }],
  });
  const hazards = async () => JSON.parse((await run("diff", "-o", "json", "-n", "default")).stdout).hazards;
  expect(await hazards()).toEqual([
    expect.stringMatching(/old-release would delete the CRD companions.*with it 0 resources\./),
    expect.stringMatching(/old-release would delete the CRD instrumentations.*with it 1 resource\./),
    expect.stringMatching(/instrumentations.opentelemetry.io has 1 resource, which Signalbox would not reconcile/),
    expect.stringMatching(/old.example.com .* still names Service old\/hooks, and refuses every request/),
  ]);
  await client.delete(Secret, { namespace: "default", name: "sh.helm.release.v1.old-release.v1" });
  expect((await hazards()).join()).not.toContain("Helm");
});

test("status puts problems first, each with its remedy, and --watch shows the next change", async () => {
  await putCollector("zz-broken", { config: config("missing") });
  await untilCondition(client, OpenTelemetryCollector, at("zz-broken"), { type: "Stalled" });
  const [heading, first] = (await run("status")).stdout.split("\n");
  expect(heading).toMatch(/^STATE +KIND +NAMESPACE +NAME/);
  expect(first).toMatch(/^Stalled +OpenTelemetryCollector +\S+ +zz-broken +spec.config.*missing/);
  expect(JSON.parse((await run("status", "-o", "json", "-n", "default")).stdout)).toEqual([]);

  const watcher = new Program([...SIGNALBOX, "status", "--watch", `--kubeconfig=${cluster.kubeconfig}`]);
  await eventually(() => expect(watcher.output).toContain("zz-broken"));
  await putCollector("arrived", { config: config("missing") });
  await eventually(() => expect(watcher.output).toMatch(/Stalled.* arrived /));
  expect(watcher.output).toMatch(/^Unmanaged .* old .*signalbox.dev\/manage=true/m);

  // A kind whose CRD arrives later. Nothing reconciles a template, so none is pending.
  await installCrdsOf(cluster, [{ resources: [NestedClusterTemplate] }]);
  await applyAsUser(client, NestedClusterTemplate, { metadata: at("late"), spec: { template: { spec: {} } } });
  await eventually(() => expect(watcher.output).toMatch(/^Ready +NestedClusterTemplate .* late$/m));
  expect(await watcher.stop()).toBe(0);
});

test("explain follows a Pod's telemetry through a collector and a route, and says why the rest goes nowhere", async () => {
  const env = [{ name: "OTEL_EXPORTER_OTLP_ENDPOINT", value: "http://main-collector:4318" }];
  await applyAsUser(client, Pod, { metadata: at("app"), spec: { containers: [{ name: "app", image: "app", env }] } });
  await applyAsUser(client, TelemetryRoute, {
    metadata: at("r"),
    spec: { signals: ["logs"], outputs: [{ name: "o", otlp: { endpoint: "https://backend.example:4317" } }] },
  });
  const { traces, metrics, logs } = JSON.parse((await run("explain", "pod/app", "-n", namespace, "-o", "json")).stdout);
  expect(traces[0]).toMatchObject({ flows: true, through: `OpenTelemetryCollector ${namespace}/main` });
  expect(metrics).toContainEqual(
    expect.objectContaining({ flows: false, text: expect.stringContaining("no metrics pipeline") }),
  );
  expect(logs).toContainEqual(expect.objectContaining({ through: `TelemetryRoute ${namespace}/r` }));
  expect(await run("explain", "pod/none")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("There is no Pod none"),
  });
  expect((await run("explain", "service/app")).code).toBe(2);
});

test("a team that may read only its namespace gets what can be told from there, and hears what is missing", async () => {
  const { user, kubeconfig } = await cluster.createIdentity("team");
  await grant(cluster, user, [{ apiGroups: ["*"], resources: ["*"], verbs: ["get", "list", "watch"] }], namespace);
  const asTeam = (...args) => signalbox(...args, `--kubeconfig=${kubeconfig}`, "-n", namespace);
  expect(await asTeam("explain", "pod/app")).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/yes +OpenTelemetryCollector \S+\/main.*Part of the answer is missing/s),
  });
  expect(await asTeam("status")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("zz-broken"),
    stderr: expect.stringMatching(/may not list them: .*TelemetryGateway/),
  });
  expect(await asTeam("diff")).toMatchObject({ code: 2, stderr: expect.stringContaining("-n and --controllers") });
});

test("uninstall waits for the operator to stop, elected or not, removes only what would be in the way, and lets a namespace go", async () => {
  await applyAsUser(client, GrafanaFolder, { metadata: at("f"), spec: { instanceSelector: {} } });
  await client.patch(GrafanaFolder, at("f"), { metadata: { finalizers: ["operator.grafana.com/finalizer"] } });
  expect(await run("uninstall")).toMatchObject({ code: 1, stderr: expect.stringContaining("still running") });
  expect(await signalbox("uninstall", `--kubeconfig=${cluster.kubeconfig}`)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(` in ${operator.namespace})`),
  });
  await operator.program.stop();
  await operator.start(["--leader-elect"]);
  await eventually(() => expect(operator.program.output).toContain("leading"));
  expect(await run("uninstall")).toMatchObject({ code: 1, stderr: expect.stringContaining("still running") });
  await operator.program.stop();

  expect((await run("uninstall", "--dry-run")).stdout).toContain(
    `would remove the finalizer from GrafanaFolder ${namespace}/f`,
  );
  expect((await mustGet(client, GrafanaFolder, at("f"))).metadata.finalizers).toHaveLength(1);
  expect((await run("uninstall")).code).toBe(0);
  expect((await run("uninstall")).stdout).toBe("There is nothing to remove.\n");
  expect([
    await client.list(MutatingWebhookConfiguration),
    await client.list(Lease, { namespace: operator.namespace }),
  ]).toEqual([[], []]);
  await mustGet(client, ValidatingWebhookConfiguration, { name: "old" });
  await mustGet(client, Deployment, at("main-collector"));

  await client.delete(Namespace, { name: namespace });
  await untilGone(client, Namespace, { name: namespace });
});
