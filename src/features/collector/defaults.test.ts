import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { configOf } from "../../../test/support/collector/fixtures.ts";
import { sha256 } from "../../kube/json.ts";
import { configHash, withDefaults } from "./defaults.ts";

describe("defaults", () => {
  test.each([
    [undefined, "0.0.0.0:9411"],
    [":1234", "0.0.0.0:1234"],
    ["1234", "0.0.0.0:1234"],
    ["localhost:1234", "localhost:1234"],
    ["${env:IP}:1234", "${env:IP}:1234"],
    ["${ADDRESS}", "${ADDRESS}"],
  ])("the endpoint %s becomes %s", (endpoint, expected) => {
    expect(withDefaults(configOf({ zipkin: { endpoint } })).receivers.zipkin).toEqual({ endpoint: expected });
  });

  test("a component that no pipeline uses, and a null body without defaults, stay as they are", () => {
    const config = configOf({ otlp: { protocols: { http: null } } }, { debug: null });
    const { receivers, exporters } = withDefaults({ ...config, receivers: { ...config.receivers, zipkin: null } });
    expect(receivers).toEqual({ otlp: { protocols: { http: { endpoint: "0.0.0.0:4318" } } }, zipkin: null });
    expect(exporters).toEqual({ debug: null });
  });

  test("telemetry settings that we do not know survive, and the input is not changed", () => {
    const config = configOf();
    config.service.telemetry = { metrics: { level: "detailed", views: [{ novel: 1 }] }, logs: { level: "${env:L}" } };
    const before = structuredClone(config);
    expect(withDefaults(config).service.telemetry).toMatchObject(config.service.telemetry);
    expect(withDefaults(config).service.telemetry.metrics.readers).toHaveLength(1);
    expect(config).toEqual(before);
  });

  test("a config that upstream has already defaulted keeps its hash", () => {
    const body = fc.oneof(
      fc.constant(null),
      fc.record(
        { endpoint: fc.constantFrom("", ":1", "2", "h:3", "${X}"), other: fc.jsonValue() },
        { requiredKeys: [] },
      ),
    );
    fc.assert(
      fc.property(body, body, body, (zipkin, grpc, prometheus) => {
        const once = withDefaults(configOf({ zipkin, otlp: { protocols: { grpc } } }, { prometheus }));
        expect(configHash(withDefaults(once))).toBe(configHash(once));
      }),
      { seed: 1 },
    );
  });
});

test("the hash is of the JSON that Go writes: fixed section order, sorted keys, escaped markup", () => {
  const config = {
    service: { pipelines: { logs: { receivers: ["r"], exporters: ["e"] } }, extensions: ["x"] },
    extensions: { x: null },
    exporters: { e: { b: 1, a: "<&>" } },
    receivers: { r: {} },
  };
  const json = String.raw`{"receivers":{"r":{}},"exporters":{"e":{"a":"\u003c\u0026\u003e","b":1}},"extensions":{"x":null},"service":{"extensions":["x"],"pipelines":{"logs":{"exporters":["e"],"receivers":["r"]}}}}`;
  expect(configHash(config)).toBe(sha256(json));
});
