// Against a real Fluentd, named by FLUENTD_BIN, with the plugins that docs/fluentd.md lists.
import { execFileSync } from "node:child_process";
import { appendFileSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { FluentdConfig } from "../../src/features/fluentd/api/fluentd-config.ts";
import { reloaderRights } from "../../src/features/fluentd/api/rights.ts";
import { ConfigError } from "../../src/features/fluentd/syntax/errors.ts";
import { parseConfig } from "../../src/features/fluentd/syntax/parse.ts";
import { printConfig } from "../../src/features/fluentd/syntax/print.ts";
import { loadConnection } from "../../src/kube/connection.ts";
import { sha256 } from "../../src/kube/json.ts";
import { Namespace, Pod } from "../../src/kube/kinds.ts";
import { readLimited, respond, serve } from "../../src/runtime/http.ts";
import { startCluster } from "../../src/sandbox/cluster.ts";
import { configText, lines, meaning } from "../support/fluentd/configs.ts";
import { NodeReloader, putConfig } from "../support/fluentd/reloader.ts";
import { grant } from "../support/identity.ts";
import { applyAsUser, range, untilCondition } from "../support/objects.ts";
import { freePort, Program, signalbox } from "../support/program.ts";
import { eventually } from "../support/wait.ts";

const { FLUENTD_BIN, FLUENTD_CONFIGS } = process.env;

/** Fluentd's own parser, with embedded Ruby kept as text and includes not followed. */
const THEIR_PARSER = `require 'fluent/config/v1_parser'
require 'json'
class Fluent::Config::V1Parser
  def eval_embedded_code(code) = code[1..-2]
  def eval_include(*) = nil
end
meaning = ->(e) { [e.name == 'ROOT' ? '' : e.name, e.arg, e.to_a, e.elements.map(&meaning)] }
$log = nil
trees = JSON.parse(File.read(File.join(__dir__, 'texts.json'), encoding: 'UTF-8')).map do |text|
  meaning.(Fluent::Config::V1Parser.parse(text, 'text', __dir__, Object.new))
rescue StandardError
  nil
end
File.write(File.join(__dir__, 'trees.json'), JSON.generate(trees))
exit!(0)
`;

function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "fluentd-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

function theirTrees(texts) {
  const folder = scratchFolder();
  const files = { "texts.json": JSON.stringify(texts), "parse.rb": THEIR_PARSER, "empty.conf": "" };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  execFileSync(FLUENTD_BIN, ["--dry-run", "-qq", "-r", join(folder, "parse.rb"), "-c", join(folder, "empty.conf")]);
  return JSON.parse(readFileSync(join(folder, "trees.json"), "utf8"));
}

function ourTree(text) {
  try {
    return parseConfig(text);
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
  }
}

function compareParsers(texts) {
  const ours = texts.map(ourTree);
  const theirs = theirTrees([...texts, ...ours.map((tree) => (tree ? printConfig(tree) : "<"))]);
  for (const [i, text] of texts.entries()) {
    const tree = ours[i] ? meaning(ours[i]) : null;
    expect.soft(theirs[i], text).toEqual(tree);
    expect.soft(theirs[texts.length + i], `as printed: ${text}`).toEqual(tree);
  }
  return ours.filter(Boolean).length;
}

test("Fluentd reads generated configs, and what we print of them, as we do", ({ skip }) => {
  skip(!FLUENTD_BIN, "FLUENTD_BIN is not set");
  // Whether `#{` closes is for Ruby to say, so only the generator's well-formed Ruby is compared.
  const texts = fc
    .sample(configText, { seed: 8, numRuns: 5000 })
    .filter((text) => !/#\{(?!ENV|\{ a|'\}'|a\.sub)/.test(text));
  expect(compareParsers(texts)).toBeGreaterThan(1500);
});

test("Fluentd reads a folder of real configs as we do", ({ skip }) => {
  skip(!FLUENTD_BIN || !FLUENTD_CONFIGS, "FLUENTD_BIN or FLUENTD_CONFIGS is not set");
  const names = readdirSync(FLUENTD_CONFIGS, { recursive: true }).filter((name) => name.endsWith(".conf"));
  expect(compareParsers(names.map((name) => readFileSync(join(FLUENTD_CONFIGS, name), "utf8")))).toBeGreaterThan(0);
});

test("events that go round in a loop are dropped, and other namespaces notice nothing", async ({ skip }) => {
  skip(!FLUENTD_BIN, "FLUENTD_BIN is not set");
  const folder = scratchFolder();
  const [input, output, logRoot] = ["in", "out", "log"].map((name) => join(folder, name));
  const retag = (pattern, tag) =>
    `<match ${pattern}> | @type retag | <rule> | key log | pattern /./ | tag ${tag} | </rule> | </match>`;
  const share = (to) => `<match **> | @type copy | <store> | @type share | with_namespace ${to} | </store> | </match>`;
  const onTo = (label) => `<match **> | @type copy | <store> | @type relabel | @label ${label} | </store> | </match>`;
  const configs = {
    grows: retag("**", "a.${tag}"),
    doubles: retag("**", "${tag}${tag}"),
    bounces: `${onTo("@IN")} | <label @IN> | ${retag("$tag(a)", "b")} | ${retag("**", "a")} | </label>`,
    ping: `${share("pong")} | <label @$from(pong)> | ${share("pong")} | </label>`,
    pong: `<label @$from(ping)> | ${share("ping")} | </label>`,
    sound: [
      `${retag("$thisns.web.*", "a")} | ${onTo("@L0")}`,
      ...range(31).map((i) => `<label @L${i}> | ${onTo(`@L${i + 1}`)} | </label>`),
      `<label @L31> | ${retag("$tag(a)", "b")} | <match $tag(b)> | @type file | path ${folder}/sound`,
      "<buffer> | flush_mode immediate | </buffer> | </match> | </label>",
    ].join(" | "),
  };
  const logOf = (namespace) => join(logRoot, "containers", `web_${namespace}_app-${sha256(namespace)}.log`);
  const say = (namespace, text) => appendFileSync(logOf(namespace), `2030-01-02T03:04:05Z stdout F ${text}\n`);
  for (const path of [input, join(logRoot, "containers")]) mkdirSync(path, { recursive: true });
  for (const [namespace, text] of Object.entries(configs)) {
    writeFileSync(join(input, `${namespace}.conf`), lines(text));
    say(namespace, "first");
  }
  const { code } = await signalbox(
    ...["fluentd", "--datasource=fs", `--fs-dir=${input}`, `--output-dir=${output}`, "--interval=0"],
    ...[`--log-root=${logRoot}`, "--journal=false", "--fluentd-rpc-port=0", "--allow-file"],
  );
  expect(code).toBe(0);
  expect(readdirSync(output).filter((name) => name.endsWith(".status"))).toEqual([]);

  const fluentd = new Program([FLUENTD_BIN, "-c", join(output, "fluent.conf")], {
    ...process.env,
    KUBERNETES_SERVICE_HOST: undefined,
  });
  onTestFinished(() => fluentd.stop());
  const dropped = (namespace) =>
    fluentd.lines.some((line) => /in a loop/.test(line) && line.includes(`kube.${namespace}.`));
  await eventually(() => {
    if (/stack level too deep/.test(fluentd.output)) return;
    expect([
      dropped("grows"),
      dropped("doubles"),
      dropped("bounces"),
      dropped("ping") || dropped("pong"),
    ]).not.toContain(false);
  });
  expect(
    fluentd.lines.filter((line) => /stack level too deep|exited unexpectedly|using configuration/.test(line)),
  ).toEqual([]);
  say("sound", "second");
  const written = () =>
    readdirSync(folder)
      .filter((name) => name.startsWith("sound."))
      .map((name) => readFileSync(join(folder, name), "utf8"));
  await eventually(() =>
    expect(
      written()
        .join()
        .match(/first|second/g),
    ).toEqual(["first", "second"]),
  );
});

test("each namespace's lines reach its own outputs and no other, through every macro and through reloads", async ({
  skip,
}) => {
  skip(!FLUENTD_BIN, "FLUENTD_BIN is not set");
  const cluster = await startCluster({ environment: process.env, node: "off" });
  const stop = new AbortController();
  const programs = [];
  onTestFinished(async (context) => {
    if (context.task.result?.state === "fail")
      console.error(programs.map(({ lines: all }) => all.slice(-40).join("\n")).join("\n\n"));
    await Promise.all(programs.map((program) => program.stop()));
    stop.abort();
    await cluster.stop();
  });
  const { client } = cluster;

  const received = {};
  const server = createServer(async (request, response) => {
    const records = String(await readLimited(request, 1 << 20))
      .trim()
      .split("\n");
    const output = request.url.slice(1);
    received[output] = [...(received[output] ?? []), ...records.map((record) => JSON.parse(record))];
    respond(response, 200, "");
  });
  const port = await serve(server, { host: "127.0.0.1", port: 0 }, stop.signal);
  const to = (name, buffer = "@type memory") =>
    `@type http | @id out | endpoint http://127.0.0.1:${port}/${name} | <buffer> | ${buffer} | flush_mode immediate | </buffer>`;
  const expected = {};
  const arrives = (more) => {
    for (const [output, texts] of Object.entries(more))
      expected[output] = [...(expected[output] ?? []), ...texts].sort();
    const texts = () =>
      Object.entries(received).map(([output, records]) => [
        output,
        records.map(({ log, message }) => log ?? message).sort(),
      ]);
    return eventually(() => expect(Object.fromEntries(texts())).toEqual(expected));
  };

  const [logRoot, kubeletRoot] = [join(cluster.directory, "log"), join(cluster.directory, "kubelet")];
  const append = (path, text) => {
    mkdirSync(dirname(path), { recursive: true });
    appendFileSync(path, `${text}\n`);
  };
  const raw = (namespace, pod, container, text) =>
    append(
      join(logRoot, "containers", `${pod}_${namespace}_${container}-${sha256(namespace + pod + container)}.log`),
      text,
    );
  const say = (namespace, pod, container, ...texts) =>
    raw(namespace, pod, container, texts.map((text) => `${new Date().toISOString()} stdout F ${text}`).join("\n"));

  const uids = {};
  const pods = {
    "shop/web.1": "web",
    "shop/api": "api",
    "shop-eu/web": "web",
    "bank/ledger": "ledger",
    "idle/job": "job",
  };
  for (const name of ["shop", "shop-eu", "bank", "audit", "idle"])
    await applyAsUser(client, Namespace, { metadata: { name } });
  for (const [key, app] of Object.entries(pods)) {
    const [namespace, name] = key.split("/");
    const containers = [
      { name: "app", image: "a", volumeMounts: [{ name: "logs", mountPath: "/logs" }] },
      { name: "proxy", image: "p" },
    ];
    const spec = { nodeName: "here", containers, volumes: [{ name: "logs", emptyDir: {} }] };
    const metadata = { namespace, name, labels: { "app.kubernetes.io/name": app }, finalizers: ["signalbox.dev/test"] };
    uids[key] = (await eventually(() => applyAsUser(client, Pod, { metadata, spec }))).metadata.uid;
  }

  const node = await NodeReloader.prepare(cluster, reloaderRights({ datasource: "crd" }));
  const ports = [`--fluentd-rpc-port=${await freePort()}`, `--fluentd-monitor-port=${await freePort()}`];
  const args = [
    ...["--datasource=crd", `--log-root=${logRoot}`, `--kubelet-root=${kubeletRoot}`, "--journal=false", ...ports],
    ...[
      "--allow-tag-expansion",
      "--meta-key=site",
      "--meta-values=zone=it's-a",
      "--reload-gap=1s",
      "--reload-timeout=20s",
    ],
  ];
  const start = async (...more) =>
    programs.push((await node.start([...args, ...more], { ...process.env, K8S_NODE_NAME: "here" })).program);
  await start(`--fluentd-binary=${FLUENTD_BIN}`);
  const configure = async (namespace, text, wanted) => {
    await putConfig(client, namespace, lines(text));
    return untilCondition(client, FluentdConfig, { namespace, name: "logs" }, wanted);
  };
  await configure(
    "kube-system",
    `<plugin central> | ${to("unused", "@type file | path /central")} | </plugin>
     <match k8s.** docker salt> | ${to("node").replace("@id out", "")} | </match>
     <after_tenants> | <match kube.**> | ${to("rest")} | </match> | </after_tenants>`,
  );
  const central = (name) => `@type central | endpoint http://127.0.0.1:${port}/${name}`;
  const share = "<store> | @type share | with_namespace audit | </store>";
  await Promise.all([
    configure(
      "shop",
      `<source> | @type mounted-file | path /logs/app.log | labels app.kubernetes.io/name=api | add_labels kind=file | </source>
       <match $labels(app_kubernetes_io/name=web, _container=proxy)> | @type null | </match>
       <match $labels(app.kubernetes.io/name={web,other})> | @type retag
         <rule> | key log | pattern /^(error)/ | tag $1 | </rule> | <rule> | key log | pattern /./ | tag calm.\${tag} | </rule>
       </match>
       <match $tag(error)> | ${central("shop-errors")} | </match>
       <match $labels(app.kubernetes.io/name=api, _container=app)> | @type copy
         ${share} | <store> | @type relabel | @label @OUT | </store>
       </match>
       <match **> | ${central("shop")} | </match>
       <label @OUT> | <match **> | ${to("shop-api")} | </match> | </label>`,
    ),
    configure(
      "shop-eu",
      `<match $thisns.**> | @type relabel | @label @OUT | </match> | <label @OUT> | <match **> | ${central("shop-eu")} | </match> | </label>`,
    ),
    configure("bank", `<filter **> | @type grep | </filter> | <match **> | ${to("bank")} | </match>`),
    configure(
      "audit",
      `<label @$from(shop)>
         <filter **> | @type record_modifier | <record> | log seen \${record['log'] || record['message']} | </record> | </filter>
         <match $labels(app.kubernetes.io/name=api)> | ${to("audit")} | </match>
       </label>
       <label @$from(bank)> | <match **> | ${to("never")} | </match> | </label>`,
    ),
  ]);
  await eventually(() => expect(["shop", "shop-eu", "bank", "audit"].every((name) => node.rules(name))).toBe(true));

  say("shop", "web.1", "app", "error one", "fine");
  say("shop", "web.1", "proxy", "noise");
  raw(
    "shop",
    "api",
    "app",
    "2030-01-02T03:04:05.123456789+01:00 stderr P in \n2030-01-02T03:04:06Z stderr P three \n2030-01-02T03:04:07Z stderr F parts",
  );
  raw(
    "shop-eu",
    "web",
    "app",
    JSON.stringify({ log: "from docker\n", stream: "stdout", time: "2030-01-02T03:04:05.1Z" }),
  );
  say("bank", "ledger", "app", "balance");
  say("idle", "job", "app", "unclaimed");
  append(join(kubeletRoot, "pods", uids["shop/api"], "volumes/kubernetes.io~empty-dir/logs/app.log"), "in a file");
  const nodeFiles = {
    "kubelet.log": "I0102 03:04:05.123456    77 main.go:1] kubelet",
    "docker.log": 'time="2030-01-02T03:04:05Z" level=info msg="docker"',
    "salt/minion": "2030-01-02 03:04:05,678 [salt.state ][INFO    ] salt",
    "kubernetes/kube-apiserver-audit.log": '{"kind":"Event"}',
  };
  for (const name of Object.keys(nodeFiles)) append(join(logRoot, name), "");

  // The metadata filter has no token here, so this cluster lets anyone read its Pods.
  await grant(cluster, "system:anonymous", [
    { apiGroups: [""], resources: ["pods", "namespaces"], verbs: ["get"] },
    { nonResourceURLs: ["/api", "/api/*"], verbs: ["get"] },
  ]);
  const connection = await loadConnection({ kubeconfig: cluster.kubeconfig });
  const SSL_CERT_FILE = join(cluster.directory, "ca-for-fluentd.crt");
  writeFileSync(SSL_CERT_FILE, (await connection.credentials()).tls.ca);
  const api = {
    KUBERNETES_SERVICE_HOST: "127.0.0.1",
    KUBERNETES_SERVICE_PORT: new URL(connection.server).port,
    SSL_CERT_FILE,
  };
  const fluentd = new Program([FLUENTD_BIN, "-c", join(node.folder, "fluent.conf")], {
    ...process.env,
    ...api,
  });
  programs.push(fluentd);
  await eventually(() => expect(fluentd.output).toContain("fluentd worker is now running"));
  for (const [name, text] of Object.entries(nodeFiles)) append(join(logRoot, name), text);
  await arrives({
    "shop-errors": ["error one"],
    shop: ["fine"],
    "shop-api": ["in three parts", "in a file"],
    audit: ["seen in three parts", "seen in a file"],
    "shop-eu": ["from docker\n"],
    bank: ["balance"],
    rest: ["unclaimed"],
    node: ["kubelet", "docker", "salt", '{"kind":"Event"}'],
  });
  expect(received.bank).toEqual([
    {
      log: "balance",
      stream: "stdout",
      site: { zone: "it's-a" },
      container_info: `${sha256("bankledgerapp")}-stdout`,
      docker: { container_id: sha256("bankledgerapp") },
      kubernetes: expect.objectContaining({ namespace_name: "bank", pod_name: "ledger", container_name: "app" }),
    },
  ]);
  expect(received["shop-api"].find(({ message }) => message)).toMatchObject({
    stream: "/logs/app.log",
    kubernetes: { labels: { kind: "file" } },
  });

  const change = async (namespace, text, notice) => {
    const before = node.program.lines.length;
    await configure(namespace, text);
    await eventually(() => expect(node.program.lines.slice(before).join()).toContain(notice));
  };
  await change("bank", `<match **> | ${to("bank-2")} | </match>`, "Fluentd has reloaded");
  await eventually(() => expect(fluentd.output).toMatch(/restart fluentd worker.*following tail of \S+ledger_bank/s));
  say("bank", "ledger", "app", "after a reload");
  await arrives({ "bank-2": ["after a reload"] });

  // With no dry run to stop it, a config that Fluentd refuses is taken back.
  await start();
  const refused = await configure("bank", "<match **> | @type nope | </match>", { status: "False" });
  expect(refused.status.error.message).toContain("Fluentd refused to reload");
  await eventually(() => expect(node.rules("bank")).toContain("bank-2"));
  say("bank", "ledger", "app", "after a refusal");
  await arrives({ "bank-2": ["after a refusal"] });

  await start(`--fluentd-binary=${FLUENTD_BIN}`);
  const detect = "<filter **> | @type detect_exceptions | languages java | multiline_flush_interval 1 | </filter>";
  await change("bank", `${detect} | <match **> | ${to("bank-3")} | </match>`, "Fluentd has restarted its worker");
  const trace = ["java.lang.IllegalStateException: no", "\tat a.B.c(B.java:1)", "\tat a.B.d(B.java:2)"];
  raw(
    "bank",
    "ledger",
    "app",
    [...trace, "next"].map((line) => JSON.stringify({ log: `${line}\n`, stream: "stderr" })).join("\n"),
  );
  say("shop", "web.1", "app", "error two");
  await arrives({ "bank-3": [`${trace.join("\n")}\n`, "next\n"], "shop-errors": ["error two"] });
});
