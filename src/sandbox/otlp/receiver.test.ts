import { spawn } from "node:child_process";
import { expect, onTestFinished, test } from "vitest";
import { startOtlpBackend } from "../../../test/support/otlp-backend.ts";
import { program } from "../../../test/support/programs.ts";
import { eventually } from "../../../test/support/wait.ts";
import { freePort } from "../network.ts";

const pairs = (values) => Object.entries(values).map(([key, value]) => ({ key, value }));
const resource = { attributes: pairs({ team: { stringValue: "shöp" } }) };
const attributes = pairs({ n: { intValue: "-7" }, on: { boolValue: true }, x: { doubleValue: 0.5 } });
const span = { traceId: "1".repeat(32), spanId: "1".repeat(16), name: "checkout", attributes };
const types = ["gauge", "sum", "histogram", "exponentialHistogram", "summary"];
const metrics = types.map((name) => ({ name, [name]: { dataPoints: [{ attributes }] } }));
const requests = {
  traces: { resourceSpans: [{ resource, scopeSpans: [{ spans: [span] }] }] },
  metrics: { resourceMetrics: [{ resource, scopeMetrics: [{ metrics }] }] },
  logs: { resourceLogs: [{ resource, scopeLogs: [{ logRecords: [{ body: { stringValue: "paid" }, attributes }] }] }] },
};

test.each(["http", "grpc"])("reads what the real collector exports over %s", async (protocol) => {
  const backend = await startOtlpBackend(protocol);
  const endpoint = `127.0.0.1:${await freePort()}`;
  const exporter = `otlp_${protocol}`;
  const pipelines = Object.keys(requests).map((signal) => [signal, { receivers: ["otlp"], exporters: [exporter] }]);
  const config = {
    receivers: { otlp: { protocols: { http: { endpoint } } } },
    exporters: { [exporter]: { endpoint: `http://127.0.0.1:${backend.port}`, tls: { insecure: true } } },
    service: { pipelines: Object.fromEntries(pipelines), telemetry: { metrics: { level: "none" } } },
  };
  const collector = spawn(await program("otelcol"), [`--config=yaml:${JSON.stringify(config)}`], { stdio: "ignore" });
  onTestFinished(() => {
    collector.kill("SIGKILL");
    backend.close();
  });
  for (const [signal, request] of Object.entries(requests)) {
    const post = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(request) };
    expect((await eventually(() => fetch(`http://${endpoint}/v1/${signal}`, post))).status).toBe(200);
  }

  await eventually(() => expect(backend.counts()).toEqual({ traces: 1, metrics: 5, logs: 1 }));
  expect(backend.items.map(({ name }) => name).sort()).toEqual(["checkout", "paid", ...types].sort());
  for (const item of backend.items) {
    expect(item).toMatchObject({ resource: { team: "shöp" }, attributes: { n: "-7", on: "true", x: "0.5" } });
  }
});

test("refuses what is not OTLP", async () => {
  const backend = await startOtlpBackend();
  onTestFinished(backend.close);
  const post = { method: "POST", headers: { "content-type": "application/x-protobuf" }, body: "\n\x7fshort" };
  const response = await fetch(`http://127.0.0.1:${backend.port}/v1/logs`, post);
  expect([response.status, await response.text()]).toEqual([400, "The message ends too soon."]);
});
