import { expect, onTestFinished, test, vi } from "vitest";
import { range } from "../../../test/support/objects.ts";
import { eventually } from "../../../test/support/wait.ts";
import { formatSelector } from "../../kube/selectors.ts";
import { PARTITION } from "../keys.ts";
import { Intake, nextBatch } from "./intake.ts";
import { inPartitions } from "./partitions.ts";
import { Share } from "./share.ts";

const labelsOf = (partition) => ({ [PARTITION]: String(partition) });
const arrivals = (partition, count, priority = "routine") =>
  range(count).map(() => ({ labels: labelsOf(partition), priority }));

test("a batch has the most urgent partitions that fill it, and the empty ones", () => {
  const waiting = [...arrivals(1, 6), ...arrivals(2, 6), ...arrivals(3, 5), ...arrivals(3, 1, "edit")];
  expect(nextBatch(["1", "2", "3", "4"], waiting, 10)).toEqual(["3", "1", "4"]);
  expect(nextBatch(["1", "2", "3", "4"], waiting, 100)).toHaveLength(4);
});

/** An intake whose one member has a batch's worth in each of three partitions, and lists when told to. */
function setUp() {
  const share = new Share({ keys: [PARTITION] });
  const intake = new Intake(share);
  const waiting = [1, 2, 3].flatMap((partition) => arrivals(partition, 1000));
  const lists = new Map();
  const scope = () => formatSelector(intake.scope ?? []).replace(PARTITION, "p");
  intake.join({
    waiting: () => waiting,
    async load() {
      if (scope() && !lists.has(scope())) await new Promise((finish) => lists.set(scope(), finish));
    },
    release() {},
  });
  const admitted = () => [1, 2, 3].filter((partition) => intake.admits(labelsOf(partition)));
  const listing = (text) => eventually(() => expect([...lists.keys()].at(-1)).toBe(text));
  return { share, waiting, admitted, listing, scope, finish: () => lists.get(scope())() };
}

test("a partition is admitted once its children are listed, and one with an edit goes next", async () => {
  const { share, waiting, admitted, listing, finish } = setUp();
  await share.set([inPartitions([1, 2, 3])]);
  await listing("p=1");
  expect(admitted()).toEqual([]);
  waiting.push(...arrivals(3, 1, "edit"));
  finish();
  await listing("p in (1,3)");
  expect(admitted()).toEqual([1]);
});

test("a partition that is lost and gained again must be listed again", async () => {
  const { share, admitted, listing, scope, finish } = setUp();
  await share.set([inPartitions([1, 2])]);
  await listing("p=1");
  finish();
  await listing("p in (1,2)");
  await share.set([inPartitions([2])]);
  await share.set([inPartitions([1, 2])]);
  expect([scope(), admitted()]).toEqual(["p=2", []]);
});

test("a list that never ends holds nothing up for good", async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const { share, admitted } = setUp();
  await share.set([inPartitions([1, 2, 3])]);
  await vi.runAllTimersAsync();
  expect(admitted()).toEqual([1, 2, 3]);
});
