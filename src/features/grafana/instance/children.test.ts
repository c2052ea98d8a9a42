import { expect, test } from "vitest";
import { SETTINGS } from "../../../../test/support/grafana/settings.ts";
import { rendered } from "../../../../test/support/render.ts";
import { ConfigMap, Deployment, HTTPRoute, Ingress, PersistentVolumeClaim, Route } from "../../../kube/kinds.ts";
import { parseResource } from "../../../runtime/api/parse.ts";
import { NO_CLUSTER, Snapshot } from "../../../runtime/render/snapshot.ts";
import { Grafana } from "../api/grafana.ts";
import { managed } from "./children.ts";

const apiVersion = "grafana.integreatly.org/v1beta1";
const grafana = (spec, labels = { team: "shop" }) => ({
  apiVersion,
  kind: "Grafana",
  metadata: { name: "g", namespace: "shop", labels },
  spec,
});
const withPod = (spec) => ({ deployment: { spec: { template: { spec } } } });
const asking = (name, plugins, spec = {}, namespace = "shop") => ({
  apiVersion,
  kind: "GrafanaDatasource",
  metadata: { name, namespace },
  spec: { instanceSelector: { matchLabels: { team: "shop" } }, datasource: {}, plugins, ...spec },
});
const render = (objects, flags = {}) => rendered(objects, { controllers: "grafana", ...flags });
const containerOf = (deployment) => deployment.spec.template.spec.containers[0];
const pluginsOf = (deployment) => containerOf(deployment).env.find(({ name }) => name === "GF_INSTALL_PLUGINS").value;

/** Plans over children that exist already. */
function planOver(object, existing, context = []) {
  const base = new Snapshot([...existing, ...context], NO_CLUSTER, 0).view(() => {});
  const view = { ...base, child: (kind, name) => base.get(kind, { namespace: "shop", name }) };
  const plan = managed(parseResource(Grafana, object).value, view, SETTINGS);
  const children = plan.children.map((child) => child.object ?? child);
  return { ...plan, children, deployment: children.at(-1) };
}

test("grafana.ini is sorted, has its paths forced, and turns gzip off from version 13", async () => {
  const config = {
    global: { app_mode: "production" },
    paths: { data: "/elsewhere" },
    smtp: {},
    auth: { b: "2", a: "" },
  };
  const ini = async (version) =>
    (await render([grafana({ version, config })])).one(ConfigMap, "g-ini").data["grafana.ini"];
  expect(await ini("13.1.3")).toMatch(
    /^app_mode = production\n\n\[auth\]\na = \nb = 2\n\n\[dashboards\].*data = \/var\/lib\/grafana\n.*enable_gzip = false/s,
  );
  for (const version of ["12.9.0", "13.0.0-ubuntu", "latest"])
    expect(await ini(version)).not.toMatch(/enable_gzip|smtp/);
});

test("an override replaces the data volume in its place, and an empty list changes nothing", async () => {
  const volume = { name: "grafana-data", persistentVolumeClaim: { claimName: "g-pvc" } };
  const spec = {
    ...withPod({ volumes: [volume], containers: [{ name: "grafana", args: [] }] }),
    persistentVolumeClaim: { spec: { resources: { requests: { storage: "2048Mi" } } } },
  };
  const result = await render([grafana(spec)]);
  expect(result.one(Deployment).spec.template.spec.volumes[2]).toEqual(volume);
  expect(containerOf(result.one(Deployment)).args).toEqual(["-config=/etc/grafana/grafana.ini"]);
  expect(result.one(PersistentVolumeClaim).spec.resources.requests.storage).toBe("2Gi");
});

test("an override that cannot be merged names its field", async () => {
  const { errors } = await render([grafana(withPod({ containers: [{ image: "x" }] }))]);
  expect(errors.join()).toContain('spec.deployment.spec.template.spec.containers[0] has no "name"');
});

test("only one way in is made, and the others are reported", async () => {
  const result = await render([grafana({ route: { spec: {} }, httpRoute: {}, ingress: {} })]);
  expect([Route, HTTPRoute, Ingress].map((kind) => result.all(kind).length)).toEqual([1, 0, 0]);
  expect(result.warnings.join()).toMatch(/spec.httpRoute has no effect.*spec.ingress has no effect/);
});

test.for([
  [{}, "http://g-service.shop.svc:3000"],
  [{ config: { server: { protocol: "https", http_port: "8443" } } }, "https://g-service.shop.svc:8443"],
  [
    {
      client: { preferIngress: true },
      ingress: { spec: { rules: [{ host: "g.example" }], tls: [{ hosts: ["g.example"] }] } },
    },
    "https://g.example",
  ],
  [{ client: { preferIngress: true }, ingress: {} }, undefined],
])("%j is called at %s", ([spec, url]) => {
  expect(planOver(grafana(spec), []).adminUrl).toBe(url);
});

test("plugins are the newest that matching content asks for", async () => {
  const result = await render([
    grafana({}),
    asking("a", [
      { name: "clock", version: "1.10.0" },
      { name: "pie", version: "9.0.0" },
    ]),
    asking(
      "b",
      [
        { name: "clock", version: "1.9.0" },
        { name: "pie", version: "latest" },
      ],
      { instanceSelector: {} },
    ),
    asking("other-team", [{ name: "map", version: "1.0.0" }], { instanceSelector: { matchLabels: { team: "bank" } } }),
    asking("other-namespace", [{ name: "map", version: "1.0.0" }], {}, "bank"),
  ]);
  expect(pluginsOf(result.one(Deployment))).toBe("clock 1.10.0,pie");
  expect(Object.keys(result.one(ConfigMap, "g-plugins").binaryData).sort()).toEqual([
    "datasource_shop_a",
    "datasource_shop_b",
  ]);
});

test("a user's own plugin variables are not overruled", async () => {
  const env = [
    { name: "GF_PLUGINS_PREINSTALL", value: "pie" },
    { name: "GF_INSTALL_PLUGINS", value: "mine" },
  ];
  const result = await render([
    grafana(withPod({ containers: [{ name: "grafana", env }] })),
    asking("a", [{ name: "clock", version: "latest" }]),
  ]);
  expect(containerOf(result.one(Deployment)).env).toEqual(expect.arrayContaining(env));
});

test("plugins found at a takeover stay until content asks for others", () => {
  const binaryData = { "gone-dashboard": btoa('[{"name":"old","version":"1.0.0"}]') };
  const found = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "g-plugins", namespace: "shop" }, binaryData };
  const content = [asking("a", [{ name: "clock", version: "latest" }])];
  const first = planOver(grafana({}), [found], content);
  expect([pluginsOf(first.deployment), first.warnings.length]).toEqual(["old 1.0.0", 1]);
  expect(planOver(grafana({}), first.children, content).deployment).toEqual(first.deployment);
  const later = planOver(grafana({}), first.children, [asking("a", [{ name: "pie", version: "latest" }])]);
  expect([pluginsOf(later.deployment), later.warnings]).toEqual(["pie", []]);
});

test("the checksum follows the user's Secrets, but not the versions of our own", () => {
  const object = grafana(
    withPod({
      containers: [
        { name: "grafana", envFrom: ["db", "g-admin-credentials"].map((name) => ({ secretRef: { name } })) },
      ],
    }),
  );
  const secret = (name, resourceVersion) => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name, namespace: "shop", resourceVersion },
  });
  const checksum = ({ spec }) => spec.template.metadata.annotations["checksum/secrets"];
  const running = planOver(object, []).deployment;
  running.metadata.annotations = undefined;
  running.spec.template.metadata.annotations["checksum/secrets"] = "as-found";
  const adopted = planOver(object, [running, secret("db", "1"), secret("g-admin-credentials", "2")]).deployment;
  expect(checksum(adopted)).toBe("as-found");
  expect(checksum(planOver(object, [adopted, secret("db", "1"), secret("g-admin-credentials", "3")]).deployment)).toBe(
    "as-found",
  );
  expect(checksum(planOver(object, [adopted, secret("db", "4")]).deployment)).toMatch(/^[0-9a-f]{64}$/);
});

test.for([
  [{ client: { useKubeAuth: true } }, "spec.client.useKubeAuth"],
  [
    { external: { url: "https://g.example", tls: { certSecretRef: { name: "ca", namespace: "bank" } } } },
    "spec.external.tls.certSecretRef.namespace",
  ],
  [withPod({ volumes: [{ name: "root", hostPath: { path: "/" } }] }), "volumes[0].hostPath"],
])("under the strict policy %j needs a trusted namespace", async ([spec, field]) => {
  expect((await render([grafana(spec)], { tenantPolicy: "strict" })).errors.join()).toContain(field);
  expect((await render([grafana(spec)], { tenantPolicy: "strict", trustedNamespaces: "shop" })).errors).toEqual([]);
});
