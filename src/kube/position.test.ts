import { expect, test } from "vitest";
import { advanced, isOvertaken, joined, resumptionAfter } from "./position.ts";
import { parseSelector } from "./selector-syntax.ts";

const start = { from: { resourceVersion: "10", ahead: [] } };
const change = (earlier, before, after) => resumptionAfter(earlier, parseSelector(before), parseSelector(after));
const overtaken = (position) => ["a", "b", "c"].filter((p) => isOvertaken(position, { labels: { p } }));

test("a gain that was not listed yet is added to the next, less what was lost", () => {
  const { growth } = change(change(start, "p=a", "p in (a,b,c)"), "p in (a,b,c)", "p in (a,c,d)");
  expect([growth.gained.values, growth.kept]).toEqual([["c", "d"], ["a"]]);
  expect(change(start, "p in (a,b)", "p=a")).toEqual(start);
  expect(change(start, "p=a", "q=a")).toBeUndefined();
});

test.each([
  ["15", "10", ["b"]],
  ["5", "5", ["a"]],
])("after a list at %s, the watch starts at %s and passes over %j until it has caught up", (listedAt, from, parts) => {
  const position = joined(start.from, change(start, "p=a", "p in (a,b)").growth, listedAt);
  expect([position.resourceVersion, overtaken(position)]).toEqual([from, parts]);
  expect(overtaken(advanced(position, "15"))).toEqual([]);
});

test("what was known of a part is forgotten when it is lost and listed again", () => {
  const from = joined(start.from, change(start, "p in (a,b)", "p in (a,b,c)").growth, "5");
  expect(overtaken(joined(from, change({ from }, "p in (a,c)", "p in (a,b,c)").growth, "5"))).toEqual(["a"]);
});
