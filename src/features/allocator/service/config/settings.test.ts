import { expect, test } from "vitest";
import { withoutSecrets } from "./http-client.ts";
import { parseSettings } from "./settings.ts";

const parse = (text, environment = {}, previous = undefined) =>
  parseSettings(text, { collector_namespace: "otel" }, environment, previous);
const withJob = (job, global = "{}") => `config: {global: ${global}, scrape_configs: [{job_name: a, ${job}}]}`;
const jobOf = (...args) => parse(withJob(...args)).jobs[0].config;

test("it reads what an operator writes", () => {
  const settings = parse(`
    collector_not_ready_grace_period: 1m0s
    collector_selector: {matchlabels: {app: a}, matchexpressions: [{key: b, operator: Exists, values: []}]}
    filter_strategy: ""
    prometheus_cr: {enabled: true, scrape_interval: 1.5s, pod_monitor_selector: null, probe_selector: {matchLabels: {}}}`);
  expect(settings).toMatchObject({ collector_not_ready_grace_period: 60_000, filter_strategy: "", warnings: [] });
  expect(settings.collector_selector.map(({ key }) => key)).toEqual(["app", "b"]);
  expect(settings.prometheus_cr).toMatchObject({ scrape_interval: "1500ms", probe_selector: [] });
  expect(settings.prometheus_cr.pod_monitor_selector).toBeUndefined();
});

test("flags win over the file, and leave the rest of a section alone", () => {
  const overrides = { collector_namespace: "flag", listen_addr: undefined, prometheus_cr: { enabled: true } };
  const text = "{collector_namespace: file, listen_addr: ':81', prometheus_cr: {scrape_interval: 5s}}";
  expect(parseSettings(text, overrides, {})).toMatchObject({
    collector_namespace: "flag",
    listen_addr: { port: 81 },
    prometheus_cr: { enabled: true, scrape_interval: "5s" },
  });
});

test("a job gets Prometheus's defaults, and the global settings", () => {
  expect(jobOf("")).toMatchObject({
    scrape_interval: "1m",
    scrape_timeout: "10s",
    metrics_path: "/metrics",
    scheme: "http",
    honor_timestamps: true,
  });
  const job = jobOf("scrape_interval: 2s", "{scrape_interval: 1h, sample_limit: 5, external_labels: {a: b}}");
  expect(job).toMatchObject({ scrape_interval: "2s", scrape_timeout: "2s", sample_limit: 5 });
  expect(job).not.toHaveProperty("external_labels");
});

test("a bearer token is served in its current spelling", () => {
  expect(jobOf("bearer_token_file: /token").authorization).toEqual({ type: "Bearer", credentials_file: "/token" });
});

test("numbers and booleans are text where Prometheus takes text", () => {
  expect(
    jobOf("relabel_configs: [{action: Keep, regex: true}, {target_label: a, replacement: 9100}]").relabel_configs,
  ).toMatchObject([
    { action: "keep", regex: "true" },
    { action: "replace", replacement: "9100" },
  ]);
});

test.each([
  [
    "allocation_strategy: random",
    'allocation_strategy is not one of the allowed values. Use one of "consistent-hashing"',
  ],
  [
    "prometheus_cr: {allow_namespaces: [a], deny_namespaces: [b]}",
    "prometheus_cr.deny_namespaces must not be set together",
  ],
  ["collector_not_ready_grace_period: soon", "collector_not_ready_grace_period must be a duration"],
  ["https: {enabled: true}", "https needs ca_file_path"],
  ["[]", "must be a map"],
  [
    "config: {scrape_configs: [{job_name: a}, {job_name: a, scheme: https}]}",
    'config.scrape_configs[1].job_name repeats "a"',
  ],
  [withJob("scrape_interval: 1.5s"), "config.scrape_configs[0].scrape_interval must be a duration"],
  [withJob(`params: {${"a".repeat(1001)}: [b]}`), "params must have names of 1 to 1000 characters"],
  [
    withJob("relabel_configs: [{target_label: a.b}]", "{metric_name_validation_scheme: legacy}"),
    "relabel_configs[0] needs UTF-8 names",
  ],
  [withJob("scrape_timeout: 2m"), "scrape_timeout is longer than the interval, 1m"],
  [
    withJob("metric_relabel_configs: [{action: drop, regex: '(?=a)'}]"),
    "metric_relabel_configs[0].regex is not a usable RE2 pattern",
  ],
  [withJob("relabel_configs: [{action: delete}]"), "relabel_configs[0].action must be one of"],
  [withJob("bearer_token: a, basic_auth: {username: b}"), "bearer_token must not be set together with basic_auth"],
  [withJob("tls_config: {cert_file: a}"), "tls_config must have both"],
  [withJob("static_configs: [{targets: ['http://a']}]"), "static_configs[0].targets[0] must be host:port"],
  [withJob("dns_sd_configs: [{names: [a], type: A}]"), "dns_sd_configs[0].port must be set"],
  [withJob("kubernetes_sd_configs: [{role: node, selectors: [{role: pod}]}]"), "selectors[0].role must be one of node"],
])("a bad file is refused, by field: %#", (text, message) => {
  expect(() => parse(text)).toThrow(message);
});

test("what has no effect is a warning, and is not served", () => {
  const { warnings, jobs } = parse(
    `telemetry: {metrics: {}}\n${withJob("relabel_config: [], consul_sd_configs: [{}]")}`,
  );
  expect(warnings).toMatchObject([
    { field: "telemetry", problem: "has no effect" },
    { field: "config.scrape_configs[0].relabel_config", remedy: 'Did you mean "relabel_configs"?' },
  ]);
  expect(jobs[0].unsupported).toEqual(["consul_sd_configs"]);
  expect(Object.keys(jobs[0].config).filter((key) => key.includes("config"))).toEqual([]);
});

test("variables are expanded, and a job that lacks one stays as it was", () => {
  const text = withJob("metrics_path: '/${env:A}/${env:B:-b}/${1}'");
  const good = parse(text, { A: "a" });
  expect(good.jobs[0].config.metrics_path).toBe("/a/b/${1}");
  expect(parse(text)).toMatchObject({ jobs: [], warnings: [{ field: "config.scrape_configs[0].metrics_path" }] });
  expect(parse(text, {}, good).jobs).toEqual(good.jobs);
});

test("a certificate that comes with its key is masked", () => {
  const cert = ["CERTIFICATE", "EC PRIVATE KEY"].map((type) => `-----BEGIN ${type}-----`).join("\n");
  expect(withoutSecrets({ tls_config: { cert, key: cert } }).tls_config.cert).toBe("<secret>");
});

test("masking hides every credential, and nothing else", () => {
  const tls_config = { cert: "public", key: "hidden" };
  const config = {
    params: { key: ["public"] },
    basic_auth: { username: "public", password: "hidden", password_file: "public" },
    bearer_token: "hidden",
    oauth2: { client_secret: "hidden", client_certificate_key: "hidden", tls_config },
    proxy_url: "http://public:hidden@proxy",
    proxy_connect_header: { labels: ["hidden"] },
    http_headers: { params: { values: ["public"], secrets: ["hidden"] }, key: { values: ["public"] } },
    http_sd_configs: [{ url: "https://public:hidden@sd/a", authorization: { credentials: "hidden" }, tls_config }],
  };
  const expected = JSON.stringify(config).replaceAll(":hidden@", ":xxxxx@").replaceAll("hidden", "<secret>");
  expect(JSON.stringify(withoutSecrets(config))).toBe(expected);
});
