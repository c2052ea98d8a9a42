import { expect, test } from "vitest";
import { parseSamples, sumOf } from "./exposition.ts";
import { canonicalJson, sameJson } from "./json.ts";
import { canonicalQuantity, parseQuantity } from "./quantity.ts";
import { formatDuration, parseDuration } from "./time.ts";

test.each([
  [0.5, "500m"],
  ["2048Mi", "2Gi"],
  ["1.5Gi", "1536Mi"],
  ["1000", "1k"],
  ["1000m", "1"],
  ["0.0001", "100u"],
  ["0.5Ki", "512"],
  ["12e6", "12e6"],
  ["0Mi", "0"],
  ["lots", "lots"],
])("the quantity %s is stored as %s", (quantity, stored) => expect(canonicalQuantity(quantity)).toBe(stored));

test("quantities have values", () => {
  expect(["4Mi", "250m", "1e3", "", "Mi", "1 Gi"].map(parseQuantity)).toEqual([
    4_194_304,
    0.25,
    1000,
    undefined,
    undefined,
    undefined,
  ]);
});

test.each([
  ["1m0s", 60_000],
  ["1h30m0s", 5_400_000],
  ["1.5s", 1500],
  ["250ms", 250],
  ["0s", 0],
])("the duration %s is %d ms, both ways", (text, milliseconds) => {
  expect([parseDuration(text), formatDuration(milliseconds)]).toEqual([milliseconds, text]);
});

test.each(["", "5", "1d", "s", "1m 2s"])("%j is no duration", (text) => expect(parseDuration(text)).toBeUndefined());

test("JSON values compare whatever the order of their keys, and undefined is absent", () => {
  expect(canonicalJson({ b: [1, { d: 1, c: undefined }], a: null })).toBe('{"a":null,"b":[1,{"d":1}]}');
  expect(sameJson({ a: 1, b: undefined }, { a: 1 })).toBe(true);
  expect([
    sameJson({ a: 1 }, { a: 1, b: null }),
    sameJson([1, 2], [2, 1]),
    sameJson(new Map([[1, 2]]), new Map()),
  ]).toEqual([false, false, false]);
});

test("Prometheus text gives samples that can be summed by label", () => {
  const samples = parseSamples('# HELP a x\na{k="1",p="q\\"}"} 2\na{k="2"} 3e0 1700\nb 7\n');
  expect(samples[0].labels).toEqual({ k: "1", p: 'q"}' });
  expect([sumOf(samples, "a"), sumOf(samples, "a", { k: "2" }), sumOf(samples, "b")]).toEqual([5, 3, 7]);
});
