import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { range } from "../../../../test/support/objects.ts";
import { Pacer } from "./pacer.ts";

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

/** Starts work that never ends on each instance, and gives a way to count how much has begun. */
function hang(instances) {
  const pacer = new Pacer();
  let begun = 0;
  for (const instance of instances) void pacer.run(instance, () => new Promise(() => begun++));
  return async (milliseconds) => {
    await vi.advanceTimersByTimeAsync(milliseconds);
    return begun;
  };
}

test("many instances are approached a few at a time, even if none answers", async () => {
  const begunAfter = hang(range(100).map(String));
  expect([await begunAfter(0), await begunAfter(250), await begunAfter(500)]).toEqual([32, 64, 100]);
});

test("one instance's backlog holds up no other", async () => {
  expect(await hang([...Array(100).fill("slow"), "quick"])(0)).toBe(101);
});
