import { expect, test } from "vitest";
import { targetsOf } from "../discovery/listed.ts";
import { gatesOf } from "./gates.ts";
import { compileRules } from "./relabel.ts";
import { completeRule, ruleFault } from "./rule.ts";

const withActions = (rules) => rules.map((rule) => ({ action: "replace", ...rule }));

function run(labels, rules, seeds = {}) {
  const [target] = targetsOf([{ targets: ["host:80"], labels }]);
  const verdict = compileRules(withActions(rules), seeds)(target);
  if (!verdict.kept) return verdict.why;
  const result = {};
  verdict.labels.forEach((name, value) => {
    if (name !== "__address__" && name !== "instance") result[name] = value;
  });
  return result;
}

const a = ["a"];

test.each([
  [
    "replace joins its sources",
    { source_labels: ["a", "none", "b"], separator: "-", target_label: "c" },
    { c: "Left--1" },
  ],
  ["replace leaves all alone without a match", { source_labels: a, regex: "L", target_label: "b" }, {}],
  ["an empty result removes the label", { source_labels: ["none"], target_label: "b" }, { b: undefined }],
  ["a name runs as far as it can", { source_labels: a, target_label: "c", replacement: "$1x-${1}x" }, { c: "-Leftx" }],
  ["$$ and a lone $ are dollars", { target_label: "c", replacement: "$$1 $ ${" }, { c: "$1 $ ${" }],
  [
    "groups have names",
    { source_labels: a, regex: "(?P<first>.)(x)?.*", target_label: "is_$first", replacement: "$2$0" },
    { is_L: "Left" },
  ],
  ["lowercase", { action: "lowercase", source_labels: a, target_label: "a" }, { a: "left" }],
  ["uppercase", { action: "uppercase", source_labels: a, target_label: "c" }, { c: "LEFT" }],
  // md5("1") ends in 0dcc509a6f75849b.
  ["hashmod", { action: "hashmod", source_labels: ["b"], modulus: 65_536, target_label: "c" }, { c: String(0x849b) }],
  [
    "labelmap does not see its own output",
    { action: "labelmap", regex: "([ab].*)", replacement: "${1}x" },
    { ax: "Left", bx: "1" },
  ],
  ["labeldrop", { action: "labeldrop", regex: "a" }, { a: undefined }],
  ["labelkeep", { action: "labelkeep", regex: "a|__.*" }, { b: undefined }],
])("%s", (_, rule, changes) => {
  expect(run({ a: "Left", b: "1" }, [rule])).toEqual({ a: "Left", b: "1", ...changes });
});

test.each([
  [{ action: "keep", source_labels: a, regex: "x" }, true],
  [{ action: "keep", source_labels: ["none"], regex: ".+" }, false],
  [{ action: "drop", source_labels: a, regex: "x|y" }, false],
  [{ action: "keepequal", source_labels: a, target_label: "b" }, true],
  [{ action: "keepequal", source_labels: a, target_label: "none" }, false],
  [{ action: "dropequal", source_labels: a, target_label: "b" }, false],
  [{ action: "keep", source_labels: ["shard"], regex: "$(SHARD)" }, true],
])("%j keeps the target: %s", (rule, kept) => {
  expect(run({ a: "x", b: "x", shard: "0" }, [rule]) !== "rule").toBe(kept);
});

test("a seed gives way to a discovered label", () => {
  expect(run({ job: "own" }, [], { job: "seed", other: "seed" })).toEqual({ job: "own", other: "seed" });
});

test("a target that loses its address is dropped", () => {
  expect(run({}, [{ action: "labeldrop", regex: "__address__" }])).toBe("no address");
});

test("rules that blow a value up, or match a huge pattern against it, are cut short", () => {
  expect(run({ a: "x" }, Array(100).fill({ source_labels: a, target_label: "a", replacement: "$1$1$1" }))).toBe(
    "too costly",
  );
  expect(run({ a: "x".repeat(200_000) }, [{ action: "keep", source_labels: a, regex: "(.*x){900}" }])).toBe(
    "too costly",
  );
});

test.each([
  [{ action: "replace" }, "target_label"],
  [{ action: "hashmod", target_label: "a" }, "modulus"],
  [{ action: "keepequal", target_label: "a", regex: "x" }, "regex"],
  [{ action: "labeldrop", source_labels: a }, "source_labels"],
  [{ action: "lowercase", target_label: "a", replacement: "x" }, "replacement"],
  [{ action: "keep", regex: "(" }, "regex"],
])("%j is faulty in %s", (rule, field) => {
  expect(ruleFault(rule)?.field).toBe(field);
});

test("a comparison is served with no pattern, which collectors would refuse", () => {
  const rule = { action: "keepequal", source_labels: a, target_label: "b" };
  expect(completeRule({ ...rule, regex: "(.*)" })).toEqual(rule);
});

test("a keep rule is a gate only while nothing earlier can have changed what it reads", () => {
  const keep = { action: "keep", source_labels: a, regex: "x|y" };
  const gates = (first) => gatesOf(withActions([first, keep])).map(({ values }) => [...values]);
  expect(gates({ target_label: "b" })).toEqual([["x", "y"]]);
  for (const first of [{ target_label: "a" }, { target_label: "$1" }, { action: "labelmap" }])
    expect(gates(first)).toEqual([]);
});
