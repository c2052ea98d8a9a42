import { tmpdir } from "node:os";
import fc from "fast-check";
import { expect, test } from "vitest";
import { validate } from "../../../../test/support/routing/collector.ts";
import {
  gateway,
  output,
  pipeline,
  pipelineOutput,
  resolveAll,
  route,
} from "../../../../test/support/routing/objects.ts";
import { validationConfig } from "../pipelines/validation.ts";
import { compile } from "./compile.ts";
import { PATHS } from "./inputs.ts";
import { RUNTIME_METRICS } from "./runtime-metrics.ts";

const URL = "https://otlp.example:4317";

function configs(objects) {
  const { fleet, destinations } = resolveAll(objects);
  return Object.fromEntries(compile(fleet, destinations).map(({ role, parts }) => [role, parts]));
}

/** `validate` looks for a directory and a service account, which exist only in a Pod. */
function outsidePod(part) {
  const config = JSON.parse(part.replace(PATHS.state, tmpdir()));
  if (config.receivers?.kubelet_stats)
    Object.assign(config.receivers.kubelet_stats, { auth_type: "none", k8s_api_config: undefined });
  return JSON.stringify(config);
}

const EVERYTHING = [
  route("shop", "a.b", {
    outputs: [
      output(URL, { protocol: "grpc" }),
      { name: "prometheus", remoteWrite: { endpoint: `${URL}/write?a=$b` } },
    ],
  }),
  route("shop", "a-b", {
    outputs: [
      output("unix:4317", { protocol: "grpc" }),
      output("http://[2001:db8::1]:4317", { protocol: "grpc" }, "six"),
    ],
  }),
  pipeline("Trace", "t", { output: pipelineOutput(URL, { path: "/spans?x=1", compression: "zstd" }) }),
  pipeline("Log", "l", { output: pipelineOutput(URL, { protocol: "grpc", compression: "snappy" }) }),
  pipeline("Metric", "m", {
    input: { prometheus: { enabled: true }, runtime: { enabled: true, additionalMetrics: RUNTIME_METRICS } },
    output: pipelineOutput(URL, { temporality: "delta", compression: "none" }),
  }),
];

test.each([
  ["agents alone", {}, ["agent", "reader", "cluster"]],
  ["a gateway", { gateway: {} }, ["gateway", "agent", "reader", "cluster"]],
])("the real collector accepts every config of %s", async (_, spec, roles) => {
  const settings = { ...spec, inputs: { fluentForward: true }, collector: { extensions: ["pprof", "zpages"] } };
  expect(resolveAll(EVERYTHING).destinations).toHaveLength(EVERYTHING.length);
  const all = configs([gateway(settings), ...EVERYTHING]);
  expect(Object.keys(all)).toEqual(roles);
  for (const parts of Object.values(all)) await validate(parts.map(outsidePod));
});

test("with no route at all, an agent still has a config that the collector accepts", async () => {
  const { agent, ...others } = configs([gateway({})]);
  expect(others).toEqual({});
  await validate(agent);
});

test("whatever pattern or endpoint a route is allowed, the real collector accepts", async () => {
  const pieces = (...all) => fc.string({ unit: fc.constantFrom(...all), minLength: 1, maxLength: 5 });
  const patterns = pieces(
    ..."()[]{}*+?|^$.\\-aé,",
    ..."(?i) (?P<n> (?<m> (?: (?= (?<= (?U) {2} {40} {1000} \\d \\pL \\p{Han} \\p{Garay} \\Q \\E \\C \\1 \\z \\Z \\x{110000} \\8 [[:alpha:]] [[:no:]] [^".split(
      " ",
    ),
  );
  const endpoints = fc.tuple(
    fc.constantFrom("", "http://", "https://"),
    fc.constantFrom("a.example", "[2001:db8::1]", "dns", "a_b"),
    pieces(..."/:?#%@[]$é._-0", ":443", ":99999", "%20", "${x}"),
  );
  const specs = [
    ...fc
      .sample(patterns, { seed: 5, numRuns: 400 })
      .map((pattern) => ({ match: { pattern }, outputs: [output(URL)] })),
    ...fc
      .sample(endpoints, { seed: 5, numRuns: 200 })
      .flatMap((parts) => ["grpc", "http"].map((protocol) => ({ outputs: [output(parts.join(""), { protocol })] }))),
  ];
  const routes = specs.map((spec, i) => route(`n${i}`, "r", { signals: ["traces"], ...spec }));
  const allowed = resolveAll(routes).destinations.length;
  expect(allowed).toBeGreaterThan(100);
  expect(allowed).toBeLessThan(routes.length - 100);
  await validate(configs(routes).agent);
});

test("behind a gateway, no edit of a route changes an agent's config", () => {
  const { gateway: before, ...agents } = configs([gateway({ gateway: {} })]);
  const added = route("shop", "new", { match: { podLabels: { never: "seen" } }, outputs: [output(URL)] });
  expect(configs([gateway({ gateway: {} }), added])).toEqual({
    ...agents,
    gateway: expect.not.arrayContaining(before),
  });
});

test("agents alone read logs only where a route wants them, and a route of traces leaves the reader alone", () => {
  const logs = route("shop", "logs", { signals: ["logs"], outputs: [output(URL)] });
  const { reader } = configs([logs]);
  expect(Object.keys(JSON.parse(reader[0]).receivers)).toEqual(["file_log"]);
  expect(JSON.parse(reader[0]).receivers.file_log.include).toEqual(["/var/log/pods/shop_*/*/*.log"]);
  expect(configs([logs, route("search", "traces", { signals: ["traces"], outputs: [output(URL)] })]).reader).toEqual(
    reader,
  );
});

test("the config of 2,000 routes is split into files that each fit a Secret", () => {
  const { agent } = configs(
    Array.from({ length: 2000 }, (_, i) => route(`team-${i}`, "all", { outputs: [output(URL)] })),
  );
  expect(agent.length).toBeGreaterThan(1);
  for (const part of agent) expect(Buffer.byteLength(part)).toBeLessThan(2 ** 20);
});

test("the config of a validation Job tells good OTTL from bad, and holds nothing of the output", async () => {
  const config = (condition) =>
    validationConfig({
      signal: "logs",
      name: "l",
      spec: { filter: [{ conditions: [condition] }], output: pipelineOutput(URL) },
    });
  await validate([config('log.body == "$"')]);
  await expect(validate([config("log.body ==")])).rejects.toThrow(/condition/);
  expect(config("true")).not.toContain("otlp.example");
});
