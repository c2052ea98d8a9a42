import { expect, test } from "vitest";
import { flowCondition, pipelineFlowCondition } from "./conditions.ts";
import { FlowTracker } from "./tracker.ts";

const reading = (counts, refused = 0) => ({
  exporters: new Map([["shop_all_main", { sent: 0, dropped: 0, queued: 0, ...counts }]]),
  refused: new Map([["traces", refused]]),
});

/** The state after each round, in which each Pod gives a reading or does not answer. */
function states(rounds, destination = "shop_all") {
  const tracker = new FlowTracker();
  return rounds.map((pods) => {
    tracker.record(new Map(Object.entries(pods)));
    return tracker.flowOf(destination)?.state;
  });
}

const times = (count, value) => Array(count).fill(value);

test("drops from before the operator started are not news, but those of a new Pod are", () => {
  const old = reading({ sent: 5, dropped: 9 });
  expect(states([{ a: old }, { a: old }, { a: old, b: reading({ dropped: 1 }) }])).toEqual([
    undefined,
    undefined,
    "dropping-all",
  ]);
  expect(states([{ a: undefined }, { a: old }, { a: old }])).toEqual(times(3, undefined));
});

test("sparse data is flowing until it has long been absent", () => {
  const rounds = [{ a: reading({}) }, ...times(11, { a: reading({ sent: 1 }) })];
  expect(states(rounds)).toEqual([undefined, ...times(10, "flowing"), "idle"]);
});

test("a queue is stalled only if it stays while nothing is sent", () => {
  const counts = [{ queued: 1 }, { queued: 2, sent: 1 }, { queued: 2, sent: 1 }, { sent: 3 }];
  expect(states(counts.map((one) => ({ a: reading(one) })))).toEqual([undefined, "flowing", "stalled", "flowing"]);
});

test("collectors must be out of reach for a while before the status says so", () => {
  expect(states(times(3, { a: undefined }))).toEqual([undefined, undefined, "unreachable"]);
});

test("refusals throttle the pipelines of their signal, and nothing else", () => {
  const rounds = [0, 1].map((refused) => ({ a: reading({}, refused) }));
  const names = ["tracepipeline-a", "logpipeline-a", "tracepipeline-team_route"];
  expect(names.map((name) => states(rounds, name).at(-1))).toEqual(["throttled", undefined, undefined]);
});

test("until something is known, a condition about the flow stands, and any other is replaced", () => {
  const stalled = flowCondition({ state: "stalled", outputs: ["vendor"] }, undefined);
  expect(stalled).toMatchObject({ status: "False", reason: "Stalled", message: expect.stringContaining("vendor") });
  expect(flowCondition(undefined, stalled)).toEqual(stalled);
  expect(pipelineFlowCondition(undefined, { status: "False", reason: "ConfigurationNotGenerated" }).reason).toBe(
    "FlowHealthy",
  );
});
