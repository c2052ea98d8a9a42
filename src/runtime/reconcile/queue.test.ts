import fc from "fast-check";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { seeded } from "../../../test/support/seeded.ts";
import { Lanes } from "./lanes.ts";
import { PRIORITIES, Superseded, WorkQueue } from "./queue.ts";

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

const take = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

test("a fresh edit overtakes start-up work, and repeats merge", async () => {
  const order = [];
  const queue = new WorkQueue(1, async (key) => {
    order.push(key);
    return { failed: false };
  });
  for (const key of ["a", "b", "c", "a"]) queue.add(key, "routine");
  queue.add("b", "change");
  queue.add("c", "edit");
  await vi.runAllTimersAsync();
  expect(order).toEqual(["c", "b", "a"]);
});

test("a turn may stop waiting when its key is added again", async () => {
  const ends = [];
  const queue = new WorkQueue(1, async (_, turn) => {
    ends.push(await turn.unlessSuperseded(take(1000).then(() => "done")).catch((error) => error));
    return { failed: false };
  });
  queue.add("a", "routine");
  await vi.advanceTimersByTimeAsync(500);
  queue.add("a", "edit");
  await vi.runAllTimersAsync();
  expect(ends).toEqual([expect.any(Superseded), "done"]);
});

test("failures are retried with growing waits, until one succeeds", async () => {
  const times = [];
  new WorkQueue(1, async () => ({ failed: times.push(Date.now()) < 6 })).add("a", "edit");
  await vi.runAllTimersAsync();
  const waits = times.slice(1).map((time, i) => time - times[i]);
  expect(waits).toHaveLength(5);
  expect(waits).toEqual(waits.toSorted((a, b) => a - b));
});

test("a slow lane holds up neither the workers nor another lane", async () => {
  const lanes = new Lanes(1);
  const done = [];
  const queue = new WorkQueue(1, async (key, turn) => {
    await lanes.run(key[0], turn, () => take(key[0] === "s" ? 1000 : 1));
    done.push(key);
    return { failed: false };
  });
  for (const key of ["s1", "s2", "f1", "f2"]) queue.add(key, "routine");
  await vi.runAllTimersAsync();
  expect(done).toEqual(["f1", "f2", "s1", "s2"]);
});

test("quick work in a lane keeps its worker, so that passes do not pile up", async () => {
  const lanes = new Lanes(2);
  const active = [];
  const queue = new WorkQueue(2, async (key, turn) => {
    await lanes.run(key, turn, () => take(10));
    active.push(queue.active);
    return { failed: false };
  });
  for (const key of "abcdefgh") queue.add(key, "routine");
  await vi.runAllTimersAsync();
  expect(Math.max(...active)).toBe(2);
});

test("no key is worked on twice at once, the limit holds, and every addition is followed by a turn", async () => {
  const addition = fc.record({
    key: fc.constantFrom(..."abcd"),
    priority: fc.constantFrom(...PRIORITIES),
    after: fc.nat(8),
  });
  await fc.assert(
    fc.asyncProperty(fc.array(addition, { maxLength: 30 }), async (additions) => {
      const [active, owed, faults] = [new Set(), new Set(), []];
      const queue = new WorkQueue(2, async (key) => {
        if (active.has(key) || active.size >= 2) faults.push(key);
        active.add(key);
        owed.delete(key);
        await take(5);
        active.delete(key);
        return { failed: false };
      });
      for (const { key, priority, after } of additions) {
        await vi.advanceTimersByTimeAsync(after);
        owed.add(key);
        queue.add(key, priority);
      }
      await vi.runAllTimersAsync();
      expect([...faults, ...owed]).toEqual([]);
    }),
    seeded(60),
  );
});
