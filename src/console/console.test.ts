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
      .map((object) => standingOf(object))
      .sort(problemsFirst)
      .map(({ name, state }) => `${name} ${state}`),
  ).toEqual(["g Stalled", "f NotReady", "e Degraded", "d Pending", "c Warning", "b Paused", "a Ready"]);
});

test("a deletion that nobody finishes is pending, unless its clean-up has said why", () => {
  const deleting = (ready) => {
    const { metadata, ...rest } = resource("a", ["Ready", ready]);
    return standingOf({ ...rest, metadata: { ...metadata, deletionTimestamp: "then", finalizers: ["example.com/f"] } });
  };
  expect(deleting("True")).toMatchObject({ state: "Pending", message: expect.stringContaining("example.com/f") });
  expect(deleting("False")).toMatchObject({ state: "NotReady", message: "about Ready" });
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

test("a state's name finds that state alone", () => {
  const all = [resource("a", ["Ready", "True"]), resource("b", ["Ready", "False"])].map((object) => standingOf(object));
  const found = (text) => search(all, text).items.map(({ name }) => name);
  expect(["ready", "NotReady thing", "ready notready"].map(found)).toEqual([["a"], ["b"], ["a", "b"]]);
});

const held = (holderIdentity) => ({ holderIdentity, renewTime: new Date(0).toISOString(), leaseDurationSeconds: 15 });
const group = (remit, claims, holder) => ({
  metadata: {
    annotations: {
      "signalbox.dev/remit": JSON.stringify({ kinds: ["Thing"], namespaces: [], ...remit }),
      "signalbox.dev/partitions": JSON.stringify(claims),
    },
  },
  spec: held(holder),
});

test("Leases show who holds what, leaving out a replica that has gone or fallen silent", () => {
  const member = { metadata: { name: "m1" }, spec: held("pod-1") };
  const leases = [group({ selector: "a=b" }, {}, "pod-0"), group({}, { m1: [1, 2], gone: [3] }), member];
  expect(shardRows(leases, 1000)).toEqual([
    { selector: "a=b", replica: "pod-0", holds: "everything" },
    { selector: "all resources", replica: "pod-1", holds: "2 of 64 partitions" },
  ]);
  expect(shardRows(leases, 16_000).map(({ holds }) => holds)).toEqual(["nothing", "nothing"]);
});

test("groups that differ in their kinds or namespaces say so", () => {
  const leases = [group({ kinds: ["A", "B", "C"] }, {}, "pod-0"), group({ namespaces: ["shop"] }, {}, "pod-1")];
  expect(shardRows(leases, 0).map(({ selector }) => selector)).toEqual(["A and 2 more", "Thing; in shop"]);
});
