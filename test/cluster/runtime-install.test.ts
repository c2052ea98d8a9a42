// These tests replace CRDs and restart the API server, so they have a control plane of their own.
import { connect } from "node:tls";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { featuresFor } from "../../src/cli/feature-flags.ts";
import { ConfigMap, Event, Pod, Secret, ServiceAccount } from "../../src/kube/kinds.ts";
import { manifest } from "../../src/kube/objects.ts";
import { CustomResourceDefinition, crdName, crdOf } from "../../src/runtime/crds/definition.ts";
import { startCluster } from "../../src/sandbox/cluster.ts";
import { applyAsUser, mustGet, untilCondition, untilObject } from "../support/objects.ts";
import { eventually } from "../support/wait.ts";
import { Widget } from "../support/widgets/feature.ts";
import { startWidgetOperator } from "../support/widgets/operator.ts";
import { newTenant } from "../support/widgets/tenant.ts";

const cluster = await startCluster({ environment: process.env, node: "off", controllerManager: false });
afterAll(() => cluster.stop());
const { client } = cluster;
const CRD = { name: crdName(Widget) };
const OldWidget = { ...Widget, apiVersion: "test.signalbox.dev/v1alpha1" };

async function run(options) {
  const operator = await startWidgetOperator(cluster, options);
  onTestFinished(() => operator.stop());
  return operator;
}

describe("under a CRD that someone else installed, with a narrower status", async () => {
  const { namespace, at, put, converge } = await newTenant(client);
  const untilText = (name, text) =>
    untilObject(client, Widget, at(name), ({ status }) => expect(status).toEqual({ text }));

  test("a controller waits for the CRD, and then starts with no restart", async () => {
    const operator = await run({ watch: [namespace], args: ["--install-crds=false"] });
    expect(operator.program.output).toContain("waiting for its CRD");
    await operator.stop();
    await run({
      watch: [namespace],
      args: ["--install-crds=false"],
      extraRules: [
        {
          apiGroups: ["apiextensions.k8s.io"],
          resources: ["customresourcedefinitions"],
          verbs: ["get", "list", "watch"],
        },
      ],
    });
    const theirs = crdOf(Widget);
    theirs.metadata.annotations = { "cert-manager.io/inject-ca-from": "old/cert" };
    theirs.spec.versions[0].schema.openAPIV3Schema.properties.status = {
      type: "object",
      properties: { text: { type: "string" } },
    };
    await client.create(CustomResourceDefinition, theirs);
    await eventually(() => put("kept", { text: "one" }));
    await untilText("kept", "one");
  });

  test.each([["true"], ["false"]])("--install-crds=%s uses it as it is, and a restart writes nothing", async (mode) => {
    await eventually(async () =>
      expect(await client.text({ method: "GET", path: `/openapi/v3/apis/${Widget.apiVersion}` })).toContain('"Widget"'),
    );
    const operator = await run({ watch: [namespace], args: [`--install-crds=${mode}`] });
    await operator.idle(1);
    expect(await operator.writes()).toEqual([]);
    expect(operator.program.output.includes("--install-crds=adopt")).toBe(mode === "true");
  });

  test("a problem that the status cannot hold becomes an Event", async () => {
    await run({ watch: [namespace] });
    await put("warned", { colour: "red" });
    await eventually(async () =>
      expect(await client.list(Event, { namespace })).toMatchObject([
        { message: "spec.colour has no effect. Widgets are grey." },
      ]),
    );
  });

  test("adopting it keeps its resources, widens their status, and protects it from deletion", async () => {
    await run({ watch: [namespace], args: ["--install-crds=adopt"] });
    const { annotations } = (await mustGet(client, CustomResourceDefinition, CRD)).metadata;
    expect(annotations).toMatchObject({ "helm.sh/resource-policy": "keep" });
    expect(annotations).not.toHaveProperty(["cert-manager.io/inject-ca-from"]);
    await untilCondition(client, Widget, at("kept"));
    await converge("kept", { text: "two" });
  });
});

describe("our own CRD", () => {
  const asWrittenBy = (release) =>
    client.patch(CustomResourceDefinition, CRD, {
      metadata: { annotations: { "signalbox.dev/release": release, "signalbox.dev/applied": "other" } },
      spec: { names: { shortNames: ["other"] } },
    });
  const shortNames = async () => (await mustGet(client, CustomResourceDefinition, CRD)).spec.names.shortNames;

  test("is left alone if a newer release wrote it, and upgraded in place if an older one did", async () => {
    const { namespace } = await newTenant(client);
    await asWrittenBy("999.0.0");
    await (await run({ watch: [namespace] })).stop();
    expect(await shortNames()).toEqual(["other"]);
    await asWrittenBy("0.0.1");
    await run({ watch: [namespace] });
    expect(await shortNames()).toBeUndefined();
  });

  test("does not serve a version that needs conversion while no webhook is reachable", async () => {
    const { spec } = await mustGet(client, CustomResourceDefinition, CRD);
    expect(spec.versions.map(({ name, served }) => [name, served])).toEqual([
      ["v1", true],
      ["v1alpha1", false],
    ]);
  });

  test("of every feature is accepted by the API server", async () => {
    const resources = (await featuresFor({})).flatMap((feature) => feature.resources);
    const conversion = { service: { namespace: "n", name: "s" } };
    for (const crd of resources.map((resource) => crdOf(resource, conversion))) {
      expect((await client.create(CustomResourceDefinition, crd, { dryRun: true })).metadata.name).toBe(
        crd.metadata.name,
      );
    }
  });
});

test("webhooks convert and mutate, also after their certificate has been renewed and their authority lost", async () => {
  const { namespace, at } = await newTenant(client);
  const operator = await run({ watch: [namespace], webhooks: true, args: ["--webhook-certificate-lifetime=6s"] });
  const port = await operator.portOf("webhooks");
  const servedSerial = () =>
    new Promise((resolve, reject) => {
      const socket = connect({ host: "127.0.0.1", port, rejectUnauthorized: false }, () => {
        resolve(socket.getPeerCertificate().serialNumber);
        socket.destroy();
      }).on("error", reject);
    });
  const first = await servedSerial();
  await eventually(async () => expect(await servedSerial()).not.toBe(first));
  const trusted = async () =>
    (await mustGet(client, CustomResourceDefinition, CRD)).spec.conversion.webhook.clientConfig.caBundle;
  const firstAuthority = await trusted();
  await client.delete(Secret, { namespace: operator.namespace, name: "signalbox-webhook" });
  await eventually(async () => expect(await trusted()).not.toBe(firstAuthority));

  await eventually(() => applyAsUser(client, OldWidget, { metadata: at("marker"), spec: { words: "old style" } }));
  expect((await untilCondition(client, Widget, at("marker"))).spec.text).toBe("old style");
  await eventually(async () => expect((await mustGet(client, OldWidget, at("marker"))).spec.words).toBe("old style"));

  await applyAsUser(client, ServiceAccount, { metadata: at("default") });
  const pod = manifest(Pod, {
    metadata: { ...at("p"), labels: { marked: "please" } },
    spec: { containers: [{ name: "c", image: "i" }] },
  });
  await eventually(async () =>
    expect((await client.create(Pod, pod, { dryRun: true })).metadata.annotations).toEqual({ "a/b": "old style" }),
  );
});

test("the operator carries on after the API server restarts", async () => {
  const { namespace, at, converge } = await newTenant(client);
  const operator = await run({ watch: [namespace], args: ["--leader-elect", "--lease-duration=3s"] });
  await converge("w", { text: "before" });
  await cluster.restartApiServer();
  await eventually(() => client.delete(ConfigMap, at("w")));
  await untilObject(client, ConfigMap, at("w"));
  await converge("w", { text: "after" });
  expect(operator.program.isRunning).toBe(true);
});
