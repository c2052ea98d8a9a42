import { expect, test } from "vitest";
import { featuresFor } from "../src/cli/feature-flags.ts";
import { parseYamlDocuments } from "../src/kube/yaml.ts";
import { rbacFor } from "../src/runtime/rights.ts";
import { execute } from "../src/sandbox/execute.ts";
import { program } from "./support/programs.ts";

async function template(values) {
  const settings = Object.entries(values).map(([key, value]) => `--set-json=${key}=${JSON.stringify(value)}`);
  return execute([await program("helm"), "template", "box", "deploy/chart", "--namespace=ops", ...settings]);
}

async function chart(values = {}) {
  const objects = parseYamlDocuments(await template(values)).flatMap(({ value }) => value ?? []);
  const all = (kind) => objects.filter((object) => object.kind === kind);
  return { all, one: (kind, name) => all(kind).find(({ metadata }) => metadata.name === name) };
}

const argsOf = (workload) => workload.spec.template.spec.containers.at(-1).args;

function grants(rules) {
  const each = ({ apiGroups = [""], resources, nonResourceURLs, verbs, resourceNames = [""] }) =>
    apiGroups.flatMap((group) =>
      (resources ?? nonResourceURLs).flatMap((resource) =>
        verbs.flatMap((verb) => resourceNames.map((name) => `${verb} ${group}/${resource} ${name}`)),
      ),
    );
  return [...new Set(rules.flatMap(each))].sort();
}

test.each([
  [{}, {}, {}],
  [{ automaticRbac: true }, { automaticRbac: "true" }, {}],
  [{ "crds.install": false, watchNamespaceSelector: "a=b" }, {}, { installCrds: false, namespaceSelector: true }],
])("with %j the operator has exactly the rights that its features declare", async (values, flags, options) => {
  const { one } = await chart(values);
  const { watched, cluster, own } = rbacFor(
    await featuresFor({ controllers: "*,-controlplane,-fluentd", ...flags }),
    options,
  );
  expect(grants(one("ClusterRole", "box").rules)).toEqual(grants([...watched, ...cluster]));
  expect(grants(one("Role", "box-own").rules)).toEqual(grants(own));
});

test("with watchNamespaces it can read Secrets only there", async () => {
  const { all } = await chart({ watchNamespaces: ["a", "b"] });
  const readers = [...all("ClusterRole"), ...all("Role")].filter(({ rules }) =>
    grants(rules).includes("list /secrets "),
  );
  expect(readers.map(({ metadata }) => metadata.namespace).sort()).toEqual(["a", "b", "ops"]);
});

test("features and shards multiply the Deployments, and a feature's shards share its webhook Service", async () => {
  const { all, one } = await chart({
    deploymentPerFeature: true,
    features: { allocator: { enabled: false }, routing: { enabled: false }, grafana: { replicas: 3 } },
    shards: [
      { name: "a", labelSelector: "shard=a" },
      { name: "rest", labelSelector: "shard notin (a)" },
    ],
  });
  const replicas = Object.fromEntries(all("Deployment").map(({ metadata, spec }) => [metadata.name, spec.replicas]));
  expect(replicas).toEqual({
    "box-collector-a": 1,
    "box-collector-rest": 1,
    "box-grafana-a": 3,
    "box-grafana-rest": 3,
  });
  const rest = one("Deployment", "box-collector-rest");
  expect(argsOf(rest)).toEqual(
    expect.arrayContaining(["--controllers=collector", "--watch-label-selector=shard notin (a)"]),
  );
  expect(rest.spec.template.metadata.labels).toMatchObject(one("Service", "box-collector-webhook").spec.selector);
  expect(all("PodDisruptionBudget")).toHaveLength(2);
});

test("CRDs in the chart are kept, and convert through the release's Service", async () => {
  const { metadata, spec } = (await chart({ "crds.inChart": true })).one(
    "CustomResourceDefinition",
    "opentelemetrycollectors.opentelemetry.io",
  );
  expect(metadata.annotations["helm.sh/resource-policy"]).toBe("keep");
  expect(spec.conversion.webhook.clientConfig.service).toMatchObject({ namespace: "ops", name: "box-webhook" });
});

test("Fluentd reads FluentdConfigs unless told otherwise, with rights to match", async () => {
  const reloader = async (fluentd) => {
    const { one } = await chart({ fluentd: { enabled: true, ...fluentd } });
    const granted = grants(one("ClusterRole", "box-fluentd").rules);
    const lists = ["configmaps", "fluentdconfigs", "secrets"].filter((kind) =>
      granted.some((grant) => grant.endsWith(`/${kind} `)),
    );
    return [argsOf(one("DaemonSet", "box-fluentd")).filter((arg) => /datasource|migration/.test(arg)), lists];
  };
  expect(await reloader({})).toEqual([["--datasource=crd"], ["fluentdconfigs"]]);
  expect(await reloader({ datasource: "default", crdMigrationMode: true, readSecrets: true })).toEqual([
    ["--crd-migration-mode=true", "--datasource=default"],
    ["configmaps", "fluentdconfigs", "secrets"],
  ]);
});

test("the PodMonitor gives the job name that the alerts expect, in a release of any name", async () => {
  const { one } = await chart({ "podMonitor.enabled": true });
  expect(one("Deployment", "box").spec.template.metadata.labels[one("PodMonitor", "box").spec.jobLabel]).toBe(
    "signalbox",
  );
});

test("it renders the same every time", async () => {
  const values = {
    "crds.inChart": true,
    "fluentd.enabled": true,
    "podMonitor.enabled": true,
    deploymentPerFeature: true,
  };
  expect(await template(values)).toBe(await template(values));
});

test.each([
  [{ replica: 2 }, "replica"],
  [{ tenantPolicy: "lax" }, "tenantPolicy"],
  [{ "features.grafna.enabled": true }, "grafna"],
  [{ fluentd: { enabled: true, datasource: "multimap" } }, "needs fluentd.labelSelector"],
])("it refuses %j", async (values, complaint) => {
  await expect(template(values)).rejects.toThrow(complaint);
});
