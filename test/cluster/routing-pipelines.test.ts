// Kyma's pipelines, and the gateway's further inputs and outputs, on one set of collectors.
import { once } from "node:events";
import { connect } from "node:net";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { LogPipeline, MetricPipeline, TracePipeline } from "../../src/features/routing/api/pipelines.ts";
import { Job, Service } from "../../src/kube/kinds.ts";
import { conditionOf } from "../../src/runtime/api/resource.ts";
import { sharedCluster } from "../support/cluster.ts";
import { applyAsUser, freshNamespace, mustGet, untilCondition, untilObject } from "../support/objects.ts";
import { gateway, output, pipeline, pipelineOutput, route } from "../support/routing/objects.ts";
import { otlpRequest } from "../support/routing/requests.ts";
import { type Backend, Rig } from "../support/routing/rig.ts";
import { type Sender, startSender } from "../support/routing/sender.ts";
import { eventually } from "../support/wait.ts";

const cluster = await sharedCluster();
const { client } = cluster;

/** MessagePack, for short lists, maps and texts and small numbers. */
function packed(value) {
  if (typeof value === "number") return Buffer.of(value);
  if (typeof value === "string") return Buffer.concat([Buffer.of(0xa0 + value.length), Buffer.from(value)]);
  if (Array.isArray(value)) return Buffer.concat([Buffer.of(0x90 + value.length), ...value.map(packed)]);
  return Buffer.concat([Buffer.of(0x80 + Object.keys(value).length), ...Object.entries(value).flat().map(packed)]);
}

describe.skipIf(!cluster.hasNode)("with a node", () => {
  let rig: Rig;
  let home: string;
  let shop: string;
  let traces: Backend;
  let metrics: Backend;
  let logs: Backend;
  let team: Backend;
  let sender: Sender;
  const OlderLogPipeline = { ...LogPipeline, apiVersion: "telemetry.kyma-project.io/v1alpha1" };
  const olderInput = () => ({
    application: { namespaces: { include: [shop], system: false } },
    otlp: { disabled: true },
  });

  beforeAll(async () => {
    [home, shop] = await Promise.all(["kyma", "shop"].map((name) => freshNamespace(client, name)));
    rig = await Rig.prepare(cluster, [home, shop], { webhooks: true });
    [traces, metrics, logs, team] = await Promise.all([rig.backend(), rig.backend(), rig.backend(), rig.backend()]);
    const theirs = {
      selector: { "app.kubernetes.io/name": "telemetry-otlp-gateway" },
      ports: [{ name: "http-collector", port: 4318 }],
    };
    await applyAsUser(client, Service, { metadata: { namespace: home, name: "telemetry-otlp" }, spec: theirs });
    const collector = {
      batch: { timeout: "100ms" },
      prometheusPort: 8889,
      prometheusNamespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": shop } },
    };
    const valid = [
      route(shop, "all", { outputs: [output(team.url)] }),
      pipeline("Trace", "renamed", {
        transform: [{ statements: ['set(span.name, "$(HOME) ${env:HOME}")'] }],
        output: pipelineOutput(traces.url),
      }),
      pipeline("Metric", "usage", {
        input: {
          otlp: { enabled: false },
          runtime: { enabled: true, additionalMetrics: ["k8s.pod.uptime"] },
          istio: { enabled: true },
        },
        output: pipelineOutput(metrics.url, { temporality: "delta" }),
      }),
    ];
    await rig.apply(
      gateway({ inputs: { fluentForward: true, scrapeInterval: "2s" }, collector }),
      pipeline("Trace", "misspelt", {
        filter: [{ conditions: ['span.nam == "x"'] }],
        output: pipelineOutput(traces.url),
      }),
      pipeline("Log", "fluent-bit", { output: { custom: "Name stdout" } }),
      ...valid,
    );
    await rig.operator.start();
    const older = { metadata: { name: "older" }, spec: { input: olderInput(), output: pipelineOutput(logs.url) } };
    await eventually(() => applyAsUser(client, OlderLogPipeline, older));
    sender = await startSender(cluster, { namespace: shop, name: "app" }, { collectors: home });
    await rig.settled(...valid, pipeline("Log", "older", {}));
  });

  afterAll(() => rig?.stop());

  test("OTTL runs once a Job has passed it, and Kyma's Service is taken over", async () => {
    await sender.send("traces", otlpRequest("traces", {}, [{ name: "checkout" }]));
    await eventually(() =>
      expect([traces.names(), team.names(/checkout/)]).toEqual([["$(HOME) ${env:HOME}"], ["checkout"]]),
    );
    expect(traces.items[0].resource).toMatchObject({
      "k8s.namespace.name": shop,
      "service.name": "app",
      "k8s.cluster.uid": expect.any(String),
    });
    await untilObject(client, TracePipeline, { name: "renamed" }, (live) => {
      for (const type of ["ConfigurationGenerated", "GatewayHealthy", "TelemetryFlowHealthy"])
        expect(conditionOf(live, type)?.status, type).toBe("True");
    });
    await mustGet(client, Service, { namespace: home, name: "telemetry-otlp-traces" });
  });

  test("bad OTTL and Fluent Bit outputs are left out, with the reason", async () => {
    const refused = { type: "ConfigurationGenerated", status: "False" };
    await untilCondition(client, TracePipeline, { name: "misspelt" }, { ...refused, reason: "OTTLSpecInvalid" });
    await untilObject(client, TracePipeline, { name: "misspelt" }, (live) =>
      expect(conditionOf(live, "Ready").message).toContain("span.nam"),
    );
    const { status } = await untilCondition(
      client,
      LogPipeline,
      { name: "fluent-bit" },
      { ...refused, reason: "OutputNotSupported" },
    );
    expect(status.unsupportedMode).toBe(true);
    const jobs = await client.list(Job, { namespace: home });
    expect(jobs).toHaveLength(2);
    expect(JSON.stringify(jobs)).not.toContain(traces.url);
  });

  test("the runtime input reports on Pods and workloads, to pipelines only", async () => {
    await eventually(() =>
      expect(metrics.names()).toEqual(
        expect.arrayContaining(["k8s.node.cpu.usage", "k8s.pod.uptime", "k8s.deployment.available"]),
      ),
    );
    expect(team.names(/^(k8s|container)\./)).toEqual([]);
    expect(conditionOf(await mustGet(client, MetricPipeline, { name: "usage" }), "Warning").message).toContain(
      "spec.input.istio",
    );
  });

  test("a v1alpha1 LogPipeline reads back unchanged, and gets forwarded logs, which no route does", async () => {
    expect((await mustGet(client, OlderLogPipeline, { name: "older" })).spec.input).toEqual(olderInput());
    const { spec } = await mustGet(client, Service, { namespace: home, name: "telemetry-otlp" });
    const [agent] = await rig.pods("agent");
    expect(spec.ports.map(({ port }) => port)).toContain(8006);
    const socket = connect(await cluster.forward({ host: agent.status.podIP, port: 8006 }), "127.0.0.1");
    await once(socket, "connect");
    for (const namespace of ["elsewhere", shop])
      socket.write(packed(["tag", 1, { log: `from ${namespace}`, kubernetes: { namespace_name: namespace } }]));
    await eventually(() => expect(logs.names()).toEqual([`from ${shop}`]));
    socket.destroy();
    await sender.send("logs", otlpRequest("logs", {}, [{ name: "from an SDK" }]));
    await sender.print('{"msg":"from stdout","level":"warn"}');
    await eventually(() => {
      expect(logs.names()).toEqual([`from ${shop}`, "from stdout"]);
      expect(team.names(/from/)).toEqual(["from an SDK", '{"msg":"from stdout","level":"warn"}']);
    });
  });

  test("the pull endpoint serves the namespaces that it selects", async () => {
    const outsider = await startSender(cluster, { namespace: home, name: "outsider" }, { collectors: home });
    await outsider.send("metrics", otlpRequest("metrics", {}, [{ name: "pulled_outsider" }]));
    await sender.send("metrics", otlpRequest("metrics", {}, [{ name: "pulled_shop" }]));
    const [agent] = await rig.pods("agent");
    const port = await cluster.forward({ host: agent.status.podIP, port: 8889 });
    await eventually(async () => {
      const text = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
      expect(text.match(/^pulled_\w+/gm)).toEqual(["pulled_shop_total"]);
    });
  });
});
