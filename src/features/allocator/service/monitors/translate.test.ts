import { expect, test } from "vitest";
import { createAuthority } from "../../../../pki/certificates.ts";
import { formatProblems } from "../../../../runtime/problems.ts";
import { seedLabels } from "../config/scrape-config.ts";
import { parseSettings } from "../config/settings.ts";
import { targetsOf } from "../discovery/listed.ts";
import { compileRules } from "../relabel/relabel.ts";
import { MONITOR_KINDS, translateMonitor } from "./translate.ts";

const [ours, other] = await Promise.all(
  ["a", "b"].map((commonName) => createAuthority({ commonName, lifetimeMs: 1e6 })),
);
const CONTENTS = {
  "Secret login": { user: "ada", password: "hunter2", cert: ours.certificate, key: ours.key, other: other.key },
  "ConfigMap trust": { ca: ours.certificate },
};
const login = (key) => ({ name: "login", key });

function translate(kind, spec, prometheus_cr = {}) {
  const settings = parseSettings(JSON.stringify({ collector_namespace: "otel", prometheus_cr }), {}, {}).prometheus_cr;
  const lookup = (type, name) =>
    CONTENTS[`${type} ${name}`] ? new Map(Object.entries(CONTENTS[`${type} ${name}`])) : { error: "does not exist" };
  const type = MONITOR_KINDS.find((candidate) => candidate.kind.kind === kind);
  return translateMonitor(type, { metadata: { namespace: "shop", name: "web" }, spec }, settings, lookup);
}

function configs(...args) {
  const result = translate(...args);
  if (!result.ok) throw new Error(formatProblems(result.problems));
  return result.value.map(({ config }) => config);
}

/** The labels that a target ends with, given its `__meta_kubernetes_` ones. Undefined if it is dropped. */
function outcome(config, meta, address = "10.0.0.1:80") {
  const labels = Object.fromEntries(Object.entries(meta).map(([name, value]) => [`__meta_kubernetes_${name}`, value]));
  const verdict = compileRules(
    config.relabel_configs,
    seedLabels(config),
  )(targetsOf([{ targets: [address], labels }])[0]);
  if (!verdict.kept) return undefined;
  const result = {};
  verdict.labels.forEach((name, value) => {
    if (!/^__(meta|tmp|s|metrics)/.test(name)) result[name] = value;
  });
  return result;
}

test("a ServiceMonitor keeps its port of the Services that it selects, and labels it", () => {
  const matchExpressions = [{ key: "canary", operator: "DoesNotExist" }];
  const [config] = configs("ServiceMonitor", {
    selector: { matchLabels: { "app.io/v": "1.2" }, matchExpressions },
    jobLabel: "app.io/v",
    podTargetLabels: ["team"],
    endpoints: [
      {
        port: "metrics",
        interval: "5s",
        relabelings: [{ action: "Uppercase", sourceLabels: ["pod"], targetLabel: "pod" }],
      },
    ],
  });
  expect(config).toMatchObject({
    job_name: "serviceMonitor/shop/web/0",
    scrape_interval: "5s",
    scrape_timeout: "5s",
    kubernetes_sd_configs: [{ role: "endpointslice", namespaces: { names: ["shop"] } }],
  });
  const meta = {
    namespace: "shop",
    service_name: "front",
    service_label_app_io_v: "1.2",
    service_labelpresent_app_io_v: "true",
    endpointslice_port_name: "metrics",
    pod_name: "web-1",
    pod_label_team: "red",
  };
  expect(outcome(config, meta)).toEqual({
    __address__: "10.0.0.1:80",
    instance: "10.0.0.1:80",
    job: "1.2",
    namespace: "shop",
    service: "front",
    pod: "WEB-1",
    team: "red",
    endpoint: "metrics",
  });
  const changes = [
    { service_label_app_io_v: "1x2" },
    { service_labelpresent_canary: "true" },
    { endpointslice_port_name: "http" },
    { pod_phase: "Failed" },
  ];
  for (const change of changes) expect(outcome(config, { ...meta, ...change })).toBeUndefined();
});

test("a PodMonitor picks a port by name or by number, in the namespaces that it names", () => {
  const [named, numbered] = configs("PodMonitor", {
    namespaceSelector: { any: true },
    podMetricsEndpoints: [{ port: "metrics" }, { portNumber: 80, filterRunning: false }],
  });
  expect(named.kubernetes_sd_configs[0].namespaces).toBeUndefined();
  expect(outcome(named, { pod_container_port_name: "metrics" })).toMatchObject({
    job: "shop/web",
    endpoint: "metrics",
  });
  expect(outcome(numbered, { pod_container_port_number: "80", pod_phase: "Failed" })).toBeDefined();
  expect(outcome(numbered, { pod_container_port_number: "8080" })).toBeUndefined();
});

test("a Probe sends its targets to the prober", () => {
  const spec = { prober: { url: "blackbox:9115" }, module: "http_2xx", jobName: "probes" };
  const common = { __address__: "blackbox:9115", __param_module: "http_2xx", job: "probes" };
  const [listed] = configs("Probe", { ...spec, targets: { staticConfig: { static: ["https://a.example"] } } });
  expect(listed).toMatchObject({ metrics_path: "/probe", static_configs: [{ labels: { namespace: "shop" } }] });
  expect(outcome(listed, {}, "https://a.example")).toEqual({
    ...common,
    __param_target: "https://a.example",
    instance: "https://a.example",
  });
  const [found] = configs("Probe", { ...spec, targets: { ingress: {} } });
  const meta = { ingress_scheme: "https", ingress_path: "/cart", ingress_name: "web" };
  expect(outcome(found, meta, "a.example")).toMatchObject({
    ...common,
    instance: "https://a.example/cart",
    ingress: "web",
  });
});

test("a ScrapeConfig's blocks are renamed, and those that the service lacks are named", () => {
  const { value, warnings } = translate("ScrapeConfig", {
    scheme: "HTTPS",
    dnsSDConfigs: [{ names: ["a"], refreshInterval: "1m" }],
    kubernetesSDConfigs: [{ role: "Node" }],
    httpSDConfigs: [{ url: "http://sd", authorization: { credentials: login("password") } }],
    consulSDConfigs: [{ server: "consul" }],
  });
  expect(warnings).toEqual([]);
  expect(value[0]).toMatchObject({
    unsupported: ["consulSDConfigs"],
    config: {
      scheme: "https",
      dns_sd_configs: [{ type: "SRV", refresh_interval: "1m" }],
      kubernetes_sd_configs: [{ role: "node" }],
      http_sd_configs: [{ authorization: { type: "Bearer", credentials: "hunter2" } }],
    },
  });
});

test("a scrape class supplies what the monitor leaves open", () => {
  const scrape_classes = [
    {
      name: "mesh",
      default: true,
      tlsConfig: { caFile: "/mesh/ca" },
      authorization: { credentialsFile: "/mesh/token" },
      relabelings: [{ targetLabel: "by", replacement: "class" }],
    },
  ];
  const own = {
    basicAuth: { username: login("user"), password: login("password") },
    tlsConfig: { ca: { configMap: { name: "trust", key: "ca" } } },
    relabelings: [{ sourceLabels: ["by"], targetLabel: "by", replacement: "$1, then monitor" }],
  };
  const [bare, full] = configs(
    "ServiceMonitor",
    { endpoints: [{ bearerTokenSecret: { key: "" } }, own] },
    { scrape_classes },
  );
  expect(bare).toMatchObject({
    tls_config: { ca_file: "/mesh/ca" },
    authorization: { credentials_file: "/mesh/token" },
  });
  expect([full.tls_config, full.authorization, full.basic_auth]).toEqual([
    { ca: ours.certificate },
    undefined,
    { username: "ada", password: "hunter2" },
  ]);
  expect(outcome(full, {}).by).toBe("class, then monitor");
});

test("where files are denied, only the endpoints that read one are left out", () => {
  const endpoints = [{ bearerTokenFile: "/token" }, { tlsConfig: { caFile: "/ca" } }, {}];
  const { value, warnings } = translate("ServiceMonitor", { endpoints }, { deny_fs_access_through_sms: true });
  expect(value.map(({ config }) => config.job_name)).toEqual(["serviceMonitor/shop/web/2"]);
  expect(warnings.map(({ field }) => field)).toEqual(["spec.endpoints[0]", "spec.endpoints[1]"]);
});

test.each([
  [
    { endpoints: [{ relabelings: [{ action: "replace" }] }] },
    "spec.endpoints[0].relabelings[0].targetLabel must be set",
  ],
  [
    { endpoints: [{ basicAuth: { password: login("pin") } }] },
    'spec.endpoints[0].basicAuth.password names Secret login, which has no key "pin"',
  ],
  [
    { endpoints: [{ tlsConfig: { ca: { secret: { name: "x", key: "y" } } } }] },
    "tlsConfig.ca.secret names Secret x, which does not exist",
  ],
  [
    { endpoints: [{ scrapeTimeout: "1m" }] },
    "spec.endpoints[0] makes a job whose scrape_timeout is longer than the interval, 30s",
  ],
  [{ endpoints: [{ path: "/${env:HOME}" }] }, "spec.endpoints[0].path uses the variable HOME"],
  [
    { endpoints: [{ relabelings: Array(300).fill({ action: "keep", regex: "a{1000}" }) }] },
    "spec has more than 200000 characters",
  ],
  [{ endpoints: "all" }, "spec.endpoints must be a list"],
  [{ scrapeClass: "none" }, 'spec.scrapeClass names "none"'],
  [{ selector: { matchExpressions: [{ key: "a", operator: "Is" }] } }, "spec.selector matchExpressions[0].operator"],
])("a monitor is refused, by field: %#", (spec, message) => {
  expect(() => configs("ServiceMonitor", spec)).toThrow(message);
});

const proxied = (proxyUrl) => ({ endpoints: [{ proxyUrl }] });
const secured = (tlsConfig) => ({ endpoints: [{ tlsConfig }] });
const dropping = (regex) => ({ endpoints: [{ metricRelabelings: [{ action: "drop", regex }] }] });

test.each([
  ...["http://a/%zz", "http://a/\n", "http://a\\b", "http://a%41", "http://u:p^@a", " http://a", "http://a#%"].map(
    (url) => [proxied(url), "proxy_url must be a URL"],
  ),
  ...["9999EB", `${"9".repeat(20)}B`, "1KB1KiB"].map((bodySizeLimit) => [{ bodySizeLimit }, "must be a size"]),
  ...["Emoji", "Garay", "Old_Italic"].map((name) => [
    dropping(`[\\p{${name}}]`),
    `do not know the Unicode class ${name}`,
  ]),
  [{ endpoints: [{ params: { 0: [], "$(SHARD)": [] } }] }, "params must not have $(SHARD)"],
  [secured({ ca: { secret: login("user") } }), "spec.endpoints[0].tlsConfig has a ca that is not"],
  [secured({ cert: { secret: login("cert") }, keySecret: login("other") }), "not the certificate's key"],
  [secured({ minVersion: "TLS13", maxVersion: "TLS12" }), "minVersion above"],
])("one monitor cannot make collectors refuse everybody's jobs: %#", (spec, message) => {
  expect(() => configs("ServiceMonitor", spec)).toThrow(message);
});

test.each([
  ...["socks5://u:p%40@[::1]:1080", "http://a.b/c d?e=%#f", "proxy:3128"].map(proxied),
  ...["0", "1.5GB", "1GiB512MiB"].map((bodySizeLimit) => ({ bodySizeLimit, endpoints: [{}] })),
  dropping("\\p{Greek}\\p{^Lu}\\\\p{Emoji}"),
  secured({ cert: { secret: login("cert") }, keySecret: login("key") }),
])("what collectors do take is served: %#", (spec) => {
  expect(configs("ServiceMonitor", spec)).toHaveLength(1);
});

test("whatever value is put wherever in a monitor, the answer is a job or a named problem", () => {
  const rules = [{ action: "hashmod", sourceLabels: ["a"], modulus: 2, targetLabel: "b", regex: "c", separator: "d" }];
  const selector = { matchLabels: { a: "b" }, matchExpressions: [{ key: "a", operator: "In", values: ["b"] }] };
  const endpoint = {
    port: "a",
    scheme: "http",
    interval: "1m",
    params: { a: ["b"] },
    proxyUrl: "http://a",
    relabelings: rules,
  };
  const specs = {
    ServiceMonitor: { selector, serviceDiscoveryRole: "Endpoints", targetLabels: ["a"], endpoints: [endpoint] },
    Probe: { prober: { url: "a" }, targets: { ingress: { selector, relabelingConfigs: rules } } },
    ScrapeConfig: {
      staticConfigs: [{ targets: ["a"], labels: { a: "b" } }],
      dnsSDConfigs: [{ names: ["a"], type: "A", port: 1 }],
      kubernetesSDConfigs: [{ role: "Pod", selectors: [{ role: "Pod", label: "a", field: "a=b" }] }],
    },
  };
  const variants = (value, odd) =>
    typeof value === "object"
      ? Object.entries(value).flatMap(([key, item]) =>
          [odd, ...variants(item, odd)].map((changed) => Object.assign(structuredClone(value), { [key]: changed })),
        )
      : [];
  for (const odd of [null, "", "(", -1, true, [], [{}], { a: [] }]) {
    for (const [kind, spec] of Object.entries(specs)) {
      for (const variant of variants(spec, odd)) {
        expect(formatProblems(translate(kind, variant).problems ?? [])).not.toContain("could not be read");
      }
    }
  }
});
