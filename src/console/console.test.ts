import { expect, test } from "vitest";
import { problemsFirst, standingOf } from "../inspect/standing.ts";
import { parseSamples } from "../kube/exposition.ts";
import { search } from "./server.ts";
import { shardRows } from "./shards.ts";
import { flowsBetween } from "./traffic.ts";

const resource = (name, ...conditions) => ({
  kind: "Thing",
  metadata: { namespace: "shop", name, generation: 2 },
  status: {
    conditions: conditions.map(([type, status, observedGeneration = 2]) => ({
      type,
      status,
      reason: type,
      message: `about ${type}`,
      observedGeneration,
    })),
  },
});

test("each resource gets one state, and the worst come first", () => {
  const all = [
    resource("a", ["Ready", "True"]),
    resource("b", ["Ready", "True"], ["Paused", "True"]),
    resource("c", ["Ready", "True"], ["Warning", "True"]),
    resource("d", ["Ready", "True", 1]),
    resource("e", ["Ready", "True"], ["TelemetryFlowHealthy", "False"]),
    resource("f", ["Ready", "False"], ["Reconciling", "True"]),
    resource("g", ["Ready", "False"], ["Stalled", "True"]),
  ];
  expect(
    all
      .map(standingOf)
      .sort(problemsFirst)
      .map(({ name, state }) => `${name} ${state}`),
  ).toEqual(["g Stalled", "f NotReady", "e Degraded", "d Pending", "c Warning", "b Paused", "a Ready"]);
});

test("of 10,000 resources one page is sent, and a search needs every word", () => {
  const all = Array.from({ length: 10_000 }, (_, i) => standingOf(resource(`n${i}`, ["Ready", "True"])));
  expect(search(all, "")).toMatchObject({ counts: { Ready: 10_000 }, matching: 10_000, items: { length: 100 } });
  expect(search(all, "THING shop/n999").matching).toBe(11);
  expect(search(all, "thing nothing").matching).toBe(0);
});

test("rates are summed over Pods and signals, and a Pod that is new or restarted adds no false rate", () => {
  const meter = { nameOf: () => "c", endsOf: (exporter) => ({ source: "shop", backend: exporter }) };
  const reading = (at, sent, failed = 0) => ({
    meter,
    at,
    samples: parseSamples(
      `otelcol_exporter_sent_spans_total{exporter="e"} ${sent}\notelcol_exporter_sent_log_records{exporter="e"} ${sent}\notelcol_exporter_send_failed_spans{exporter="e"} ${failed}\notelcol_exporter_queue_size{exporter="e"} 1`,
    ),
  });
  const before = new Map([
    ["steady", reading(0, 100)],
    ["restarted", reading(0, 900)],
  ]);
  const after = new Map([
    ["steady", reading(2000, 110, 4)],
    ["restarted", reading(2000, 1)],
    ["new", reading(2000, 500)],
  ]);
  expect(flowsBetween([before], after)).toEqual([
    { source: "shop", collector: "c", backend: "e", sent: 10, failed: 2, queued: 3 },
  ]);
});

test("Leases show who holds what, leaving out a member that has gone", () => {
  const group = (selector, claims, holderIdentity) => ({
    metadata: {
      annotations: {
        "signalbox.dev/remit": JSON.stringify({ selector }),
        "signalbox.dev/partitions": JSON.stringify(claims),
      },
    },
    spec: { holderIdentity },
  });
  const member = { metadata: { name: "m1" }, spec: { holderIdentity: "pod-1" } };
  expect(shardRows([group("a=b", {}, "pod-0"), group("", { m1: [1, 2], gone: [3] }), member])).toEqual([
    { selector: "a=b", replica: "pod-0", holds: "everything" },
    { selector: "all resources", replica: "pod-1", holds: "2 of 64 partitions" },
  ]);
});
