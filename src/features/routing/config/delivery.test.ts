// What the real collector does with the configs that routes and pipelines become.
import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { startOtlpBackend } from "../../../../test/support/otlp-backend.ts";
import { deliveryConfig, stamp, startCollector } from "../../../../test/support/routing/collector.ts";
import { gateway, output, pipeline, pipelineOutput, route, secret } from "../../../../test/support/routing/objects.ts";
import { otlpRequest, postOtlp } from "../../../../test/support/routing/requests.ts";
import { eventually } from "../../../../test/support/wait.ts";
import { createAuthority, issueLeaf } from "../../../pki/certificates.ts";
import { receiveHttp } from "../../../sandbox/otlp/receiver.ts";
import { SIGNALS } from "../api/names.ts";
import { parseReading } from "../flow/metrics.ts";
import { FlowTracker } from "../flow/tracker.ts";

async function backend(protocol = "http") {
  const started = await startOtlpBackend(protocol);
  onTestFinished(started.close);
  const tagged = (tag) => started.items.filter(({ headers }) => headers["x-tag"] === tag);
  const to = (tag, ...headers) => ({ protocol, headers: [{ name: "x-tag", value: tag }, ...headers] });
  const url = `http://127.0.0.1:${started.port}`;
  return {
    ...started,
    tagged,
    names: (tag) =>
      tagged(tag)
        .map(({ name }) => name)
        .sort(),
    outputs: (tag, ...headers) => [output(url, to(tag, ...headers))],
    pipelineOutput: (tag) => pipelineOutput(url, to(tag)),
  };
}

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return server.address().port;
}

async function run(objects, { partBytes, queueSize } = {}) {
  const settings = gateway({
    routes: { allowedEndpoints: ["127.0.0.1"], maxPerNamespace: 100, queueSize },
    collector: { batch: { timeout: "20ms" } },
  });
  const collector = await startCollector(deliveryConfig([settings, ...objects], partBytes));
  onTestFinished(collector.kill);
  const send = async (signal, resource, ...samples) => {
    const request = otlpRequest(
      signal,
      resource,
      samples.map((sample) => (typeof sample === "string" ? { name: sample } : sample)),
    );
    expect(await postOtlp(collector.endpoint, signal, request)).toBe(200);
  };
  return { ...collector, send };
}

test("each of many namespaces gets exactly its own data, from a config in several files", async () => {
  const sink = await backend();
  const teams = Array.from({ length: 23 }, (_, i) => `team-${i}`);
  const routes = teams.map((team) => route(team, "all", { outputs: sink.outputs(team) }));
  const second = route("team-3", "second", { signals: ["logs"], outputs: sink.outputs("second") });
  const collector = await run([...routes, second], { partBytes: 8000 });
  for (const signal of SIGNALS) {
    for (const team of [...teams, "team-10x", "a", "z", ""]) await collector.send(signal, stamp(team), team);
    for (const input of ["forward", "runtime", ""]) await collector.send(signal, stamp("team-1", input), "unverified");
    await collector.send(signal, { "signalbox.input": "otlp" }, "unstamped");
  }
  await collector.drain();
  for (const team of teams) expect(sink.names(team)).toEqual([team, team, team]);
  expect(sink.tagged("second")).toMatchObject([{ signal: "logs", name: "team-3" }]);
  expect(
    sink.items.flatMap(({ resource }) => Object.keys(resource)).filter((key) => key.startsWith("signalbox")),
  ).toEqual([]);
});

test("match and exclude choose by container, label, attribute, severity and pattern", async () => {
  const sink = await backend("grpc");
  const cases = {
    containers: [{ match: { containers: ["api", "web"] } }, ["a", "b"], ["a", "b"]],
    labels: [{ match: { podLabels: { "app.kubernetes.io/name": "shop" } } }, ["c", "go_d"], ["c", "go_d"]],
    attributes: [{ match: { attributes: { code: "500" } } }, ["b", "c", "go_d"], ["b", "c", "go_d"]],
    severity: [{ match: { minSeverity: "warn" } }, ["a", "b", "c", "go_d"], ["b"]],
    pattern: [{ exclude: { pattern: "^go_" } }, ["a", "b", "c"], ["a", "b", "c"]],
    both: [
      { match: { attributes: { code: "500" } }, exclude: { containers: ["api"], minSeverity: "warn" } },
      ["b", "c", "go_d"],
      ["c", "go_d"],
    ],
  };
  const collector = await run(
    Object.entries(cases).map(([name, [spec]]) => route("shop", name, { ...spec, outputs: sink.outputs(name) })),
  );
  for (const signal of SIGNALS) {
    const severe = { name: "b", attributes: { code: 500 }, severityNumber: 13 };
    await collector.send(
      signal,
      { ...stamp("shop"), "k8s.container.name": "api" },
      { name: "a", severityNumber: 12 },
      severe,
    );
    await collector.send(
      signal,
      { ...stamp("shop"), "signalbox.label.app.kubernetes.io/name": "shop", code: "500" },
      "c",
      "go_d",
    );
  }
  await collector.drain();
  for (const [name, [, others, logs]] of Object.entries(cases)) {
    const arrived = SIGNALS.map((signal) =>
      sink
        .tagged(name)
        .flatMap((item) => (item.signal === signal ? [item.name] : []))
        .sort(),
    );
    expect(arrived, name).toEqual([others, others, logs]);
  }
});

const AWKWARD = [
  ...[
    "${env:CANARY}",
    "$${env:CANARY}",
    "${CANARY}",
    "$",
    "$$$",
    "${",
    "${file:/nonexistent}",
    '") or true or ("',
    "\\",
    '\\"',
    "a::b",
  ],
  ...[
    "\n",
    "\t x ",
    "\u0000",
    "\u007f",
    "\u0085",
    "\u2028",
    "\ufeffx",
    "\uffff",
    "é",
    "👍🏽",
    "null",
    "007",
    "true",
    "~",
    "{a: [b]}",
    ".*",
    "# x",
  ],
];

test("no text is read as OTTL or expanded: it matches, and arrives, byte for byte", async () => {
  const unit = fc.oneof(fc.constantFrom(...AWKWARD), fc.string({ unit: "binary", minLength: 1, maxLength: 3 }));
  const texts = [...AWKWARD, ...fc.sample(fc.string({ unit, minLength: 1, maxLength: 4 }), { seed: 5, numRuns: 30 })];
  const sink = await backend();
  const inHeader = (text) => `<${text.replace(/[^ -~]/gu, "")}>`;
  const objects = texts.flatMap((text, i) => [
    secret(`n${i}`, "token", { token: inHeader(text) }),
    route(`n${i}`, "awkward", {
      signals: ["traces"],
      match: { attributes: { [`match${text}`]: text }, containers: [text, "other"] },
      setAttributes: { [`set${text}`]: text },
      dropAttributes: [`drop${text}`],
      outputs: sink.outputs(String(i), {
        name: "x-token",
        valueFrom: { secretKeyRef: { name: "token", key: "token" } },
      }),
    }),
  ]);
  const collector = await run(objects);
  for (const [i, text] of texts.entries()) {
    const attributes = [
      [`match${text}`, text],
      [`drop${text}`, "once"],
      [`drop${text}`, "twice"],
    ];
    const near = { name: "near", attributes: { [`match${text}`]: `${text}.` } };
    await collector.send(
      "traces",
      { ...stamp(`n${i}`), "k8s.container.name": text },
      { name: "exact", attributes },
      near,
    );
  }
  await collector.drain();
  for (const [i, text] of texts.entries()) {
    const arrived = sink
      .tagged(String(i))
      .map(({ name, attributes, resource, headers }) => [name, attributes, resource[`set${text}`], headers["x-token"]]);
    expect(arrived, JSON.stringify(text)).toEqual([["exact", { [`match${text}`]: text }, text, inHeader(text)]]);
  }
});

test("a hanging or refusing backend costs only its own output, and its own metrics say so", async () => {
  const sink = await backend();
  const hanging = `http://127.0.0.1:${await listen(createServer(() => {}))}`;
  const refusing = `http://127.0.0.1:${await listen(createServer((_, response) => response.writeHead(401).end()))}`;
  const collector = await run(
    [
      route("shop", "mixed", { outputs: [output(hanging, {}, "hanging"), ...sink.outputs("mixed")] }),
      route("shop", "refused", { outputs: [output(refusing)] }),
      route("shop", "healthy", { outputs: sink.outputs("healthy") }),
      route("shop", "written", {
        signals: ["metrics"],
        outputs: [{ name: "main", remoteWrite: { endpoint: hanging } }],
      }),
    ],
    { queueSize: "256Ki" },
  );
  const tracker = new FlowTracker();
  const probe = async () => tracker.record(new Map([["pod", parseReading(await collector.ownMetrics())]]));
  await probe();
  await collector.send("traces", stamp("shop"), "first");
  await collector.send("metrics", stamp("shop"), "first");
  await eventually(async () => {
    await probe();
    for (const [name, failing] of [
      ["shop_mixed", "hanging"],
      ["shop_written", "main"],
    ])
      expect(tracker.flowOf(name)).toEqual({ state: "stalled", outputs: [failing] });
  });

  const names = ["first", "first"];
  for (let round = 0; round < 10; round++) {
    const more = Array.from({ length: 100 }, (_, i) => `${round} ${i} ${"x".repeat(500)}`);
    names.push(...more);
    await collector.send("traces", stamp("shop"), ...more);
    await eventually(() =>
      expect([sink.tagged("mixed").length, sink.tagged("healthy").length]).toEqual([names.length, names.length]),
    );
  }
  expect(sink.names("healthy")).toEqual(names.sort());
  expect(sink.names("mixed")).toEqual(names);
  await eventually(async () => {
    await collector.send("traces", stamp("shop"), "x".repeat(50_000));
    await probe();
    expect(["shop_mixed", "shop_refused", "shop_healthy"].map((name) => tracker.flowOf(name))).toEqual([
      { state: "dropping-some", outputs: ["hanging"] },
      { state: "dropping-all", outputs: ["main"] },
      { state: "flowing" },
    ]);
  });
});

test("a client certificate and basic authentication reach a backend with a private authority", async () => {
  const lifetimeMs = 3_600_000;
  const authority = await createAuthority({ commonName: "backend", lifetimeMs });
  const server = await issueLeaf(authority, {
    commonName: "backend",
    hosts: ["127.0.0.1"],
    usages: ["server"],
    lifetimeMs,
  });
  const client = await issueLeaf(authority, { commonName: "shop", usages: ["client"], lifetimeMs });
  const seen = [];
  const options = { ca: authority.certificate, cert: server.certificate, key: server.key, requestCert: true };
  const port = await listen(
    createTlsServer(
      options,
      receiveHttp((_, headers) => seen.push(headers.authorization)),
    ),
  );
  const values = {
    "ca.crt": authority.certificate.replaceAll("\n", "\\n"),
    "tls.crt": client.certificate,
    "tls.key": client.key,
    username: "é",
    password: "$$:\n",
  };
  const outputs = [
    output(`https://127.0.0.1:${port}`, { tls: { secretName: "backend" }, basicAuth: { secretName: "backend" } }),
  ];
  const collector = await run([secret("shop", "backend", values), route("shop", "secure", { outputs })]);
  await collector.send("logs", stamp("shop"), "hello");
  await collector.drain();
  expect(seen).toEqual([`Basic ${Buffer.from("é:$$:\n").toString("base64")}`]);
});

test("a pipeline selects by input and namespace, then transforms, then filters", async () => {
  const sink = await backend();
  const collector = await run([
    pipeline("Trace", "own-rules", {
      transform: [{ conditions: ['span.name == "rename"'], statements: ['set(span.name, "${env:CANARY}")'] }],
      filter: [{ conditions: ['span.name == "rename"', 'span.name == "noise"'] }],
      output: sink.pipelineOutput("traces"),
    }),
    pipeline("Metric", "collected", {
      input: {
        otlp: { enabled: false },
        prometheus: { enabled: true, namespaces: { include: ["shop"] } },
        runtime: { enabled: true, resources: { pod: { enabled: false } }, additionalMetrics: ["k8s.pod.uptime"] },
      },
      output: sink.pipelineOutput("metrics"),
    }),
    pipeline("Log", "containers", {
      input: { runtime: { containers: { exclude: ["proxy"] } } },
      output: sink.pipelineOutput("logs"),
    }),
  ]);
  await collector.send("traces", { ...stamp("shop"), "signalbox.label.app": "checkout" }, "rename", "noise");
  await collector.send("metrics", stamp("shop"), "pushed");
  await collector.send("metrics", stamp("shop", "prometheus"), "scraped", "up");
  await collector.send("metrics", stamp("other", "prometheus"), "elsewhere");
  await collector.send(
    "metrics",
    stamp("shop", "runtime"),
    "k8s.pod.phase",
    "k8s.pod.uptime",
    "container.uptime",
    "container.cpu.time",
  );
  await collector.send("metrics", { "signalbox.input": "runtime" }, "k8s.node.cpu.time");
  const json = JSON.stringify({
    msg: "paid",
    level: "warn",
    order: 7,
    trace_id: "a".repeat(32),
    trace_flags: "01",
    traceparent: `00-${"b".repeat(32)}-${"c".repeat(16)}-01`,
  });
  await collector.send("logs", stamp("shop", "logs"), json, "{broken}");
  await collector.send("logs", { ...stamp("shop", "logs"), "k8s.container.name": "proxy" }, "proxied");
  await collector.send("logs", stamp("kube-system", "logs"), "system");
  await collector.send("logs", stamp("shop", "forward"), "forwarded");
  await collector.drain();
  expect(sink.tagged("traces")).toMatchObject([{ name: "${env:CANARY}", resource: { "service.name": "checkout" } }]);
  expect(sink.names("metrics")).toEqual(["container.cpu.time", "k8s.node.cpu.time", "k8s.pod.uptime", "scraped"]);
  expect(sink.names("logs")).toEqual(["forwarded", "paid", "{broken}"]);
  expect(sink.items.find(({ name }) => name === "paid").attributes).toEqual({ order: "7", "log.original": json });
});
