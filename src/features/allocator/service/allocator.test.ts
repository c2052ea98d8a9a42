import { setImmediate as turn } from "node:timers/promises";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { targetsPath } from "../../../../test/support/allocator/api.ts";
import { COLLECTOR_NAMESPACE, MemoryCluster, serveInMemory } from "../../../../test/support/allocator/in-memory.ts";
import { collectorPod, runningPod, sliceOf } from "../../../../test/support/allocator/objects.ts";
import { range } from "../../../../test/support/objects.ts";
import { eventually } from "../../../../test/support/wait.ts";
import { parseSamples, sumOf } from "../../../kube/exposition.ts";
import { Namespace, Node, Pod, PodMonitor, ReplicaSet, Secret, Service, ServiceMonitor } from "../../../kube/kinds.ts";
import { manifest } from "../../../kube/objects.ts";
import { secretData } from "../../../kube/secrets.ts";
import { parseYaml } from "../../../kube/yaml.ts";

const PORTS = [
  { name: "http", containerPort: 80 },
  { name: "metrics", containerPort: 90 },
];
const MONITORS = { prometheus_cr: { enabled: true, service_monitor_selector: {}, pod_monitor_selector: {} } };
const WEB = "serviceMonitor/shop/web/0";

const collector = (i) => collectorPod(COLLECTOR_NAMESPACE, `collector-${i}`, `node-${i}`);
const pod = (i, labels = {}, namespace = "shop") =>
  runningPod({ namespace, name: `pod-${i}`, labels }, `10.0.0.${i}`, PORTS, { nodeName: `node-${i % 2}` });
const service = (name, app = name, namespace = "shop") =>
  manifest(Service, { metadata: { namespace, name, labels: { app } } });
const jobs = (...scrape_configs) => ({ config: { scrape_configs } });

function monitor(name, endpoint = {}, spec = {}, namespace = "shop") {
  const endpoints = [{ port: "metrics", ...endpoint }];
  return manifest(ServiceMonitor, {
    metadata: { namespace, name },
    spec: { selector: { matchLabels: { app: name } }, endpoints, ...spec },
  });
}

function shop(...more) {
  const pods = [pod(1), pod(2)];
  return new MemoryCluster([
    collector(0),
    collector(1),
    ...pods,
    service("web"),
    sliceOf(service("web").metadata, pods),
    monitor("web"),
    ...more,
  ]);
}

async function start(cluster, config = MONITORS) {
  const running = await serveInMemory(cluster, config);
  onTestFinished(running.stop);
  return running;
}

const untilAddresses = (api, job, expected) =>
  eventually(async () => expect(await api.addresses(job)).toEqual(expected));
const untilJobs = (api, expected) =>
  eventually(async () => expect(Object.keys(await api.scrapeConfigs())).toEqual(expected));
const untilProblem = (api, text) => eventually(async () => expect((await api.problems()).join()).toContain(text));

test.each([Pod, Service, ServiceMonitor])("it answers 503 until it has listed $plural", async (kind) => {
  const cluster = shop();
  const release = cluster.hold(kind);
  const { api } = await start(cluster);
  for (const path of ["/readyz", "/scrape_configs", "/jobs", targetsPath(WEB, "collector-0")]) {
    const { status, text } = await api.get(path);
    expect(status).toBe(503);
    // A collector would take an empty body for a list of no jobs.
    expect(parseYaml(text)).toMatch(/^Not ready/);
  }
  expect((await api.get("/livez")).status).toBe(200);
  release();
  expect(await eventually(() => api.addresses(WEB))).toEqual(["10.0.0.1:90", "10.0.0.2:90"]);
});

test("a job's name is escaped as a query is, and what is unknown is empty", async () => {
  const { api } = await start(
    shop(),
    jobs({ job_name: "a b/c+é*", static_configs: [{ targets: ["a:1"] }] }, { job_name: "none" }),
  );
  const link = "/jobs/a+b%2Fc%2B%C3%A9%2A/targets";
  expect(await eventually(() => api.json("/jobs"))).toEqual({ "a b/c+é*": { _link: link } });
  const shares = await Promise.all(Object.values(await api.json(link)).map((share) => api.json(share._link)));
  expect(shares.flat()).toEqual([{ targets: ["a:1"], labels: { __address__: "a:1" } }]);
  expect(await api.json(`${link}?collector_id=stranger`)).toEqual([]);
  expect(await api.json(targetsPath("unknown", "collector-0"))).toEqual([]);
  for (const [path, status] of [
    ["/jobs/%E0/targets", 400],
    ["/explain", 400],
    ["/explain?job=x", 404],
    ["/other", 404],
  ]) {
    expect((await api.get(path)).status).toBe(status);
  }
});

test("jobs are served with no character that a YAML parser would refuse", async () => {
  const params = { odd: ["\u007f\u0085\uffff"] };
  const { api } = await start(shop(), jobs({ job_name: "job", params }));
  expect((await eventually(() => api.scrapeConfigs())).job.params).toEqual(params);
  expect((await api.get("/scrape_configs")).text).toMatch(/^[ -~]+$/);
});

test("with no collector selector, no Pod is given anything", async () => {
  const { api } = await start(shop(), { ...MONITORS, collector_selector: null });
  await eventually(async () => expect(await api.status()).toMatchObject({ ready: true, unassigned: { count: 2 } }));
  expect((await api.status()).collectors).toEqual({});
  await untilProblem(api, "collector_selector is not set");
});

test("a collector that stays unready loses its targets, with no further event", async () => {
  const cluster = shop();
  const { api } = await start(cluster, { ...MONITORS, collector_not_ready_grace_period: "200ms" });
  await eventually(async () => expect(Object.keys((await api.status()).collectors)).toHaveLength(2));
  const conditions = [{ type: "Ready", status: "False", lastTransitionTime: new Date().toISOString() }];
  cluster.put({ ...collector(1), status: { startTime: "2020-01-01T00:00:00Z", conditions } });
  await eventually(async () => expect((await api.status()).collectors).toEqual({ "collector-0": 2 }));
});

test("targets that relabel to the same thing are served once, unless filtering is off", async () => {
  const job = {
    job_name: "job",
    static_configs: [{ targets: ["a:2", "a:1", "b:1"] }, { targets: ["b:1"], labels: { __metrics_path__: "/other" } }],
    relabel_configs: [{ source_labels: ["__address__"], regex: "(.*):.*", target_label: "__address__" }],
  };
  const { api, configure } = await start(shop(), jobs(job));
  await untilAddresses(api, "job", ["a:1", "b:1", "b:1"]);
  expect((await api.explain({ target: "a:2" })).targets).toMatchObject([{ outcome: "duplicate" }]);
  configure({ ...jobs(job), filter_strategy: "" });
  await untilAddresses(api, "job", ["a:1", "a:2", "b:1", "b:1"]);
});

test("it explains who has a target, or which rule dropped it", async () => {
  const { api } = await start(shop(monitor("other")));
  const [{ collector: owner }] = (await eventually(() => api.targets(WEB))).filter(
    ({ targets }) => targets[0] === "10.0.0.1:90",
  );
  const { targets, truncated } = await api.explain({ pod: "shop/pod-1" });
  expect(truncated).toBe(false);
  expect(targets).toMatchObject([
    { job: WEB, address: "10.0.0.1:90", outcome: "assigned", collector: owner, labels: { job: "web", pod: "pod-1" } },
    { job: WEB, outcome: "dropped", reason: 'Rule 2 (keep) dropped it: "http" does not match "metrics".' },
    ...Array(2).fill({ job: "serviceMonitor/shop/other/0", rule: { index: 1, input: "web;true" } }),
  ]);
  expect((await api.explain({ target: "10.0.0.1" })).targets).toEqual(targets);
});

test("only the targets that changed are relabelled, and only by the jobs that select them", async () => {
  const cluster = shop(monitor("other"));
  const { api, allocator } = await start(cluster);
  await untilAddresses(api, WEB, ["10.0.0.1:90", "10.0.0.2:90"]);
  const samples = parseSamples((await api.get("/metrics")).text, "opentelemetry_allocator_");
  const metric = (name, labels) => sumOf(samples, `opentelemetry_allocator_${name}`, labels);
  expect([WEB, "serviceMonitor/shop/other/0"].map((job_name) => metric("targets", { job_name }))).toEqual([4, 0]);
  expect(["targets_remaining", "targets_per_collector", "collectors_discovered"].map((name) => metric(name))).toEqual([
    2, 2, 2,
  ]);

  const served = () => allocator.allocation.seats.flatMap((seat) => seat.entries().map(({ target }) => target));
  const before = served();
  cluster.put(pod(2, { new: "label" }));
  await eventually(() =>
    expect(served().filter((target) => !before.includes(target))).toMatchObject([{ address: "10.0.0.2:90" }]),
  );
});

test("watches are shared, and end with the last job that needs them", async () => {
  const cluster = shop(monitor("other", {}, {}, "blog"));
  const { api, configure } = await start(cluster, {
    ...MONITORS,
    ...jobs({ job_name: "pods", kubernetes_sd_configs: [{ role: "pod" }] }),
  });
  await eventually(() => api.addresses("pods"));
  // Collectors, two kinds of monitor, Pods, Services and slices.
  expect(cluster.watches).toBe(6);
  configure({});
  await eventually(() => expect(cluster.watches).toBe(1));
});

test("a slice of a dual-stack Service's second family is passed over", async () => {
  const second = {
    ...sliceOf({ namespace: "shop", name: "web" }, [runningPod({ name: "six" }, "fd00::1", PORTS)]),
    addressType: "IPv6",
  };
  const cluster = shop({ ...second, metadata: { ...second.metadata, name: "web-6" } });
  const { api } = await start(cluster);
  await untilAddresses(api, WEB, ["10.0.0.1:90", "10.0.0.2:90", "[fd00::1]:90"]);
  cluster.put({ ...service("web"), spec: { ipFamilyPolicy: "PreferDualStack", ipFamilies: ["IPv6", "IPv4"] } });
  await untilAddresses(api, WEB, ["[fd00::1]:90"]);
});

test("the metadata of nodes, namespaces and Deployments is attached on request", async () => {
  const owned = (object, kind, name) => ({
    ...object,
    metadata: { ...object.metadata, ownerReferences: [{ kind, name, controller: true }] },
  });
  const cluster = shop(
    owned(pod(1), "ReplicaSet", "web-abc"),
    owned(manifest(ReplicaSet, { metadata: { namespace: "shop", name: "web-abc" } }), "Deployment", "web"),
    manifest(Node, { metadata: { name: "node-1", labels: { zone: "a" } } }),
    manifest(Namespace, { metadata: { name: "shop", labels: { team: "red" } } }),
  );
  const kubernetes_sd_configs = [{ role: "pod", attach_metadata: { node: true, namespace: true, deployment: true } }];
  const { api } = await start(cluster, jobs({ job_name: "pods", kubernetes_sd_configs }));
  expect((await eventually(() => api.explain({ target: "10.0.0.1:80" }))).targets[0].discoveredLabels).toMatchObject({
    __meta_kubernetes_node_label_zone: "a",
    __meta_kubernetes_namespace_label_team: "red",
    __meta_kubernetes_pod_deployment_name: "web",
  });
  // The second Pod's node does not exist.
  expect((await api.explain({ pod: "shop/pod-2" })).targets).toEqual([]);
});

describe("monitors", () => {
  test("a bad one keeps its last good job, and the others notice nothing", async () => {
    const cluster = shop();
    const { api } = await start(cluster);
    const before = await eventually(() => api.scrapeConfigs());
    cluster.put(monitor("web", { interval: "often" }));
    cluster.put(monitor("other"));
    await untilProblem(api, "ServiceMonitor shop/web: spec.endpoints[0].interval must be a duration");
    await untilJobs(api, ["serviceMonitor/shop/other/0", WEB]);
    expect((await api.scrapeConfigs())[WEB]).toEqual(before[WEB]);
    cluster.delete(monitor("web"));
    await untilJobs(api, ["serviceMonitor/shop/other/0"]);
    expect(await api.problems()).toEqual([]);
  });

  test("an edit leaves least-weighted targets where they are", async () => {
    const pods = range(20).map((i) => pod(i + 1));
    const cluster = shop(...pods, sliceOf(service("web").metadata, pods));
    const { api } = await start(cluster, { ...MONITORS, allocation_strategy: "least-weighted" });
    const owners = async () =>
      (await api.targets(WEB)).map(({ targets, collector: name }) => `${targets} ${name}`).sort();
    const before = await eventually(owners);
    cluster.put(sliceOf(service("web").metadata, [...pods.slice(1), pods[0]]));
    cluster.put(monitor("web", { relabelings: [{ action: "drop", sourceLabels: ["pod"], regex: "none" }] }));
    await eventually(async () => expect(JSON.stringify(await api.scrapeConfigs())).toContain("none"));
    expect(await eventually(owners)).toEqual(before);
  });

  test("they are selected by label and by namespace, as those change", async () => {
    const namespace = (name, labels) => manifest(Namespace, { metadata: { name, labels } });
    const cluster = shop(monitor("web", {}, {}, "blog"), namespace("shop", { scraped: "yes" }), namespace("blog"));
    const prometheus_cr = {
      ...MONITORS.prometheus_cr,
      service_monitor_namespace_selector: { matchlabels: { scraped: "yes" } },
    };
    const { api, configure } = await start(cluster, { prometheus_cr });
    await untilJobs(api, [WEB]);
    cluster.put(namespace("blog", { scraped: "yes" }));
    await untilJobs(api, ["serviceMonitor/blog/web/0", WEB]);
    configure({ prometheus_cr: { ...prometheus_cr, deny_namespaces: ["shop"] } });
    await untilJobs(api, ["serviceMonitor/blog/web/0"]);
    configure({ prometheus_cr: { ...prometheus_cr, allow_namespaces: ["shop"] } });
    await untilJobs(api, [WEB]);
    configure({ prometheus_cr: { enabled: true, service_monitor_selector: { matchlabels: { other: "label" } } } });
    await untilJobs(api, []);
    configure({ prometheus_cr: { enabled: true } });
    await untilProblem(api, "No selector is set");
  });

  test("a credential is served only on request, and follows its Secret", async () => {
    const secret = (token) =>
      manifest(Secret, {
        metadata: { namespace: "shop", name: "login", resourceVersion: token },
        data: secretData({ token }),
      });
    const cluster = shop(
      secret("first"),
      monitor("web", { authorization: { credentials: { name: "login", key: "token" } } }),
    );
    const config = { prometheus_cr: { ...MONITORS.prometheus_cr, secret_namespaces: ["shop"] } };
    const { api, configure } = await start(cluster, config);
    const credentials = async () => (await api.scrapeConfigs())[WEB].authorization.credentials;
    expect(await eventually(credentials)).toBe("<secret>");
    await untilProblem(api, `job ${WEB}: Its credentials are served as "<secret>"`);
    configure({ ...config, allow_insecure_auth_secrets: true });
    expect(await credentials()).toBe("first");
    cluster.put(secret("second"));
    await eventually(async () => expect([await credentials(), await api.problems()]).toEqual(["second", []]));
  });
});

test("after any history, it serves what a fresh start would", async () => {
  const [id, app, namespace] = [
    fc.integer({ min: 1, max: 4 }),
    fc.constantFrom("a", "b"),
    fc.constantFrom("shop", "shop", "blog"),
  ];
  const collapse = { action: "labeldrop", regex: "pod|container" };
  const relabelings = fc.subarray([
    { action: "drop", sourceLabels: ["__meta_kubernetes_pod_label_app"], regex: "b" },
    { targetLabel: "__address__", replacement: "same:1" },
    collapse,
  ]);
  const object = fc.oneof(
    fc.tuple(id, app, namespace).map(([i, name, home]) => pod(i, { app: name }, home)),
    fc.tuple(app, app, namespace).map((args) => service(...args)),
    fc.tuple(app, namespace, fc.uniqueArray(id, { minLength: 1 })).map(([name, home, ids]) =>
      sliceOf(
        { namespace: home, name },
        ids.map((i) => pod(i, {}, home)),
      ),
    ),
    fc
      .tuple(app, relabelings, fc.boolean(), namespace)
      .map(([name, rules, any, home]) => monitor(name, { relabelings: rules }, { namespaceSelector: { any } }, home)),
    fc.tuple(app, relabelings).map(([name, rules]) =>
      manifest(PodMonitor, {
        metadata: { namespace: "shop", name: "pods" },
        spec: { selector: { matchLabels: { app: name } }, podMetricsEndpoints: [{ relabelings: rules }] },
      }),
    ),
    id.map(collector),
  );
  const step = fc.record({ object, remove: fc.nat(5).map((n) => n === 0), turns: fc.nat(3) });
  // Two blocks that find the same Pods, so that a job is told of one target twice.
  const twice = {
    job_name: "twice",
    kubernetes_sd_configs: [{ role: "pod" }, { role: "pod", namespaces: { names: ["shop"] } }],
  };
  const config = { ...MONITORS, ...jobs(twice) };
  const answers = ({ allocator }) => {
    expect(allocator.waitingFor ?? allocator.jobs.all().find((job) => job.unavailable)?.name).toBeUndefined();
    const shares = allocator.allocation.seats.flatMap((seat) =>
      allocator.jobs
        .all()
        .flatMap(({ name }) =>
          JSON.parse(seat.body(name)).map((group) => `${name} ${seat.name} ${JSON.stringify(group)}`),
        ),
    );
    return { configs: String(allocator.jobs.scrapeConfigs("masked")), shares: shares.sort() };
  };
  let fromMonitors = 0;
  await fc.assert(
    fc.asyncProperty(fc.array(step, { minLength: 10, maxLength: 60, size: "max" }), async (steps) => {
      const cluster = new MemoryCluster([collector(0)]);
      const veteran = await start(cluster, config);
      for (const { object: changed, remove, turns } of steps) {
        if (remove) cluster.delete(changed);
        else cluster.put(changed);
        for (const _ of range(turns)) await turn();
      }
      const fresh = await start(new MemoryCluster(cluster.objects.reverse()), config);
      const expected = await eventually(() => answers(fresh));
      await eventually(() => expect(answers(veteran)).toEqual(expected));
      fromMonitors += expected.shares.filter((line) => line.includes("Monitor/")).length;
    }),
    { seed: 4, numRuns: 60, endOnFailure: true },
  );
  expect(fromMonitors).toBeGreaterThan(100);
});
