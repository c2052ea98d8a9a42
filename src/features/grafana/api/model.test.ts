import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { v2Model } from "../../../../test/support/grafana/samples.ts";
import { MODEL_LIMIT_BYTES, modelDigest, readModel, recentSources, summarise, trimModel } from "./model.ts";

const gzipped = (text) => gzipSync(text).toString("base64");

test("a cached resource holds a digest in place of its model", () => {
  const json = JSON.stringify({ uid: "abc", title: "x".repeat(100_000) });
  const [plain, packed] = [{ json }, { gzipJson: gzipped(json) }].map((spec) =>
    trimModel({ metadata: {}, spec, status: { contentCache: json } }),
  );
  expect(JSON.stringify([plain, packed]).length).toBeLessThan(400);
  expect(plain.model).toMatchObject({ uid: "abc", digest: packed.model.digest });
  expect(trimModel(plain)).toEqual(plain);
});

test("only the last few unapplied models are at hand", () => {
  const json = JSON.stringify({ title: "x".repeat(900_000) });
  const [a, b, c] = ["a", "b", "c"].map(
    (uid) => trimModel({ metadata: { uid, generation: 2 }, spec: { json } }).metadata,
  );
  trimModel({ metadata: c, spec: { json }, status: { conditions: [{ observedGeneration: 2 }] } });
  const atHand = [a, b, c, { ...b, generation: 3 }].map((metadata) => recentSources.get(metadata) !== undefined);
  expect(atHand).toEqual([false, true, false, false]);
});

test("the digest ignores what Grafana changes, and nothing else", () => {
  const digest = modelDigest({ title: "A", panels: [{ id: 1, x: null }] });
  expect(modelDigest({ panels: [{ id: 1 }], id: 9, version: 3, uid: "u", title: "A" })).toBe(digest);
  for (const panels of [[{ id: 2 }], [{ id: "1" }], [{ id: 1, x: false }], [{ id: 1 }, null]]) {
    expect(modelDigest({ title: "A", panels })).not.toBe(digest);
  }
});

test("a datasource's name stays text", () => {
  const datasources = [{ inputName: "DS", datasourceName: '$& ", "uid": "stolen' }];
  expect(readModel('{"source": "${DS}"}', { datasources }).body).toEqual({ source: datasources[0].datasourceName });
});

test("a variable's value is selected, and offered if it was not", () => {
  const variable = { name: "env", options: [{ selected: true, text: "dev", value: "dev" }] };
  const edits = { variables: [{ name: "env", value: "live" }] };
  const live = { selected: true, text: "live", value: "live" };
  const wanted = { name: "env", current: live, options: [live, { selected: false, text: "dev", value: "dev" }] };
  expect(readModel(JSON.stringify({ templating: { list: [variable] } }), edits).body.templating.list).toEqual([wanted]);
  expect(readModel(JSON.stringify({ ...v2Model("A"), variables: [{ spec: variable }] }), edits).body.variables).toEqual(
    [{ spec: wanted }],
  );
});

test("both forms of the v2 schema are recognised", () => {
  const wrapped = { apiVersion: "dashboard.grafana.app/v2", metadata: { name: "abc" }, spec: v2Model("A") };
  expect(readModel(JSON.stringify(wrapped), {})).toEqual({
    body: v2Model("A"),
    uid: "abc",
    apiVersion: wrapped.apiVersion,
  });
  expect(readModel(JSON.stringify(v2Model("A")), {})).toEqual({
    body: v2Model("A"),
    apiVersion: "dashboard.grafana.app/v2beta1",
  });
});

test.for([
  ["is not JSON (at position 12)", { json: '{"hush": 1, oops' }],
  ["is not a JSON object", { json: "[]" }],
  ["is not gzip", { gzipJson: btoa("plain") }],
  [`unpacks to more than ${MODEL_LIMIT_BYTES} bytes`, { gzipJson: gzipped(Buffer.alloc(MODEL_LIMIT_BYTES + 1)) }],
  ["is nested too deeply", { json: `{"a": ${"[".repeat(50_000)}${"]".repeat(50_000)}}` }],
])("a model that %s is a problem, not a crash", ([problem, source]) => {
  expect(summarise(source, {})).toEqual({ problem });
});
