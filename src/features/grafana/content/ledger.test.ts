import fc from "fast-check";
import { expect, test } from "vitest";
import { winnerOver } from "./claims.ts";
import { FINALIZER, ledgerConditions, mayHaveWrittenUnrecorded, readLedger } from "./ledger.ts";

const flag = fc.constantFrom(true, undefined);
const receipt = fc.record({
  instance: fc.stringMatching(/^[a-z]{1,8}\/[a-z][a-z.-]{0,20}[a-z]$/),
  id: fc.oneof(fc.string(), fc.constantFrom('a" is in x/y. "b', "(adopted)", "\\", "line\nbreak")),
  adopted: flag,
  shared: flag,
  revision: fc.constantFrom("1a2b3c4d.7", undefined),
});
const through = (receipts) => readLedger({ status: { conditions: ledgerConditions(receipts) } });

test("receipts come back as they went in, whatever their ids", () => {
  const property = fc.property(fc.array(receipt), (receipts) => {
    expect(through(receipts)).toHaveLength(receipts.length);
    expect(through(receipts)).toEqual(expect.arrayContaining(receipts));
  });
  fc.assert(property, { seed: 6 });
});

test("a long ledger is spread over conditions that are not cut short", () => {
  const receipts = Array.from({ length: 10_000 }, (_, i) => ({ instance: `fleet/g${10_000 + i}`, id: "abc" }));
  expect(ledgerConditions(receipts).every(({ message }) => message.length <= 4000)).toBe(true);
  expect(through(receipts)).toEqual(receipts);
});

test("a holder beats a newcomer, and of two holders the older wins", () => {
  const object = { metadata: { namespace: "shop", name: "b", creationTimestamp: "2026-01-02T00:00:00Z" } };
  expect(winnerOver(object, false, [])).toBeUndefined();
  expect(winnerOver(object, false, ["2026-01-03T00:00:00Z shop/c"])).toBe("shop/c");
  expect(winnerOver(object, true, ["2026-01-03T00:00:00Z shop/c"])).toBeUndefined();
  expect(winnerOver(object, true, ["2026-01-02T00:00:00Z shop/a"])).toBe("shop/a");
});

test.each([
  [[], undefined, false],
  [[FINALIZER], undefined, true],
  [[FINALIZER], "ApplyFailed", true],
  [[FINALIZER], "InstanceNotReady", false],
  [[FINALIZER], "Reconciled", false],
])("with the finalizers %j and the reason %s, an unrecorded write is possible: %s", (finalizers, reason, possible) => {
  const status = reason && { conditions: [{ type: "Ready", reason }] };
  expect(mayHaveWrittenUnrecorded({ metadata: { finalizers }, status })).toBe(possible);
});
