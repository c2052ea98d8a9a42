// Real collector Pods, in every mode, with a span sent through each.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { OpenTelemetryCollector } from "../../src/features/collector/api/resource.ts";
import { ConfigMap, Deployment, Namespace, Pod, Service } from "../../src/kube/kinds.ts";
import { conditionOf } from "../../src/runtime/api/resource.ts";
import { sharedCluster } from "../support/cluster.ts";
import { applyAsUser, freshNamespace, mustGet, untilCondition, untilObject } from "../support/objects.ts";
import { type Operator, startOperator } from "../support/operator.ts";
import { type OtlpBackend, startOtlpBackend } from "../support/otlp-backend.ts";
import { eventually } from "../support/wait.ts";

const cluster = await sharedCluster();
const { client } = cluster;

// Skipped where the machine cannot run a node.
describe.skipIf(!cluster.hasNode).concurrent("on a real node", () => {
  let namespace: string;
  let operator: Operator;
  let backend: OtlpBackend;
  let endpoint: string;

  beforeAll(async () => {
    namespace = await freshNamespace(client, "collectors");
    backend = await startOtlpBackend();
    const { host, port } = await cluster.exposeHostPort(backend.port);
    endpoint = `http://${host}:${port}`;
    const flags = { controllers: "collector", collectorImage: await cluster.image("collector") };
    operator = await startOperator(cluster, { flags, watch: [namespace], webhooks: true });
  });

  afterAll(async () => {
    await client.delete(Namespace, { name: namespace });
    await operator?.stop();
    backend?.close();
  });

  /** A collector that marks what it exports with a header. */
  function apply(name, mark, spec = {}, exporter = "otlp_http") {
    const config = {
      receivers: { otlp: { protocols: { http: {} } } },
      exporters: { otlp_http: { endpoint, headers: { mark } } },
      extensions: { health_check: {} },
      service: { extensions: ["health_check"], pipelines: { traces: { receivers: ["otlp"], exporters: [exporter] } } },
    };
    const probe = { periodSeconds: 1, timeoutSeconds: 30, failureThreshold: 300 };
    const probes = { startupProbe: probe, readinessProbe: probe, livenessProbe: probe };
    return applyAsUser(client, OpenTelemetryCollector, {
      metadata: { name, namespace },
      spec: { config, ...probes, ...spec },
    });
  }

  const until = (name, condition) => untilCondition(client, OpenTelemetryCollector, { namespace, name }, condition);
  const podsOf = async (labelSelector) =>
    (await client.list(Pod, { namespace, labelSelector })).filter(({ metadata }) => !metadata.deletionTimestamp);

  /** Sends spans to an address until a new one arrives with the mark. */
  async function expectToFlow(host, mark) {
    const port = await cluster.forward({ host, port: 4318 });
    const span = { traceId: "1".repeat(32), spanId: "1".repeat(16), name: crypto.randomUUID() };
    const body = JSON.stringify({ resourceSpans: [{ scopeSpans: [{ spans: [span] }] }] });
    const headers = { "content-type": "application/json", connection: "close" };
    await eventually(async () => {
      await (
        await fetch(`http://127.0.0.1:${port}/v1/traces`, {
          method: "POST",
          headers,
          body,
          signal: AbortSignal.timeout(5000),
        })
      ).text();
      expect(backend.items.filter(({ name }) => name === span.name).map(({ headers }) => headers.mark)).toContain(mark);
    });
  }

  const serviceAddress = async (name) =>
    (await mustGet(client, Service, { namespace, name: `${name}-collector` })).spec.clusterIP;

  test.each(["daemonset", "statefulset"])("a %s passes spans on", async (mode) => {
    await apply(mode, mode, { mode });
    await until(mode);
    await expectToFlow(await serviceAddress(mode), mode);
  });

  test("a deployment takes an edit, and a bad edit leaves its Pods serving", async () => {
    await apply("edited", "first");
    expect((await until("edited")).status.scale).toMatchObject({ replicas: 1, statusReplicas: "1/1" });
    const address = await serviceAddress("edited");
    await expectToFlow(address, "first");

    await apply("edited", "second");
    await until("edited");
    await expectToFlow(address, "second");

    const labelSelector = `app.kubernetes.io/instance=${namespace}.edited`;
    const state = async () => ({
      pods: (await podsOf(labelSelector)).map(({ metadata }) => metadata.uid),
      configs: (await client.list(ConfigMap, { namespace, labelSelector })).map(({ metadata }) => metadata.name),
      generation: (await mustGet(client, Deployment, { namespace, name: "edited-collector" })).metadata.generation,
    });
    const before = await state();
    await apply("edited", "third", {}, "otlphtp");
    const refused = await until("edited", { status: "False", reason: "InvalidSpec" });
    expect(conditionOf(refused, "Ready").message).toContain("spec.config.service.pipelines.traces.exporters[0]");
    await expectToFlow(address, "second");
    expect(await state()).toEqual(before);
  });

  test("a sidecar is injected, follows an edit when asked to, and outlives a bad one", async () => {
    const spec = { mode: "sidecar", restartSidecars: true };
    await apply("agent", "first sidecar", spec);
    await until("agent");
    const labels = { app: "web" };
    const container = { name: "web", image: await cluster.image("node"), command: ["sleep", "3600"] };
    const template = {
      metadata: { labels, annotations: { "sidecar.opentelemetry.io/inject": "true" } },
      spec: { containers: [container], terminationGracePeriodSeconds: 0 },
    };
    await applyAsUser(client, Deployment, {
      metadata: { name: "web", namespace },
      spec: { selector: { matchLabels: labels }, template },
    });

    /** The webhook fails open, so a Pod that it missed is replaced. */
    const podWith = (mark, isWanted = () => true) =>
      eventually(async () => {
        const pods = await podsOf("app=web");
        for (const { metadata, spec } of pods) if (!spec.initContainers) await client.delete(Pod, metadata);
        const pod = pods.find(
          (each) => isWanted(each) && JSON.stringify(each.spec.initContainers ?? []).includes(mark),
        );
        expect(pod?.status.podIP).toBeTruthy();
        return pod;
      });
    const first = await podWith("first sidecar");
    expect(first.spec.initContainers[0].env.at(-1).value).toContain("k8s.deployment.name=web");
    await expectToFlow(first.status.podIP, "first sidecar");

    await apply("agent", "second sidecar", spec);
    const second = await podWith("second sidecar");
    await expectToFlow(second.status.podIP, "second sidecar");
    await untilObject(client, OpenTelemetryCollector, { namespace, name: "agent" }, (agent) =>
      expect(conditionOf(agent, "Warning")).toBeUndefined(),
    );

    await apply("agent", "third sidecar", spec, "otlphtp");
    await until("agent", { reason: "InvalidSpec" });
    await client.delete(Pod, second.metadata);
    await podWith("second sidecar", ({ metadata }) => metadata.uid !== second.metadata.uid);
  });
});
