import { expect, test } from "vitest";
import { parseSelector } from "./selector-syntax.ts";
import { addedValues, formatSelector, fromLabelSelector, matches } from "./selectors.ts";

test.each([
  ["partition in (customerA, customerB),environment!=qa", { partition: "customerA" }, true],
  ["partition in (customerA, customerB),environment!=qa", { partition: "customerA", environment: "qa" }, false],
  ["k notin (a)", {}, true],
  ["k=", { k: "" }, true],
  ["k=", {}, false],
  ["!k", { k: "" }, false],
  ["k>1", { k: "02" }, true],
  ["k<9", { k: "x" }, false],
  ["constructor", {}, false],
  ["", {}, true],
])("%j on %j is %s", (text, labels, expected) => expect(matches(parseSelector(text), labels)).toBe(expected));

test("spellings of one selector share a canonical form", () => {
  expect(formatSelector(parseSelector("b in (y, x,x) , a==1,a = 1"))).toBe("a=1,b in (x,y)");
});

test("an error points at the character", () => {
  expect(() => parseSelector("a in (b c)")).toThrow(
    'expected "," or ")" at character 9, found "c"\n  a in (b c)\n          ^',
  );
});

test("a structured selector is checked", () => {
  expect(() => fromLabelSelector({ matchExpressions: [{ key: "k", operator: "In" }] })).toThrow(
    "matchExpressions[0].values must not be empty",
  );
  expect(() => fromLabelSelector({ matchExpressions: [{ key: "k", operator: "Is" }] })).toThrow('"Is", not one of');
});

test.each([
  ["a=1,p in (1,2)", "a=1,p in (2,3)", ["3"]],
  ["p in (1,2)", "p=1", []],
  ["p=1", "p=1", undefined],
  ["a=1,p=1", "a=2,p=2", undefined],
  ["p notin (1)", "p notin (1,2)", undefined],
  ["p=1", "q=1", undefined],
  ["a=1,p=1", "a=2", undefined],
])("going from %j to %j adds the values %j", (before, after, values) => {
  expect(addedValues(parseSelector(before), parseSelector(after))?.values).toEqual(values);
});
