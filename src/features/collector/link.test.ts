import { expect, test } from "vitest";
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
import { ConfigMap, StatefulSet } from "../../kube/kinds.ts";
import { embeddedFields, TargetAllocator } from "../allocator/api/resource.ts";
import { embeddedAllocator } from "./api/spec.ts";

const linked = scraper("a", [job("db")]);
const unlinked = { ...linked, metadata: { name: "a" } };
const receivers = (result) => fileOf(result.all(ConfigMap).find(({ data }) => data["collector.yaml"])).receivers;
const template = (result) => result.one(StatefulSet).spec.template;

test("the embedded block is a subset of the TargetAllocator, with the very same schemas", () => {
  const own = Object.keys(embeddedAllocator.shape).filter(
    (key) => embeddedAllocator.shape[key] !== TargetAllocator.spec.shape[key],
  );
  expect(own).toEqual(["enabled", "collectorTargetReloadInterval"]);
  expect(Object.keys(embeddedFields.shape)).toContain("prometheusCR");
});

test("a receiver named prometheus/x is used when it is the only one, and keeps the user's other settings", async () => {
  const config = configOf({
    "prometheus/x": { config: { scrape_configs: [job("db")] }, target_allocator: { timeout: "1s" } },
  });
  const targetAllocator = { enabled: true, collectorTargetReloadInterval: "60s" };
  expect(receivers(await renderOtel([collector({ mode: "statefulset", config, targetAllocator })]))).toEqual({
    "prometheus/x": {
      config: {},
      target_allocator: {
        endpoint: "http://app-targetallocator:80",
        interval: "1m0s",
        collector_id: "${POD_NAME}",
        timeout: "1s",
      },
    },
  });
});

test("a collector whose allocator is missing is deployed, says so, and points at it", async () => {
  const result = await renderOtel([linked]);
  expect(result.warnings).toEqual([expect.stringContaining("names the TargetAllocator shared, which is missing")]);
  expect(receivers(result).prometheus).toMatchObject({
    target_allocator: { endpoint: "http://shared-targetallocator:80" },
  });
  expect(receivers(result).prometheus.config).toEqual({});
});

test("Pods restart when the link changes, and only then", async () => {
  const annotations = [];
  let result = await renderOtel([allocator(), linked]);
  const steps = [[allocator(), linked], [linked], [unlinked], [unlinked], [linked], [allocator(), linked]];
  for (const objects of steps) {
    const before = template(result).metadata.annotations;
    result = await renderOtel([...objects, ...applied(result)]);
    annotations.push(
      JSON.stringify(before) === JSON.stringify(template(result).metadata.annotations) ? "same" : "changed",
    );
  }
  expect(annotations).toEqual(["same", "same", "changed", "same", "same", "changed"]);
});

test("while the allocator is missing other receivers run, and their Pods restart each time that it comes", async () => {
  const config = configOf({ ...linked.spec.config.receivers, otlp: { protocols: { grpc: {} } } }, undefined, "metrics");
  const mixed = scraper("a", [], { config });
  const steps = [];
  let result = await renderOtel([allocator(), mixed]);
  for (const objects of [[mixed], [mixed], [allocator(), mixed], [mixed], [allocator(), mixed], [allocator(), mixed]]) {
    const before = JSON.stringify(template(result));
    result = await renderOtel([...objects, ...applied(result)]);
    const { service } = fileOf(result.all(ConfigMap).find(({ data }) => data["collector.yaml"]));
    steps.push(`${service.pipelines.metrics.receivers} ${before === JSON.stringify(template(result))}`);
    expect(receivers(result).prometheus.target_allocator.endpoint).toBe("http://shared-targetallocator:80");
  }
  const [idle, restarted] = ["prometheus/allocator-missing,otlp true", "prometheus,otlp false"];
  expect(steps).toEqual([idle, idle, restarted, idle, restarted, "prometheus,otlp true"]);
});

test("taking over a linked collector restarts nothing", async () => {
  const fresh = await renderOtel([allocator(), linked]);
  const upstreams = { ...fresh.one(StatefulSet), metadata: { ...fresh.one(StatefulSet).metadata, annotations: {} } };
  expect(template(await renderOtel([allocator(), linked, upstreams]))).toEqual(template(fresh));
});

test("a collector mounts the client certificate of the allocator, whatever its own name", async () => {
  const result = await renderOtel([allocator({ mtls: { enabled: true } }), linked]);
  expect(template(result).spec.volumes[1]).toEqual({
    name: "a-ta-client-cert",
    secret: { secretName: "shared-ta-client-cert" },
  });
  const orphaned = await renderOtel([linked, ...applied(result)]);
  expect([orphaned.objects, orphaned.warnings]).toEqual([[], [expect.stringContaining("The Pods stay as they are")]]);
});
