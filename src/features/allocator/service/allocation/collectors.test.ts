import { expect, test } from "vitest";
import { timestamp } from "../../../../kube/objects.ts";
import { healthOf, roster } from "./collectors.ts";

const NOW = Date.UTC(2026, 0, 1);
const ago = (seconds) => timestamp(NOW - seconds * 1000);

function status(startedAgo, ready, changedAgo) {
  return {
    status: {
      startTime: ago(startedAgo),
      conditions: [{ type: "Ready", status: ready, lastTransitionTime: ago(changedAgo) }],
    },
  };
}

const PODS = {
  ready: status(600, "True", 590),
  starting: status(5, "False", 5),
  unreported: {},
  stuck: status(600, "False", 600),
  stumbled: status(600, "False", 10),
  fallen: status(600, "False", 31),
  unscheduled: { spec: {} },
  terminating: { ...status(600, "True", 590), metadata: { deletionTimestamp: ago(1) } },
  evicted: { status: { phase: "Failed" } },
};

function chosen(names, { graceMs = 30_000, perNode = false } = {}, nodeOf = (name) => name) {
  const candidates = names.map((name) => ({
    name,
    node: nodeOf(name),
    health: healthOf({ metadata: {}, spec: { nodeName: "node" }, ...PODS[name] }),
  }));
  return roster(candidates, { graceMs, perNode }, NOW).map(({ name }) => name);
}

test("targets go to collectors that are ready, or were within the grace period", () => {
  expect(chosen(Object.keys(PODS))).toEqual(["ready", "stumbled"]);
});

test("collectors that are starting get targets only when there is nobody else", () => {
  expect(chosen(["starting", "unreported", "stuck", "fallen"])).toEqual(["starting", "unreported"]);
});

test("per node, a starting collector gives way only to one on its own node", () => {
  expect(chosen(["ready", "starting"], { perNode: true })).toEqual(["ready", "starting"]);
  expect(chosen(["ready", "starting"], { perNode: true }, () => "same")).toEqual(["ready"]);
});

test("with no grace period, health is not looked at", () => {
  expect(chosen(Object.keys(PODS), { graceMs: 0 })).toEqual([
    "ready",
    "starting",
    "unreported",
    "stuck",
    "stumbled",
    "fallen",
  ]);
});
