// Rollouts in adverse conditions. Each test has collectors of its own.

import { execFileSync } from "node:child_process";
import { connect } from "node:tls";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { TelemetryGateway } from "../../src/features/routing/api/gateway.ts";
import { TracePipeline } from "../../src/features/routing/api/pipelines.ts";
import { TelemetryRoute } from "../../src/features/routing/api/route.ts";
import { Deployment, Node, Pod, Secret } from "../../src/kube/kinds.ts";
import { manifest } from "../../src/kube/objects.ts";
import { secretText } from "../../src/kube/secrets.ts";
import { pause } from "../../src/kube/time.ts";
import { follow } from "../../src/kube/watch.ts";
import { createAuthority, issueLeaf } from "../../src/pki/certificates.ts";
import { conditionOf } from "../../src/runtime/api/resource.ts";
import { startCluster } from "../../src/sandbox/cluster.ts";
import { nodeSetting } from "../support/node-setting.ts";
import { freshNamespace, inParallel, mustGet, range, untilCondition, untilGone } from "../support/objects.ts";
import { reuseAddress } from "../support/routing/address-reuse.ts";
import { gateway, output, pipeline, pipelineOutput, route } from "../support/routing/objects.ts";
import { otlpRequest } from "../support/routing/requests.ts";
import { Rig, underLoad } from "../support/routing/rig.ts";
import { startSender } from "../support/routing/sender.ts";
import { eventually } from "../support/wait.ts";

const cluster = await startCluster({ environment: process.env, node: nodeSetting(), progress: console.error });
const { client } = cluster;
afterAll(cluster.stop);

const QUICK_BATCHES = { collector: { batch: { timeout: "100ms" } } };

/** Collectors that are ready, with one team that has a route of traces and a sender. */
async function begin({ teams = 0, spec = {}, flags } = {}) {
  const [home, shop, ...others] = await Promise.all(range(teams + 2).map(() => freshNamespace(client)));
  const rig = await Rig.prepare(cluster, [home, shop, ...others], { flags, watch: [] });
  onTestFinished(() => rig.stop());
  const backend = await rig.backend();
  const version = (name) =>
    route(shop, "steady", { signals: ["traces"], setAttributes: { version: name }, outputs: [output(backend.url)] });
  await rig.apply(gateway({ ...QUICK_BATCHES, ...spec }), version("first"));
  await rig.operator.start();
  const sender = await startSender(cluster, { namespace: shop, name: "app" }, { collectors: home });
  await rig.settled(version("first"));
  await sender.send("traces", otlpRequest("traces", {}, [{ name: "hello" }]));
  const rollOut = async (name) => {
    await rig.apply(version(name));
    await rig.settled(version(name));
  };
  const losingNothing = async (work) => {
    const { accepted, refusals } = await underLoad(sender, work);
    expect(refusals).toEqual([]);
    await eventually(() => expect(backend.names(/^load/)).toEqual(accepted));
    return accepted.length;
  };
  return { rig, home, shop, others, backend, sender, version, rollOut, losingNothing };
}

describe.skipIf(!cluster.hasNode)("with a node", () => {
  test("300 routes are edited without pause: few rollouts, none overlapping, and nothing lost", async () => {
    const [rounds, intervalMs] = [8, 10_000];
    const { rig, home, others, losingNothing } = await begin({
      teams: 30,
      flags: { gatewayMinInterval: `${intervalMs}ms` },
    });
    const idle = await rig.backend();
    const edited = (i, edit) =>
      route(others[i % 30], `route-${i}`, {
        signals: ["traces"],
        setAttributes: { edit: String(edit) },
        outputs: [output(idle.url)],
      });

    const [latest, present] = [new Map(), new Set()];
    let mostAtOnce = 0;
    const watching = new AbortController();
    onTestFinished(() => watching.abort());
    const put = (pod) => {
      latest.set(pod.metadata.name, pod);
      present.add(pod.metadata.name);
      mostAtOnce = Math.max(
        mostAtOnce,
        [...present].filter((name) => !latest.get(name).metadata.deletionTimestamp).length,
      );
    };
    void follow(
      client,
      Pod,
      { namespace: home, signal: watching.signal },
      { put, remove: ({ metadata }) => present.delete(metadata.name) },
    );

    const routes = range(300).map((i) => edited(i, 0));
    let edits = 0;
    const spans = await losingNothing(async () => {
      await inParallel(routes, (one) => rig.apply(one));
      while (latest.size <= rounds) {
        edits += 1;
        routes[edits % 300] = edited(edits % 300, edits);
        await rig.apply(routes[edits % 300]);
        await pause(100);
      }
      await rig.settled(...routes);
    });

    const pods = [...latest.values()];
    const restarts = pods.reduce((sum, { status }) => sum + status.containerStatuses[0].restartCount, 0);
    console.error(`${edits} edits, ${pods.length - 1} rollouts, ${restarts} crashes, ${spans} spans sent, none lost`);
    expect(pods.length - 1).toBeLessThanOrEqual(rounds + 1);
    expect([restarts, mostAtOnce, idle.items.length]).toEqual([0, 2, 0]);
    await eventually(async () => expect(await client.list(Secret, { namespace: home })).toHaveLength(2));
  });

  test("a rollout that never becomes ready names what changed, loses nothing, and gives way to its fix", async () => {
    const { rig, shop, version, losingNothing } = await begin({
      flags: { gatewayProgressDeadline: "20s", gatewayDebounce: "2s" },
    });
    const [before] = await rig.podNames("agent");
    await losingNothing(async () => {
      await rig.apply(
        version("second"),
        gateway({ ...QUICK_BATCHES, agent: { resources: { requests: { cpu: 1000 } } } }),
      );
      const stalled = await untilCondition(client, TelemetryGateway, { name: "default" }, { reason: "RolloutStalled" });
      expect(conditionOf(stalled, "Ready").message).toContain(`It changed TelemetryRoute ${shop}/steady.`);
      await untilCondition(client, TelemetryRoute, version("second").metadata, { reason: "RolloutStalled" });
      expect(await rig.podNames("agent")).toContain(before);
      await rig.apply(gateway(QUICK_BATCHES));
      await rig.settled(version("second"));
    });
    expect(await rig.podNames("agent")).not.toContain(before);
  });

  test("a route with which no collector can start is left out alone, until it is mended", async () => {
    const { rig, others, backend, version, losingNothing } = await begin({
      teams: 1,
      flags: { gatewayDebounce: "2s" },
    });
    const metadata = { namespace: others[0], name: "client" };
    const secretWith = (uri) => {
      const request = `req -x509 -newkey ed25519 -nodes -keyout - -subj /CN=client -addext subjectAltName=URI:${uri}`;
      const pair = execFileSync("openssl", request.split(" "), { encoding: "utf8", stdio: "pipe" });
      return manifest(Secret, { metadata, stringData: { "tls.crt": pair, "tls.key": pair } });
    };
    const outputs = [output(backend.url.replace("http:", "https:"), { tls: { secretName: "client" } })];
    const odd = route(metadata.namespace, "odd", { signals: ["traces"], outputs });
    await losingNothing(async () => {
      await client.apply(Secret, secretWith("https://[/"));
      await rig.apply(odd, version("second"));
      await untilCondition(client, TelemetryRoute, odd.metadata, { reason: "RefusedByCollector" });
      await rig.settled(version("second"));
      await client.apply(Secret, secretWith("https://client.example/"));
      await rig.settled(odd);
    });
  });

  test("a node that is down holds up no rollout", async () => {
    const { rig, home, backend, sender, rollOut } = await begin();
    const metadata = { name: "down", labels: { "kubernetes.io/os": "linux" } };
    const status = {
      allocatable: { cpu: "8", memory: "32Gi", pods: "100" },
      capacity: { cpu: "8", memory: "32Gi", pods: "100" },
    };
    await client.create(Node, manifest(Node, { metadata, status }));
    onTestFinished(() => client.delete(Node, metadata));
    await eventually(async () =>
      expect(await client.list(Pod, { namespace: home, fieldSelector: "spec.nodeName=down" })).toHaveLength(1),
    );
    for (const name of ["second", "third"]) await rollOut(name);
    await sender.send("traces", otlpRequest("traces", {}, [{ name: "last" }]));
    await eventually(() => expect(backend.items.find(({ name }) => name === "last")?.resource.version).toBe("third"));
    expect((await rig.pods("agent")).some(({ spec }) => spec.nodeName === "down")).toBe(true);
  });

  test("while a validation Job is refused, its pipeline's earlier version runs, and others roll out and are pruned", async () => {
    const { rig, home, sender, rollOut } = await begin();
    const backend = await rig.backend();
    const plain = pipeline("Trace", "audit", { output: pipelineOutput(backend.url) });
    const quota = { apiVersion: "v1", kind: "ResourceQuota", plural: "resourcequotas", namespaced: true };
    const limit = await client.create(
      quota,
      manifest(quota, { metadata: { namespace: home, name: "no-jobs" }, spec: { hard: { "count/jobs.batch": "0" } } }),
    );
    await rig.apply(plain);
    await rig.settled(plain);
    const renaming = pipeline("Trace", "audit", {
      ...plain.spec,
      transform: [{ statements: ['set(span.name, "renamed")'] }],
    });
    await rig.apply(renaming);
    await untilCondition(client, TracePipeline, plain.metadata, {
      type: "ConfigurationGenerated",
      reason: "ValidationFailed",
    });
    await rollOut("second");
    await eventually(async () => expect(await client.list(Secret, { namespace: home })).toHaveLength(2));
    await sender.send("traces", otlpRequest("traces", {}, [{ name: "earlier" }]));
    await client.delete(quota, limit.metadata);
    await rig.settled(renaming);
    await sender.send("traces", otlpRequest("traces", {}, [{ name: "later" }]));
    await eventually(() => expect(backend.names()).toEqual(["earlier", "renamed"]));
  });

  test("a gateway comes, rolls and goes under load with nothing lost, and takes only the agents' certificate", async () => {
    const { rig, home, rollOut, losingNothing } = await begin();
    await losingNothing(async () => {
      await rig.apply(
        gateway({
          ...QUICK_BATCHES,
          gateway: { replicas: 2 },
          inputs: { containerLogs: false, prometheusAnnotations: false },
        }),
      );
      await rig.settled();
      await untilCondition(client, TelemetryGateway, { name: "default" }, { type: "Flowing", status: "True" });

      const [pod] = await rig.pods("gateway");
      const port = await cluster.forward({ host: pod.status.podIP, port: 4317 });
      const agents = await mustGet(client, Secret, { namespace: home, name: "telemetry-agent-tls" });
      const trust = {
        ca: secretText(agents, "ca.crt"),
        servername: `telemetry-gateway.${home}.svc`,
        ALPNProtocols: ["h2"],
      };
      const greets = (identity) =>
        new Promise((resolve) => {
          const socket = connect(port, "127.0.0.1", { ...trust, ...identity });
          socket
            .on("data", () => resolve(Boolean(socket.destroy())))
            .on("error", () => resolve(false))
            .on("close", () => resolve(false));
        });
      const request = { commonName: "telemetry-ca", usages: ["client"], lifetimeMs: 3_600_000 };
      const foreign = await issueLeaf(await createAuthority(request), request);
      const identities = [
        { cert: secretText(agents, "tls.crt"), key: secretText(agents, "tls.key") },
        {},
        { cert: foreign.certificate, key: foreign.key },
      ];
      expect(await Promise.all(identities.map(greets))).toEqual([true, false, false]);

      await rollOut("second");
      await rig.apply(gateway(QUICK_BATCHES));
      await rig.settled();
      await untilGone(client, Deployment, { namespace: home, name: "telemetry-gateway" });
    });
  });

  test("a reused address is soon stamped anew, and never wrongly for a sender that states its UID", async () => {
    const { rig, home, shop, others, backend } = await begin({ teams: 1 });
    const next = { namespace: others[0], backend: await rig.backend() };
    const added = route(next.namespace, "all", { signals: ["traces"], outputs: [output(next.backend.url)] });
    await rig.apply(added);
    await rig.settled(added);
    const old = { namespace: shop, backend };
    console.error(await reuseAddress(cluster, home, old, next, false));
    for (const _ of range(3)) expect((await reuseAddress(cluster, home, old, next, true)).strays).toBe(0);
  });
});
