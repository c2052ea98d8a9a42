import fc from "fast-check";
import { expect, test } from "vitest";
import { seeded } from "../../../test/support/seeded.ts";
import { ALL_PARTITIONS, divide, partitionOf } from "./partitions.ts";

test("every partition has one holder, shares are even, and the order of members does not matter", () => {
  fc.assert(
    fc.property(fc.uniqueArray(fc.string({ minLength: 1 }), { minLength: 1, maxLength: 70 }), (members) => {
      const shares = divide(members);
      const sizes = [...shares.values()].map((share) => share.length);
      expect([...shares.values()].flat().sort((a, b) => a - b)).toEqual(ALL_PARTITIONS);
      expect(Math.max(...sizes) - Math.min(...sizes)).toBeLessThanOrEqual(1);
      expect(divide(members.toReversed())).toEqual(shares);
    }),
    seeded(50),
  );
});

test("a fourth member leaves most partitions where they were", () => {
  const [before, after] = [divide(["a", "b", "c"]), divide(["a", "b", "c", "d"])];
  const stayed = [...before].flatMap(([member, share]) =>
    share.filter((partition) => after.get(member).includes(partition)),
  );
  expect(stayed.length).toBeGreaterThanOrEqual(40);
});

test("a name's partition is the first 32 bits of its SHA-256, modulo 64, for good", () => {
  // SHA-256("abc") begins ba7816bf.
  expect(partitionOf("abc")).toBe(0xbf % 64);
});
