import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { range } from "../../../test/support/objects.ts";
import { rendered } from "../../../test/support/render.ts";
import {
  ConfigMap,
  PersistentVolumeClaim,
  PodDisruptionBudget,
  Secret,
  Service,
  ServiceMonitor,
  StatefulSet,
} from "../../kube/kinds.ts";
import { manifest } from "../../kube/objects.ts";
import { CONTROL_PLANE_API } from "./api/common.ts";
import { claimName, roleLabels } from "./api/names.ts";

const object = (kind, name, spec = {}, namespace = "team") => ({
  apiVersion: CONTROL_PLANE_API,
  kind,
  metadata: { name, namespace },
  spec,
});
const plane = (spec = {}, name = "shop") => object("NestedControlPlane", name, spec);
const template = (namespace, spec) =>
  object("NestedControlPlaneTemplate", "standard", { template: { spec } }, namespace);
const component = (role, spec) => plane({ components: { [role]: spec } });
const podPatch = (spec) => ({ patches: [{ spec: { template: { spec } } }] });
const render = (objects, flags = {}) => rendered(objects, { controllers: "controlplane", ...flags });
const containerOf = (result, name) => result.one(StatefulSet, name).spec.template.spec.containers[0];
const images = (result) =>
  result
    .all(StatefulSet)
    .map(({ spec }) => spec.template.spec.containers[0].image.split("/").at(-1))
    .sort();

it("makes three components from a control plane with no spec", async () => {
  const result = await render([plane()]);
  expect([...result.errors, ...result.warnings]).toEqual([]);
  expect(images(result)).toEqual(["etcd:3.6.5-0", "kube-apiserver:v1.34.3", "kube-controller-manager:v1.34.3"]);
  expect(containerOf(result, "shop-apiserver").args).toContain("--etcd-servers=https://shop-etcd-client.team.svc:2379");
  expect(result.all(PodDisruptionBudget)).toEqual([]);
});

it("gives a CA's key to nothing but the controller manager, which signs with it", async () => {
  const result = await render([plane()]);
  const holders = result
    .all(StatefulSet)
    .flatMap(({ metadata, spec }) =>
      spec.template.spec.volumes[0].projected.sources
        .filter(
          ({ secret }) =>
            /^shop-(ca|etcd|proxy)$/.test(secret.name) && secret.items.some(({ key }) => key === "tls.key"),
        )
        .map(({ secret }) => [metadata.name, secret.name]),
    );
  expect(holders).toEqual([["shop-controller-manager", "shop-ca"]]);
});

it("names children after the Cluster, and takes its range of Service addresses", async () => {
  const spec = {
    controlPlaneRef: { kind: "NestedControlPlane", name: "shop" },
    clusterNetwork: { services: { cidrBlocks: ["10.32.0.0/16"] } },
  };
  const result = await render([
    plane(),
    { ...object("Cluster", "prod", spec), apiVersion: "cluster.x-k8s.io/v1beta1" },
  ]);
  expect(containerOf(result, "prod-apiserver").args).toContain("--service-cluster-ip-range=10.32.0.0/16");
  expect(result.one(Secret, "prod-kubeconfig")).toMatchObject({
    type: "cluster.x-k8s.io/secret",
    metadata: { labels: { "cluster.x-k8s.io/cluster-name": "prod" } },
  });
});

it("gives a named component the control plane's version unless it has its own", async () => {
  const result = await render([
    plane({ version: "v1.33.4", replicas: 2, apiserver: { name: "api" }, controllerManager: { name: "kcm" } }),
    object("NestedAPIServer", "api"),
    object("NestedControllerManager", "kcm", { version: "1.32.9" }),
  ]);
  expect(images(result)).toEqual(["etcd:3.6.5-0", "kube-apiserver:v1.33.4", "kube-controller-manager:v1.32.9"]);
  expect(result.one(StatefulSet, "shop-apiserver").spec).toMatchObject({
    replicas: 2,
    selector: { matchLabels: { "component-name": "api" } },
  });
  expect(result.one(PodDisruptionBudget).metadata.name).toBe("shop-apiserver");
});

it.each([
  ["stays on the version that runs when none is named", {}, "v1.33.4"],
  ["follows the operator's default on the stable channel", { channel: "stable" }, "v1.34.3"],
])("%s", async (_, spec, version) => {
  const running = { ...object("NestedAPIServer", "api", spec), status: { version: "1.33.4" } };
  const result = await render([plane({ apiserver: { name: "api" } }), running]);
  expect(containerOf(result, "shop-apiserver").image).toBe(`registry.k8s.io/kube-apiserver:${version}`);
});

it("holds the Kubernetes components back while etcd is upgraded", async () => {
  const running = (kind, name, version, spec = {}) => ({ ...object(kind, name, spec), status: { version } });
  const result = await render([
    plane({
      version: "1.34.3",
      etcd: { name: "store" },
      apiserver: { name: "api" },
      controllerManager: { name: "kcm" },
    }),
    running("NestedEtcd", "store", "3.5.24", { version: "3.6.5" }),
    running("NestedAPIServer", "api", "1.33.4"),
    running("NestedControllerManager", "kcm", "1.33.4"),
  ]);
  expect(images(result)).toEqual(["etcd:3.6.5-0"]);
});

it.each([
  [0, { replicas: 1, state: "new" }],
  [3, { replicas: 3, state: "existing" }],
])("with %i volumes left from before, starts etcd as %j", async (count, { replicas, state }) => {
  const tenant = { namespace: "team", clusterName: "shop" };
  const claims = range(count).map((i) =>
    manifest(PersistentVolumeClaim, {
      metadata: { name: claimName(tenant, i), namespace: "team", labels: roleLabels(tenant, "etcd") },
    }),
  );
  const result = await render([component("etcd", { replicas: 5 }), ...claims]);
  expect(result.one(StatefulSet, "shop-etcd").spec.replicas).toBe(replicas);
  expect(result.one(ConfigMap).data.state).toBe(state);
});

it.each(["backup-20301231", "data-shop-etcd-0-copy", "data-shop-etcd-7", "copy-2"])(
  "does not take the claim %s for a member's, though it has the labels of one",
  async (name) => {
    const labels = roleLabels({ namespace: "team", clusterName: "shop" }, "etcd");
    const result = await render([
      plane(),
      manifest(PersistentVolumeClaim, { metadata: { name, namespace: "team", labels } }),
    ]);
    expect(result.one(StatefulSet, "shop-etcd").spec.replicas).toBe(1);
  },
);

it.each([
  [{}, ["etcd:3.5.24-0", "kube-apiserver:v1.32.9", "kube-controller-manager:v1.32.9"], /^$/],
  [{ version: "1.34.3" }, [], /from 1.32.9 to 1.34.3, which skips/],
  [{ components: { etcd: { version: "3.4.16" } } }, [], /back from 3.5.24 to 3.4.16/],
])("knows the versions that ran when its components are made anew, with the spec %j", async (spec, wanted, error) => {
  const status = { clusterName: "shop", version: "v1.32.9", etcd: { version: "3.5.24" } };
  const result = await render([{ ...plane(spec), status }]);
  expect(images(result)).toEqual(wanted);
  expect(result.errors.join()).toMatch(error);
});

it("applies flags as plain text, with gates, resources and patches", async () => {
  const result = await render([
    component("apiserver", {
      extraArgs: { profiling: "true", "oidc-username-prefix": "$(POD_IP) x" },
      featureGates: { WatchList: true, APIServerIdentity: false },
      resources: { limits: { memory: "1Gi" } },
      patches: [
        { spec: { template: { spec: { containers: [{ name: "apiserver", image: "own/image" }] } } } },
        { kind: "Service", spec: { sessionAffinity: "ClientIP" } },
      ],
    }),
  ]);
  const container = containerOf(result, "shop-apiserver");
  expect(container).toMatchObject({
    image: "own/image",
    command: ["kube-apiserver"],
    resources: { limits: { memory: "1Gi" } },
  });
  expect(container.args.filter((arg) => /^--(feature|oidc|profiling)/.test(arg))).toEqual([
    "--feature-gates=APIServerIdentity=false,WatchList=true",
    "--oidc-username-prefix=$$(POD_IP) x",
    "--profiling=true",
  ]);
  expect(result.one(Service, "shop-apiserver").spec.sessionAffinity).toBe("ClientIP");
});

it("makes a monitor that selects the API server's Service and has a certificate of its own", async () => {
  const result = await render([plane({ metrics: { enabled: true, labels: { scrape: "yes" } } })]);
  const { metadata, spec } = result.one(ServiceMonitor);
  expect(metadata.labels.scrape).toBe("yes");
  expect(result.one(Service, "shop-apiserver").metadata.labels).toMatchObject(spec.selector.matchLabels);
  expect(spec.endpoints).toMatchObject([
    {
      port: "api",
      scheme: "https",
      tlsConfig: { keySecret: { name: result.one(Secret, "shop-metrics-client").metadata.name } },
    },
  ]);
});

describe("a template", () => {
  const shared = template("signalbox-system", {
    version: "1.32.9",
    components: { apiserver: { extraArgs: { v: "2", "goaway-chance": "0" } } },
  });
  const user = plane({ templateRef: { name: "standard" }, components: { apiserver: { extraArgs: { v: "4" } } } });

  it("in the operator's namespace fills in what the control plane leaves out", async () => {
    const { image, args } = containerOf(await render([user, shared]), "shop-apiserver");
    expect([image, args]).toEqual([
      expect.stringMatching(/v1.32.9$/),
      expect.arrayContaining(["--v=4", "--goaway-chance=0"]),
    ]);
  });

  it("in the control plane's own namespace comes first", async () => {
    const result = await render([user, shared, template("team", { version: "1.31.0" })]);
    expect(containerOf(result, "shop-apiserver").image).toMatch(/v1.31.0$/);
  });
});

it.each([
  [component("etcd", { replicas: 2 }), /spec.replicas is 2. Use 1, 3 or 5/],
  [
    component("etcd", { extraArgs: { "force-new-cluster": "true" } }),
    /extraArgs.force-new-cluster is managed by the operator/,
  ],
  [
    component("etcd", { version: "3.5.24", featureGates: { A: true } }),
    /featureGates is set, and etcd 3.5.24 has none/,
  ],
  [
    component("etcd", { patches: [{ spec: { replicas: 3 } }] }),
    /patches\[0\].spec.replicas is managed by the operator/,
  ],
  [component("apiserver", { extraArgs: { "--v": "2" } }), /is not the name of a flag/],
  [component("apiserver", { featureGates: { "A=true,B": true } }), /is not the name of a gate/],
  [component("apiserver", { service: { type: "NodePort" } }), /spec.service.host is missing/],
  [component("apiserver", { service: { host: "https://a.example" } }), /service.host must be a DNS name/],
  [component("apiserver", { channel: "beta" }), /channel must be stable/],
  [
    component("apiserver", podPatch({ nodeSelecter: {} })),
    /patches\[0\].spec.template.spec.nodeSelecter .*nodeSelector/,
  ],
  [component("apiserver", podPatch({ containers: [{ image: "x" }] })), /containers\[0\] has no "name"/],
  [component("controllerManager", { patches: [{ kind: "Service" }] }), /patches\[0\].kind .* Use StatefulSet\./],
  [
    plane({ version: "1.33.4", components: { controllerManager: { version: "1.34.3" } } }),
    /controllerManager.version is 1.34.3/,
  ],
  [plane({ version: "latest" }), /spec.version must be an exact version/],
  [plane({ certificates: { lifetime: "5m" } }), /lifetime must be 1h or longer/],
  [plane({ etcd: { name: "theirs", namespace: "other" } }), /spec.etcd.namespace is not the control plane's/],
  [
    plane({ templateRef: { name: "standard", namespace: "other" } }),
    /templateRef.namespace .* Use team or signalbox-system/,
  ],
  [plane({}, "a".repeat(34)), /metadata.name .* at most 33/],
])("refuses bad input %#", async (input, message) => {
  expect((await render([input])).errors.join("\n")).toMatch(message);
});

it("lets a patch reach the node only in a trusted namespace", async () => {
  const input = [component("etcd", podPatch({ volumes: [{ name: "root", hostPath: { path: "/" } }] }))];
  expect((await render(input, { tenantPolicy: "strict" })).errors.join()).toMatch(
    /spec.patches.*hostPath.* tenant policy/,
  );
  expect((await render(input, { tenantPolicy: "strict", trustedNamespaces: "team" })).errors).toEqual([]);
});

it("lets a patch claim other addresses for a Service only in a trusted namespace", async () => {
  for (const role of ["etcd", "apiserver"]) {
    const input = [component(role, { patches: [{ kind: "Service", spec: { externalIPs: ["192.0.2.1"] } }] })];
    expect((await render(input, { tenantPolicy: "strict" })).errors.join()).toMatch(/externalIPs.* tenant policy/);
    expect((await render(input, { tenantPolicy: "strict", trustedNamespaces: "team" })).errors).toEqual([]);
  }
});

it.each(readdirSync("examples/controlplane"))("renders the example %s", async (file) => {
  const result = await render(readFileSync(`examples/controlplane/${file}`, "utf8"));
  expect([...result.errors, ...result.warnings]).toEqual([]);
  expect(result.all(StatefulSet)).toHaveLength(3);
});
