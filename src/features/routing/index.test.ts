// The feature as `render` shows it.
import { readdir, readFile } from "node:fs/promises";
import { describe, expect, test } from "vitest";
import { rendered } from "../../../test/support/render.ts";
import { gateway, output, pipeline, pipelineOutput, route, secret } from "../../../test/support/routing/objects.ts";
import { DaemonSet, Deployment, Job, Secret } from "../../kube/kinds.ts";
import { secretText } from "../../kube/secrets.ts";
import { createAuthority, issueLeaf } from "../../pki/certificates.ts";

const URL_OF_BACKEND = "https://otlp.example:4317";
const DAY_MS = 86_400_000;
const HEALTHY = route("search", "healthy", { outputs: [output(URL_OF_BACKEND)] });

const render = (objects, flags) => rendered(objects, { controllers: "routing", ...flags });

function agentConfig(result) {
  return JSON.parse(
    secretText(
      result.all(Secret).find(({ metadata }) => metadata.name.startsWith("telemetry-agent-")),
      "config.json",
    ),
  );
}

const exportersOf = (result) => Object.keys(agentConfig(result).exporters);

const authority = await createAuthority({ commonName: "ca", lifetimeMs: 365 * DAY_MS });
const leaf = (lifetimeMs) => issueLeaf(authority, { commonName: "client", usages: ["client"], lifetimeMs });
const [good, expiring, expired] = await Promise.all([100 * DAY_MS, DAY_MS, -60_000].map(leaf));

const SECRETS = [
  secret("shop", "values", { newline: "hunter2\n", binary: Buffer.of(0xff), username: "a:b", password: "hunter2" }),
  secret("other", "foreign", { token: "hunter2" }),
  secret("shop", "garbage", { "ca.crt": "-----BEGIN CERTIFICATE-----\nhunter2\n-----END CERTIFICATE-----" }),
  secret("shop", "cut-short", { "ca.crt": authority.certificate + authority.certificate.slice(0, 100) }),
  secret("shop", "not-a-ca", { "ca.crt": good.certificate }),
  secret("shop", "keyless", { "tls.crt": good.certificate }),
  secret("shop", "mismatched", { "tls.crt": good.certificate, "tls.key": expiring.key }),
  secret("shop", "expired", { "tls.crt": expired.certificate, "tls.key": expired.key }),
  secret("shop", "expiring", { "tls.crt": expiring.certificate, "tls.key": expiring.key }),
];

describe("a broken route is left out alone, and its error names the field", () => {
  const sending = (otlp) => ({ outputs: [output(URL_OF_BACKEND, otlp)] });
  const header = (fields, otlp) => sending({ headers: [{ name: "x-a", ...fields }], ...otlp });
  const from = (name, key) => ({ valueFrom: { secretKeyRef: { name, key } } });
  const tls = (secretName) => sending({ tls: { secretName } });
  test.each([
    ["headers[0] has a value that starts or ends", header(from("values", "newline"))],
    ["headers[0] has a value with characters that HTTP", header(from("values", "binary"))],
    ["headers[0] has a value with characters that HTTP", header({ value: "a\r\nb: c" })],
    ["headers[0] has a value with characters that gRPC", header({ value: "é" }, { protocol: "grpc" })],
    ["headers[0] has a name that is not valid", header({ name: "a::b", value: "c" })],
    ["headers[0] has a name that the protocol keeps", header({ name: "Content-Type", value: "c" })],
    ["headers[0] must have exactly one of", header({})],
    ["headers[0].valueFrom names the Secret shop/foreign", header(from("foreign", "token"))],
    ["headers[0].valueFrom names the Secret", header(from("../other/foreign", "token"))],
    ['headers[0].valueFrom needs the key "absent"', header(from("values", "absent"))],
    ["basicAuth has a user name with a colon", sending({ basicAuth: { secretName: "values" } })],
    ["tls has an authority that cannot be read", tls("garbage")],
    ["tls has an authority that cannot be read", tls("cut-short")],
    ["tls has an authority that is not marked", tls("not-a-ca")],
    ["tls has only one of", tls("keyless")],
    ["tls has a key that is not its certificate's", tls("mismatched")],
    ["tls has a certificate that expired", tls("expired")],
    ["tls.secretName names a Secret with no", tls("values")],
    ["tls has no effect", { outputs: [output("http://otlp.example", { tls: {} })] }],
    ["endpoint must be a base URL", { outputs: [output("http://otlp.example/v1/traces")] }],
    ["spec.outputs[1].name is used twice", { outputs: [output(URL_OF_BACKEND), output(URL_OF_BACKEND)] }],
    ["spec.outputs[0] must have exactly one of", { outputs: [{ name: "none" }] }],
    [
      "remoteWrite takes only metrics",
      { signals: ["logs"], outputs: [{ name: "a", remoteWrite: { endpoint: URL_OF_BACKEND } }] },
    ],
    ["spec.exclude.pattern is not a usable pattern", { ...sending(), exclude: { pattern: "(a{100}){100}" } }],
    [
      "spec makes more than 400 KiB",
      {
        ...sending(),
        match: { attributes: Object.fromEntries([..."abcdefgh"].map((key) => [key, "$".repeat(4096)])) },
      },
    ],
  ])("%s", async (message, spec) => {
    const result = await render([...SECRETS, HEALTHY, route("shop", "broken", spec)]);
    expect(result.errors).toEqual([expect.stringContaining(message)]);
    expect(result.errors[0]).toContain("TelemetryRoute shop/broken");
    expect(result.errors[0]).not.toContain("hunter2");
    expect(exportersOf(result)).toEqual(["otlp_http/search_healthy_main"]);
  });
});

describe("a broken pipeline is left out alone", () => {
  const sending = (otlp) => ({ output: pipelineOutput(URL_OF_BACKEND, otlp) });
  const oauth2 = {
    tokenURL: { value: "https://login.example" },
    clientID: { value: "a" },
    clientSecret: { value: "b" },
  };
  test.each([
    ["Trace", "endpoint is a loopback address", sending({ endpoint: { value: "http://localhost:1" } })],
    ["Trace", "path is only for HTTP", sending({ protocol: "grpc", path: "/a" })],
    [
      "Trace",
      "must use TLS, for OAuth 2",
      sending({ protocol: "grpc", tls: { insecure: true }, authentication: { oauth2 } }),
    ],
    [
      "Metric",
      'Did you mean "k8s.pod.uptime"',
      { ...sending(), input: { runtime: { additionalMetrics: ["k8s.pod.uptim"] } } },
    ],
    ["Log", 'lists "team-*"', { ...sending(), input: { runtime: { namespaces: { include: ["team-*"] } } } }],
    [
      "Log",
      "has both include and exclude",
      { ...sending(), input: { otlp: { namespaces: { include: ["a"], exclude: ["b"] } } } },
    ],
    ["Log", "spec.output.http is a Fluent Bit output", { output: { http: { host: { value: "logs.example" } } } }],
  ])("%s: %s", async (signal, message, spec) => {
    const result = await render([HEALTHY, pipeline(signal, "broken", spec)]);
    expect(result.errors).toEqual([expect.stringContaining(message)]);
    expect(exportersOf(result)).toEqual(["otlp_http/search_healthy_main"]);
  });

  test("but a sound one gets its path, prefix and OAuth 2, and its OTTL is assumed to pass", async () => {
    const headers = [{ name: "x-key", prefix: " Token ", value: "a" }];
    const spec = {
      ...sending({ path: "in?x=1", headers, authentication: { oauth2 } }),
      filter: [{ conditions: ["anything"] }],
    };
    const result = await render([pipeline("Trace", "sound", spec)]);
    const { exporters, service, processors } = agentConfig(result);
    expect(exporters["otlp_http/tracepipeline-sound"]).toMatchObject({
      traces_endpoint: `${URL_OF_BACKEND}/in?x=1`,
      headers: { "x-key": "Token a" },
      auth: { authenticator: "oauth2client/tracepipeline-sound" },
    });
    expect(service.extensions).toContain("oauth2client/tracepipeline-sound");
    expect(JSON.stringify(processors)).toContain("anything");
    expect(result.one(Job).spec.template.spec.automountServiceAccountToken).toBe(false);
  });
});

test("credentials appear in no object but a Secret", async () => {
  const headers = [{ name: "x-key", valueFrom: { secretKeyRef: { name: "values", key: "password" } } }];
  const result = await render([...SECRETS, route("shop", "a", { outputs: [output(URL_OF_BACKEND, { headers })] })]);
  expect(JSON.stringify(agentConfig(result))).toContain("hunter2");
  expect(
    JSON.stringify(result.objects.map(({ data, ...rest }) => (rest.kind === "Secret" ? rest : { data, ...rest }))),
  ).not.toMatch(/hunter2|aHVudGVyMg/);
});

test.each([
  [
    "has a certificate that expires",
    route("shop", "a", { outputs: [output(URL_OF_BACKEND, { tls: { secretName: "expiring" } })] }),
  ],
  ["write backend.shop.svc", route("shop", "a", { outputs: [output("http://backend:4318")] })],
  [
    "remote write cannot carry",
    route("shop", "a", { outputs: [{ name: "a", remoteWrite: { endpoint: URL_OF_BACKEND } }] }),
  ],
  ["lets 3 queues take about 960 MiB", gateway({ routes: { queueSize: "64Mi" } })],
])("a warning says: %s", async (message, object) => {
  const { errors, warnings } = await render([...SECRETS, HEALTHY, object]);
  expect(errors).toEqual([]);
  expect(warnings.filter((warning) => warning.includes(message))).toHaveLength(1);
});

test("the gateway decides which namespaces may route, and how much; the oldest routes count", async () => {
  const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name: "shop", labels: { telemetry: "on" } } };
  const aged = (name, year) => {
    const { metadata, ...rest } = route("shop", name, HEALTHY.spec);
    return { ...rest, metadata: { ...metadata, creationTimestamp: `${year}-01-01T00:00:00Z` } };
  };
  const settings = gateway({ routes: { namespaceSelector: { matchLabels: { telemetry: "on" } }, maxPerNamespace: 1 } });
  const result = await render([namespace, settings, HEALTHY, aged("a", 2021), aged("b", 2020)]);
  expect(result.errors).toEqual([
    expect.stringMatching(/search\/healthy.* may not have routes/),
    expect.stringMatching(/shop\/a.* already has the 1/),
  ]);
  expect(exportersOf(result)).toEqual(["otlp_http/shop_b_main"]);
});

test("the first route brings agents alone, except under the strict policy; only the default gateway counts", async () => {
  const workloads = ({ all }) => [...all(Deployment), ...all(DaemonSet)].map(({ metadata }) => metadata.name);
  expect((await render([secret("shop", "unrelated", {})])).objects).toEqual([]);
  expect(workloads(await render([HEALTHY]))).toEqual(["telemetry-agent", "telemetry-reader"]);
  const strict = await render([HEALTHY], { tenantPolicy: "strict" });
  expect([strict.objects, strict.warnings]).toEqual([
    [],
    [expect.stringContaining("must create the TelemetryGateway")],
  ]);
  expect(workloads(await render([HEALTHY, gateway({ gateway: {} })], { tenantPolicy: "strict" }))).toContain(
    "telemetry-gateway",
  );
  const misnamed = await render([HEALTHY, { ...gateway({ gateway: {} }), metadata: { name: "mine" } }]);
  expect([workloads(misnamed).length, misnamed.errors]).toEqual([2, [expect.stringContaining("only that one counts")]]);
});

const EXAMPLES = new URL("../../../examples/routing/", import.meta.url);

test.each(await readdir(EXAMPLES))("the example %s renders with no complaint", async (name) => {
  const result = await render(await readFile(new URL(name, EXAMPLES), "utf8"));
  expect([...result.errors, ...result.warnings]).toEqual([]);
  result.one(DaemonSet, "telemetry-agent");
});
