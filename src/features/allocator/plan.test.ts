import { describe, expect, test } from "vitest";
import {
  allocator,
  applied,
  collector,
  configOf,
  fileOf,
  job,
  renderOtel,
  scraper,
} from "../../../test/support/collector/fixtures.ts";
import { sha256 } from "../../kube/json.ts";
import { ConfigMap, Deployment, NetworkPolicy, Secret } from "../../kube/kinds.ts";
import { TargetAllocator } from "./api/resource.ts";
import { Certificate } from "./certificates.ts";
import { neededRights } from "./needs.ts";
import { parseSettings } from "./service/config/settings.ts";

const file = (result, name = "shared") => fileOf(result.one(ConfigMap, `${name}-targetallocator`));
const jobs = (result) => file(result).config?.scrape_configs ?? [];
const jobNames = (result) => jobs(result).map(({ job_name }) => job_name);
const template = (result) => result.one(Deployment).spec.template;
const OURS = { signalboxImage: "signalbox:1" };

describe("several collectors", () => {
  test("all their Pods are selected, and equal jobs collapse", async () => {
    const result = await renderOtel([
      allocator({ scrapeConfigs: [job("db")] }),
      scraper("b", [job("db"), job("web")]),
      scraper("a", [job("db")]),
    ]);
    expect(jobNames(result)).toEqual(["db", "web"]);
    expect(file(result).collector_selector.matchexpressions).toEqual([
      { key: "app.kubernetes.io/instance", operator: "In", values: ["default.a", "default.b"] },
    ]);
    expect(result.warnings).toEqual([]);
  });

  test("different jobs of one name are all served, with their job label, and reported", async () => {
    const result = await renderOtel([
      allocator(),
      scraper("a", [job("d.b"), job("d.b/b")]),
      scraper("b", [job("d.b", "other:1")]),
    ]);
    expect(jobNames(result)).toEqual(["d.b", "d.b/b", "d.b/b-2"]);
    expect(jobs(result)[2].relabel_configs).toEqual([
      { action: "replace", source_labels: ["job"], regex: "d\\.b/b-2", target_label: "job", replacement: "d.b" },
    ]);
    expect(result.warnings).toEqual([expect.stringContaining('"d.b" in b, served as "d.b/b-2"')]);
  });

  test("one whose spec is refused keeps its place and its jobs, while another's edits go through", async () => {
    const before = await renderOtel([
      allocator(),
      scraper("a", [job("x")]),
      scraper("b", [job("x", "other:1"), job("gone")]),
    ]);
    const broken = collector({ config: {} }, { name: "a" });
    const after = await renderOtel([allocator(), broken, scraper("b", [job("x", "other:1")]), ...applied(before)]);
    expect(jobs(after)).toEqual(jobs(before).slice(0, 2));
    expect(file(after).collector_selector).toEqual(file(before).collector_selector);
    expect(after.warnings).toContainEqual(expect.stringContaining("has a, whose spec is refused"));
  });

  test("one that was never accepted gets no targets", async () => {
    const result = await renderOtel([allocator(), scraper("a", [job("x")], { ports: [{ port: 0 }] })]);
    expect(file(result).collector_selector).toBeNull();
  });
});

describe("a collector's jobs", () => {
  const given = (fields, spec) => renderOtel([allocator(), scraper("a", [{ ...job("db"), ...fields }], spec)]);

  test("lose the collector's escaping everywhere that it changes their meaning", async () => {
    const rule = { regex: "a\\$$(?P<n>.*)$$", replacement: "$$1 ${n}", target_label: "$$2" };
    const [served] = jobs(await given({ relabel_configs: [rule], basic_auth: { password: "pa$$word" } }));
    expect(served.relabel_configs).toEqual([{ regex: "a\\$(?P<n>.*)$$", replacement: "$1 ${n}", target_label: "$2" }]);
    expect(served.basic_auth.password).toBe("pa$word");
  });

  test("have plain variables resolved, and others refused by field", async () => {
    const fields = { metrics_path: "/${env:AREA}/${env:UNSET:-metrics}" };
    expect(jobs(await given(fields, { env: [{ name: "AREA", value: "eu" }] }))[0].metrics_path).toBe("/eu/metrics");
    const { errors } = await given(fields, {
      env: [{ name: "AREA", valueFrom: { secretKeyRef: { name: "s", key: "k" } } }],
    });
    expect(errors).toEqual([expect.stringContaining("scrape_configs[0].metrics_path uses the variable AREA")]);
  });
});

describe("what our service would refuse", () => {
  const bad = { ...job("new"), relabel_configs: [{ action: "keep", regex: "(" }] };
  const withGlobal = (name, global, spec, given = [job(name)]) => {
    const config = configOf({ prometheus: { config: { global, scrape_configs: given } } }, undefined, "metrics");
    return scraper(name, [], { config, ...spec });
  };
  const expectServable = (result) =>
    parseSettings(JSON.stringify(file(result)), { collector_namespace: "default" }, {});

  test.each([
    [{ scrapeConfigs: [bad] }, "spec.scrapeConfigs[0].relabel_configs[0].regex is not a usable RE2 pattern"],
    [{ global: { scrape_interval: "often" } }, "spec.global.scrape_interval must be a duration"],
    [{ prometheusCR: { enabled: true, scrapeClasses: [{}] } }, "spec.prometheusCR.scrapeClasses[0].name"],
    [{ prometheusCR: { enabled: true, scrapeProtocols: ["Text"] } }, "spec.prometheusCR.scrapeProtocols[0]"],
  ])("in the allocator's spec is refused by field, unless another image runs: %#", async (spec, message) => {
    expect((await renderOtel([allocator(spec)], OURS)).errors).toEqual([expect.stringContaining(message)]);
    expect((await renderOtel([allocator(spec)])).errors).toEqual([]);
  });

  test.each([
    [scraper("a", [bad]), "scrape_configs[0].relabel_configs[0].regex is not"],
    [withGlobal("a", { scrape_interval: "often" }), "global.scrape_interval must be"],
  ])("in one collector leaves its earlier jobs, and the others' edits go through: %#", async (faulty, message) => {
    const before = await renderOtel([allocator(), scraper("a", [job("old")]), scraper("b", [job("x")])], OURS);
    const after = await renderOtel([allocator(), faulty, scraper("b", [job("y")]), ...applied(before)], OURS);
    expect(expectServable(after).jobs.map(({ config }) => config.job_name)).toEqual(["old", "y"]);
    expect(after.warnings).toEqual([
      expect.stringContaining(`In the collector a, spec.config.receivers.prometheus.config.${message}`),
    ]);
  });

  test("includes a job that does not fit another collector's global section", async () => {
    const slow = withGlobal("b", { scrape_interval: "1m" }, {}, [{ ...job("b"), scrape_timeout: "30s" }]);
    const result = await renderOtel([allocator(), withGlobal("a", { scrape_interval: "15s" }), slow], OURS);
    expect(expectServable(result).jobs).toHaveLength(1);
    expect(result.warnings.join()).toContain("scrape_timeout is longer than the interval, 15s");
  });

  test("does not include a value that only the service knows, and a mistyped field is named", async () => {
    const scrapeConfigs = [
      { ...job("a"), scrape_interval: "${env:EVERY}" },
      { ...job("b"), relabel_config: [] },
    ];
    const { errors, warnings } = await renderOtel([allocator({ scrapeConfigs }), scraper("a", [])], OURS);
    expect([errors, warnings]).toEqual([[], [expect.stringContaining('Did you mean "relabel_configs"?')]]);
  });

  test("does not include a collector's variables, which are resolved in its global section too", async () => {
    const global = { scrape_interval: "${env:EVERY}", sample_limit: "${LIMIT}", external_labels: { pod: "${POD}" } };
    const env = Object.entries({ EVERY: "5s", LIMIT: "100" }).map(([name, value]) => ({ name, value }));
    const result = await renderOtel([allocator(), withGlobal("a", global, { env })]);
    expect(expectServable(result).jobs[0].config).toMatchObject({ scrape_interval: "5s", sample_limit: 100 });
    expect(file(result).config.global.external_labels).toEqual(global.external_labels);
  });
});

describe("taking over", () => {
  test("a file that says the same in another release's layout is kept, so the Pods are too", async () => {
    const objects = [allocator({ prometheusCR: { enabled: true } }), scraper("a", [job("db")])];
    const ours = (await renderOtel(objects)).one(ConfigMap, "shared-targetallocator");
    const text = JSON.stringify(fileOf(ours), (key, value) => (/_namespace_selector$/.test(key) ? undefined : value));
    const theirs = { ...ours, metadata: { ...ours.metadata, annotations: {} }, data: { "targetallocator.yaml": text } };
    const { annotations } = template(await renderOtel([...objects, theirs])).metadata;
    expect(annotations).toEqual({ "opentelemetry-targetallocator-config/hash": sha256(text) });
  });

  test("an embedded allocator's Pods keep the tracking keys that the TargetAllocator no longer has", async () => {
    const marks = {
      labels: { "argocd.argoproj.io/instance": "x" },
      annotations: { "argocd.argoproj.io/tracking-id": "y" },
    };
    const spec = { mode: "statefulset", config: configOf({ prometheus: {} }), targetAllocator: { enabled: true } };
    const result = await renderOtel([collector(spec, marks)]);
    expect(JSON.stringify(result.one(TargetAllocator))).not.toContain("argocd");
    expect(template(result).metadata).toMatchObject(marks);
  });

  test("an embedded allocator is handed over together with its collector", async () => {
    const spec = {
      mode: "statefulset",
      config: configOf({ prometheus: {} }),
      targetAllocator: { enabled: true },
      managementState: "unmanaged",
    };
    const result = await renderOtel([collector(spec, { labels: { "signalbox.dev/manage": "true" } })]);
    expect(result.one(TargetAllocator).spec.managementState).toBe("unmanaged");
    expect(JSON.stringify(template(result))).not.toContain("signalbox.dev");
  });
});

test("the Pod runs Signalbox's own service only if the resource names no image", async () => {
  const container = async (spec, flags) =>
    template(await renderOtel([allocator({ args: { a: "1" }, ...spec })], flags)).spec.containers[0];
  expect(await container({}, OURS)).toMatchObject({ image: "signalbox:1", args: ["allocator", "--a=1"] });
  expect(await container({ image: "mine:2" }, OURS)).toMatchObject({ image: "mine:2", args: ["--a=1"] });
  expect((await container({}, { imageRegistry: "mirror.example" })).image).toMatch(
    /^mirror\.example\/.*target-allocator:/,
  );
});

describe("mutual TLS", () => {
  const withTls = (mtls) => renderOtel([allocator({ mtls: { enabled: true, ...mtls } })]);
  const pair = { certificateSecret: { name: "leaf" }, keySecret: { name: "leaf", key: "k" } };
  const tls = {
    certificateAuthorityCertificate: { configMap: { name: "ca" } },
    serverCertificate: pair,
    clientCertificate: pair,
  };

  test.each([
    [{}, 3, 0],
    [{ useCertManager: false }, 0, 3],
    [{ useCertManager: false, tls }, 0, 0],
  ])("%j makes %i Certificates and %i Secrets", async (mtls, certificates, secrets) => {
    const result = await withTls(mtls);
    expect([result.all(Certificate).length, result.all(Secret).length, result.errors]).toEqual([
      certificates,
      secrets,
      [],
    ]);
  });

  test("the user's files are mounted one by one, from one volume for each source", async () => {
    const { volumes, containers } = template(await withTls({ useCertManager: false, tls })).spec;
    expect(volumes.slice(1)).toEqual([
      { name: "shared-ta-server-cert-0", configMap: { name: "ca" } },
      { name: "shared-ta-server-cert-1", secret: { secretName: "leaf" } },
    ]);
    expect(containers[0].volumeMounts.slice(1).map(({ mountPath, subPath }) => `${mountPath} ${subPath}`)).toEqual([
      "/tls/ca.crt ca.crt",
      "/tls/tls.crt tls.crt",
      "/tls/tls.key k",
    ]);
  });
});

test.each([
  [
    { mtls: { enabled: true, useCertManager: false, tls: { certificateAuthorityCertificate: {} } } },
    "spec.mtls.tls.serverCertificate is missing",
  ],
  [{ prometheusCR: { allowNamespaces: ["a"], denyNamespaces: ["b"] } }, "has both allowNamespaces and denyNamespaces"],
  [{ allocationStrategy: "least-weighted", podDisruptionBudget: { minAvailable: 1 } }, "spec.podDisruptionBudget"],
  [{ scrapeConfigs: [{}] }, "spec.scrapeConfigs[0] has no job_name"],
])("%j is refused", async (spec, message) => {
  expect((await renderOtel([allocator(spec)])).errors).toContainEqual(expect.stringContaining(message));
});

test.each([
  [{}, "status.collectors is empty, so no target is assigned"],
  [{ prometheusCR: { enabled: true } }, "has no selector, so it selects nothing"],
  [{ scrapeConfigs: [{ job_name: "vm", ec2_sd_configs: [{}] }] }, 'job "vm" uses ec2_sd_configs'],
  [{ scrapeConfigs: [{ ...job("db"), basic_auth: { password: "hunter2" } }] }, 'job "db" has a credential'],
])("%j is warned of", async (spec, message) => {
  const { warnings } = await renderOtel([allocator(spec)], OURS);
  expect(warnings).toContainEqual(expect.stringContaining(message));
  expect(warnings.join()).not.toContain("hunter2");
});

test("the NetworkPolicy names no address, and the strict policy denies files and gives no egress", async () => {
  const objects = [allocator({ networkPolicy: { enabled: true }, prometheusCR: { enabled: true } })];
  expect((await renderOtel(objects)).one(NetworkPolicy).spec.egress).toEqual([{}]);
  const strict = await renderOtel(objects, { tenantPolicy: "strict" });
  expect(strict.one(NetworkPolicy).spec.policyTypes).toEqual(["Ingress"]);
  expect(file(strict).prometheus_cr.deny_fs_access_through_sms).toBe(true);
});

test("the rights asked for follow the jobs and the allowed namespaces", () => {
  const spec = { prometheusCR: { enabled: true, podMonitorSelector: {}, allowNamespaces: ["shop"] } };
  const rights = neededRights(
    TargetAllocator.spec.parse(spec),
    [{ kubernetes_sd_configs: [{ role: "node" }] }],
    "ops",
  ).filter(({ verb }) => verb === "watch");
  expect(rights.map(({ resource, namespace }) => `${resource} ${namespace}`)).toEqual([
    "pods ops",
    "podmonitors shop",
    "pods shop",
    "nodes undefined",
  ]);
});
