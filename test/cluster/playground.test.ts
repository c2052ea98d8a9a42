import { expect, onTestFinished, test } from "vitest";
import { sharedCluster } from "../support/cluster.ts";
import { Program, SIGNALBOX } from "../support/program.ts";

const { hasNode } = await sharedCluster();

/** Resolves to the sender and the backend of each row of the counts. Container logs name no sender. */
async function playOnce(node) {
  const playground = new Program([...SIGNALBOX, "playground", "--once", `--node=${node}`], process.env);
  onTestFinished(() => playground.stop());
  expect(await playground.exited, playground.output).toBe(0);
  return [...playground.output.matchAll(/^(\S+) +(\w+)(?: +\d+){3}$/gm)].map(([, to, from]) => `${from} > ${to}`);
}

const COLLECTED = ["demo > playground/primary", "demo > playground/archive"];

test.skipIf(!hasNode)(
  "with a node, telemetry passes through collector Pods, and each team receives its own",
  async () => {
    expect(await playOnce("required")).toEqual([...COLLECTED, "checkout > shop/backend", "indexer > search/backend"]);
  },
);

test("without one, it passes through the real collector as a process", async () => {
  expect(await playOnce("off")).toEqual(COLLECTED);
});
