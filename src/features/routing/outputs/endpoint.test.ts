import { expect, test } from "vitest";
import { checkEndpoint, urlOf } from "./endpoint.ts";

const OPEN = { allowed: undefined, onlyAllowed: true, namespace: "telemetry", ownAddresses: ["10.96.0.7"] };

function verdict(text, { protocol = "http", ...rules } = {}) {
  try {
    return urlOf(checkEndpoint(text, protocol, "endpoint", { ...OPEN, ...rules }));
  } catch (error) {
    return error.problems[0].problem;
  }
}

test.each([
  ["https://OTLP.example/base", "http", "https://otlp.example/base"],
  ["otlp.example:443", "grpc", "https://otlp.example:443/"],
  ["http://otlp.example:80", "grpc", "http://otlp.example:80/"],
  ["http://telemetry-otlp.shop.svc:4318", "http", "http://telemetry-otlp.shop.svc:4318/"],
  ["otlp.example:4318", "http", "is not an http:// or https:// URL"],
  ["https://otlp.example\n", "http", "is not an http:// or https:// URL"],
  ["https://otlp.example\\@other.example", "http", "is not an http:// or https:// URL"],
  ["unix:///run/a.sock", "grpc", "is not an http:// or https:// URL"],
  ["https://me:secret@otlp.example", "http", "holds a user or a password"],
  ["https://otlp.example", "grpc", "must have a port and no path, for gRPC"],
  ["https://otlp.example:4317/", "grpc", "must have a port and no path, for gRPC"],
])("%j over %s", (text, protocol, expected) => {
  expect(verdict(text, { protocol })).toBe(expected);
});

test.each([
  [
    "is a loopback address",
    ["localhost", "a.LOCALHOST.", "127.0.0.2", "0x7f.1", "2130706433", "[::1]", "[::ffff:127.0.0.1]", "0"],
  ],
  ["is a link-local address", ["169.254.0.1", "[fe80::1]"]],
  [
    "leads back to the collectors",
    ["telemetry-otlp", "telemetry-otlp-logs.telemetry", "telemetry-gateway.telemetry.svc.cluster.local.", "10.96.0.7"],
  ],
])("a host that %s is refused in any spelling, even under *", (problem, hosts) => {
  for (const host of hosts)
    for (const allowed of [undefined, ["*"]]) expect(verdict(`http://${host}:1`, { allowed }), host).toBe(problem);
});

test("a list of allowed endpoints is all that is allowed, loopback included", () => {
  const allowed = ["*.example", "otlp-*.*.svc", "192.0.2.0/24", "127.0.0.1"];
  const passes = (host) => verdict(`http://${host}:1`, { allowed }).startsWith("http");
  expect(
    ["a.example", "a.b.example", "otlp-a.shop.svc", "192.0.2.9", "127.0.0.1"].filter((host) => !passes(host)),
  ).toEqual([]);
  expect(["example", "a.example.test", "aexample", "otlp-a.svc", "192.0.3.1", "127.0.0.2"].filter(passes)).toEqual([]);
});

test("a CIDR does not admit a name that only starts like an address, nor an empty list anything", () => {
  expect(verdict("http://192.0.2.1.other.test", { allowed: ["192.0.2.0/24"] })).toBe(
    "is not among the allowed endpoints",
  );
  expect(verdict("http://a.example", { allowed: [] })).toBe("is not among the allowed endpoints");
});
