import { expect, test } from "vitest";
import { collector, configOf, renderOtel } from "../../../../test/support/collector/fixtures.ts";
import { featuresFor } from "../../../cli/feature-flags.ts";
import { NO_CLUSTER, Snapshot } from "../../../runtime/render/snapshot.ts";
import { requestOf } from "./choice.ts";
import { INJECT } from "./keys.ts";

const sidecar = (spec = {}, metadata = {}) => collector({ mode: "sidecar", ...spec }, metadata);
const namespace = (name, annotations) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name, annotations } });
const pod = (request, container = {}) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name: "web", namespace: "default", annotations: request ? { [INJECT]: request } : undefined },
  spec: { containers: [{ name: "web", ...container }] },
});

async function setUp(objects, flags = {}) {
  const [feature] = await featuresFor({ controllers: "collector", ...flags });
  return { feature, view: new Snapshot(objects, NO_CLUSTER, 0).view(() => {}) };
}

async function admit(object, objects, { minor = "34", flags } = {}) {
  const { feature, view } = await setUp(objects, flags);
  const effects = { client: { json: async () => ({ minor }) }, read: async (reader) => reader(view) };
  return feature.webhooks[0].review({ object, namespace: "default", operation: "CREATE", userInfo: {} }, effects);
}

test.each([
  [undefined, "a", "a"],
  ["a", undefined, "a"],
  ["a", "b", "a"],
  ["false", "b", "false"],
  ["TRUE", "b", "b"],
  ["true", "False", "true"],
])("a Pod's %s and a namespace's %s mean %s", (ofPod, ofNamespace, expected) => {
  expect(requestOf(ofPod, ofNamespace)).toBe(expected);
});

test("the sidecar is the last init container, or before Kubernetes 1.29 the last container", async () => {
  const objects = [
    sidecar({ configmaps: [{ name: "more", mountpath: "/x" }] }),
    namespace("default", { [INJECT]: "true" }),
  ];
  const { object } = await admit(pod(), objects);
  const [container] = object.spec.initContainers;
  expect(container).toMatchObject({
    name: "otc-container",
    restartPolicy: "Always",
    args: ["--config=env:OTEL_CONFIG"],
  });
  expect(container.volumeMounts).toEqual([{ name: "configmap-more", mountPath: "/var/conf/x/configmap-more" }]);
  expect(container.env.at(-1).value).toMatch(/^k8s\.namespace\.name=default,k8s\.node\.name=\$\(/);
  expect(object.metadata.labels).toEqual({ "sidecar.opentelemetry.io/injected": "default.app" });
  const old = await admit(pod(), objects, { minor: "28+" });
  expect(old.object.spec.containers.map(({ name }) => name)).toEqual(["web", "otc-container"]);
});

test("a Pod that has the sidecar is left alone, unless it declines it", async () => {
  const { object } = await admit(pod("app"), [sidecar()]);
  expect(await admit(object, [sidecar()])).toEqual({});
  const declined = await admit({ ...object, metadata: pod("false").metadata }, [sidecar()]);
  expect(declined.object.spec.initContainers).toEqual([]);
});

test.each([
  ["true", [], "has no collector in mode sidecar"],
  ["true", [sidecar(), sidecar({}, { name: "other" })], '"true" could mean any of app, other'],
  ["app", [collector()], "there is no collector default/app in mode sidecar"],
])("a request of %s that cannot be met admits the Pod, with the reason", async (request, objects, reason) => {
  expect(await admit(pod(request), objects)).toEqual({ warnings: [expect.stringContaining(reason)] });
});

test("under the strict policy only a trusted namespace lends its sidecar", async () => {
  const lend = (trustedNamespaces) =>
    admit(pod("platform/app"), [sidecar({}, { namespace: "platform" })], {
      flags: { tenantPolicy: "strict", trustedNamespaces },
    });
  expect((await lend("platform")).object).toBeDefined();
  expect(await lend("default")).toEqual({ warnings: [expect.stringContaining("tenant policy")] });
});

test("Pods without the sidecar, or with an earlier one, are named", async () => {
  const { object } = await admit(pod("app"), [sidecar()]);
  const warnings = async (...objects) => (await renderOtel([namespace("default"), ...objects])).warnings;
  expect(await warnings(sidecar(), object)).toEqual([]);
  expect(await warnings(sidecar(), pod("app"))).toEqual([expect.stringContaining("run without it: default/web")]);
  expect(await warnings(sidecar({ image: "other:1" }), object)).toEqual([
    expect.stringContaining("got their sidecar: default/web"),
  ]);
});

test("a Pod is explained by its sidecar and by its OTLP endpoint, through connectors", async () => {
  const pipelines = {
    logs: { receivers: ["otlp"], exporters: ["forward"] },
    "logs/2": { receivers: ["forward"], exporters: ["debug"] },
  };
  const gateway = collector(
    { config: { ...configOf(), connectors: { forward: {} }, service: { pipelines } } },
    { name: "gw", namespace: "ops" },
  );
  const { feature, view } = await setUp([sidecar(), gateway]);
  const explain = (given) => feature.explainPod(given, view).map(({ signal, flows }) => `${signal} ${flows}`);
  const env = [{ name: "OTEL_EXPORTER_OTLP_ENDPOINT", value: "http://gw-collector.ops.svc:4317" }];
  expect(explain(pod(undefined, { env }))).toEqual(["traces false", "metrics false", "logs true"]);
  expect(explain((await admit(pod("app"), [sidecar()])).object)).toEqual([
    "traces true",
    "metrics false",
    "logs false",
  ]);
  expect(explain(pod("app"))).toEqual(["all false"]);
  expect(explain(pod())).toEqual([]);
});
