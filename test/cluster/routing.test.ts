// Two teams on agents alone, and then behind a gateway. Each test carries on from the one before.
import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { TelemetryGateway } from "../../src/features/routing/api/gateway.ts";
import { SIGNALS } from "../../src/features/routing/api/names.ts";
import { TelemetryRoute } from "../../src/features/routing/api/route.ts";
import { Pod, Secret, Service } from "../../src/kube/kinds.ts";
import { conditionOf } from "../../src/runtime/api/resource.ts";
import { freePort } from "../../src/sandbox/network.ts";
import { sharedCluster } from "../support/cluster.ts";
import { freshNamespace, mustGet, untilCondition, untilGone } from "../support/objects.ts";
import { Program } from "../support/program.ts";
import { program } from "../support/programs.ts";
import { gateway, output, route, secret } from "../support/routing/objects.ts";
import { otlpRequest, postOtlp } from "../support/routing/requests.ts";
import { Rig, underLoad } from "../support/routing/rig.ts";
import { SENDER_PORT, startSender } from "../support/routing/sender.ts";
import { eventually } from "../support/wait.ts";

const cluster = await sharedCluster();
const { client } = cluster;

async function startPrometheus() {
  const [directory, port] = [await mkdtemp(join(cluster.directory, "prometheus-")), await freePort()];
  await writeFile(join(directory, "config.yaml"), "{}");
  const flags = [
    `--config.file=${directory}/config.yaml`,
    `--storage.tsdb.path=${directory}`,
    `--web.listen-address=127.0.0.1:${port}`,
  ];
  const process = new Program([await program("prometheus"), ...flags, "--web.enable-remote-write-receiver"]);
  const exposed = await cluster.exposeHostPort(port);
  const query = async (text) =>
    (await (await fetch(`http://127.0.0.1:${port}/api/v1/query?query=${encodeURIComponent(text)}`)).json()).data.result;
  await eventually(() => query("up"));
  return { process, query, url: `http://${exposed.host}:${exposed.port}/api/v1/write` };
}

describe.skipIf(!cluster.hasNode)("with a node", () => {
  const settings = { inputs: { scrapeInterval: "1s" }, collector: { batch: { timeout: "100ms" } } };
  let rig: Rig;
  let home: string;
  let prometheus: Awaited<ReturnType<typeof startPrometheus>>;
  let shop: Awaited<ReturnType<typeof startTeam>>;
  let search: typeof shop;
  let routes = [];

  async function startTeam(name, namespace, protocol, victim) {
    const annotations = { "prometheus.io/scrape": "true", "prometheus.io/port": String(SENDER_PORT) };
    const claim = victim ? `target_info{"k8s.namespace.name"="${victim.namespace}","signalbox.input"="otlp"} 1\n` : "";
    const options = {
      collectors: home,
      metrics: `${claim}scraped_${name} 1\n`,
      poseAs: victim?.sender.pod.status.podIP,
    };
    const sender = await startSender(cluster, { name: "app", namespace, labels: { team: name }, annotations }, options);
    return { name, namespace, sender, backend: await rig.backend(protocol) };
  }

  /** Each team sends in every way there is, and must end up with exactly its own. */
  async function exchange(word) {
    for (const { name, sender } of [shop, search]) {
      for (const signal of SIGNALS)
        await sender.send(signal, otlpRequest(signal, {}, [{ name: `${word}_${name}_${signal}` }]));
      await sender.print(`${word}_${name}_stdout`);
    }
    await eventually(() => {
      for (const { name, namespace, backend } of [shop, search]) {
        expect(backend.names(new RegExp(`^${word}_`))).toEqual(
          [...SIGNALS, "stdout"].map((way) => `${word}_${name}_${way}`).sort(),
        );
        expect(new Set(backend.names(/^scraped_/))).toEqual(new Set([`scraped_${name}`]));
        expect(new Set(backend.items.map(({ resource }) => resource["k8s.namespace.name"]))).toEqual(
          new Set([namespace]),
        );
      }
    });
  }

  beforeAll(async () => {
    const namespaces = await Promise.all(["telemetry", "shop", "search"].map((name) => freshNamespace(client, name)));
    [home] = namespaces;
    [rig, prometheus] = await Promise.all([Rig.prepare(cluster, namespaces), startPrometheus()]);
    shop = await startTeam("shop", namespaces[1], "grpc");
    search = await startTeam("search", namespaces[2], "http", shop);
    const headers = [{ name: "x-token", valueFrom: { secretKeyRef: { name: "backend", key: "token" } } }];
    routes = [
      route(shop.namespace, "all", {
        match: { podLabels: { team: "shop" } },
        outputs: [
          output(shop.backend.url, { protocol: "grpc", headers }),
          { name: "prometheus", remoteWrite: { endpoint: prometheus.url } },
        ],
      }),
      route(search.namespace, "all", { outputs: [output(search.backend.url)] }),
      // Nothing listens on the node at this port.
      route(search.namespace, "dead", {
        signals: ["metrics"],
        outputs: [output(shop.backend.url.replace(/\d+$/, "9"))],
      }),
    ];
    const broken = route(search.namespace, "broken", {
      match: { pattern: "(?=x)" },
      outputs: [output(search.backend.url)],
    });
    await rig.apply(
      secret(shop.namespace, "backend", { token: "first$$${env:POD_IP}" }),
      ...routes,
      broken,
      gateway(settings),
    );
    await rig.operator.start();
    await rig.settled(...routes);
  });

  afterAll(async () => {
    await prometheus?.process.stop();
    await rig?.stop();
  });

  test("each backend receives exactly its own team's pushed data, container logs and scrapes", async () => {
    await exchange("plain");
    expect(new Set(shop.backend.items.map(({ headers }) => headers["x-token"]))).toEqual(
      new Set(["first$$${env:POD_IP}"]),
    );
    const { status } = await mustGet(client, TelemetryGateway, { name: "default" });
    expect(status).toMatchObject({ endpoint: `http://telemetry-otlp.${home}.svc:4318`, routes: 3 });
  });

  test("Prometheus receives remote write, delta sums included", async () => {
    await eventually(async () => {
      const series = await prometheus.query('{__name__=~"(plain|scraped)_.*"}');
      expect(new Set(series.map(({ metric }) => metric.__name__))).toEqual(
        new Set(["plain_shop_metrics_total", "scraped_shop"]),
      );
    });
  });

  test("no claim of another namespace is believed", async () => {
    const { metadata, status } = shop.sender.pod;
    const claim = ["k8s.namespace.name", shop.namespace];
    const claims = [
      [claim],
      [claim, claim, claim],
      [["k8s.namespace.name", ""], claim],
      [
        ["k8s.pod.ip", status.podIP],
        ["ip", status.podIP],
        ["host.name", status.podIP],
      ],
      [
        ["k8s.pod.uid", metadata.uid],
        ["k8s.pod.uid", metadata.uid],
      ],
      [claim, ["signalbox.label.team", "shop"], ["signalbox.input", "logs"]],
      [claim, ["signalbox.pod.uid", search.sender.pod.metadata.uid]],
    ];
    for (const signal of SIGNALS)
      for (const attributes of claims)
        await search.sender.send(signal, otlpRequest(signal, attributes, [{ name: "spoofed" }]));
    await search.sender.print(JSON.stringify({ msg: "spoofed", "k8s.namespace.name": shop.namespace }));

    const forged = otlpRequest("traces", [claim, ["signalbox.pod.uid", metadata.uid]], [{ name: "spoofed" }]);
    expect(await search.sender.post("traces", forged)).toBe(503);
    const { spec } = await mustGet(client, Service, { namespace: home, name: "telemetry-otlp" });
    const fromNode = `http://127.0.0.1:${await cluster.forward({ host: spec.clusterIP, port: 4318 })}`;
    expect(await postOtlp(fromNode, "traces", otlpRequest("traces", [claim], [{ name: "spoofed" }]))).toBe(503);

    await exchange("afterwards");
    await eventually(() => expect(search.backend.names(/spoofed/)).toHaveLength(claims.length * SIGNALS.length + 1));
    expect(shop.backend.names(/spoofed/)).toEqual([]);
  });

  test("the status tells a broken route from a dead backend, and neither touches a healthy route", async () => {
    const at = (name) => ({ namespace: search.namespace, name });
    const broken = await untilCondition(client, TelemetryRoute, at("broken"), {
      status: "False",
      reason: "InvalidSpec",
    });
    expect(conditionOf(broken, "Ready").message).toContain("spec.match.pattern");
    const dead = await untilCondition(client, TelemetryRoute, at("dead"), {
      type: "Flowing",
      status: "False",
      reason: "Stalled",
    });
    expect(conditionOf(dead, "Ready").status).toBe("True");
    await untilCondition(client, TelemetryRoute, at("all"), { type: "Flowing", status: "True" });
    await client.delete(TelemetryRoute, at("dead"));
  });

  test("a rotated Secret rolls out under load, with nothing refused, lost or doubled", async () => {
    const [agent] = await rig.pods("agent");
    const { accepted, refusals } = await underLoad(shop.sender, async () => {
      await rig.apply(secret(shop.namespace, "backend", { token: "second" }));
      await untilGone(client, Pod, agent.metadata);
      await eventually(() =>
        expect(
          shop.backend.items.some(({ name, headers }) => name.startsWith("load") && headers["x-token"] === "second"),
        ).toBe(true),
      );
      await rig.settled();
    });
    expect(refusals).toEqual([]);
    await eventually(() => expect(shop.backend.names(/^load/)).toEqual(accepted));
    await untilGone(client, Secret, { namespace: home, name: agent.spec.volumes[0].projected.sources[0].secret.name });
    // The reader restarted too, and carried on in each file from where it had been.
    await exchange("rotated");
    expect(shop.backend.names(/^plain_shop_stdout/)).toHaveLength(1);
  });

  test("a restarted operator writes nothing and restarts no Pod", async () => {
    await rig.operator.program.stop();
    // Without probes, no change in a backend's state can come between.
    const restart = async () => {
      await rig.operator.start(["--gateway-probe-interval=0"]);
      await rig.operator.idle(4);
    };
    await restart();
    await rig.settled();
    await eventually(async () => expect(await client.list(Pod, { namespace: home })).toHaveLength(2));
    await eventually(async () =>
      expect(await client.list(Secret, { namespace: home, labelSelector: "app.kubernetes.io/component" })).toHaveLength(
        3,
      ),
    );
    const before = await rig.podNames("agent", "reader");
    await rig.operator.program.stop();
    await restart();
    expect(await rig.operator.writes()).toEqual([]);
    expect(await rig.podNames("agent", "reader")).toEqual(before);
  });

  test("behind a gateway, teams still get only their own, and an edit restarts no agent", async () => {
    await rig.apply(gateway({ ...settings, gateway: { replicas: 1 } }));
    await rig.settled();
    await exchange("forwarded");
    const agents = await rig.podNames("agent", "reader");
    const edited = {
      ...routes[1],
      spec: { ...routes[1].spec, exclude: { podLabels: { never: "used" } }, setAttributes: { edited: "yes" } },
    };
    await rig.apply(edited);
    await rig.settled(edited);
    await eventually(() => expect(search.backend.items.at(-1).resource.edited).toBe("yes"));
    expect(await rig.podNames("agent", "reader")).toEqual(agents);
  });
});
