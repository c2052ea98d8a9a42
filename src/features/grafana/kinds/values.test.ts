import { expect, test } from "vitest";
import { assign, revisionOf, substitute } from "./values.ts";

const value = (targetPath, text = "v") => ({ targetPath, key: "KEY", value: text, version: "1", field: "here" });
const body = { url: "$KEY/${KEY}", data: { "a.b": "${KEY}", list: [{ name: "$KEY" }, { name: "$KEY" }], port: 1 } };

test.for([
  ["url", { url: "v/v" }],
  ["$.data['a.b']", { data: { "a.b": "v" } }],
  ["data.list[1].name", { data: { list: [{ name: "$KEY" }, { name: "v" }] } }],
  ["data.list[*].name", { data: { list: [{ name: "v" }, { name: "v" }] } }],
])("a value is substituted at %s", ([path, wanted]) => {
  expect(substitute(body, [value(path)])).toMatchObject({ body: wanted, warnings: [] });
});

test("a value is never read as a placeholder", () => {
  expect(substitute(body, [value("url", "$KEY$&")]).body.url).toBe("$KEY$&/$KEY$&");
});

test("a path that finds no placeholder warns, and one that cannot work is refused", () => {
  expect(substitute(body, [value("absent")]).warnings).toMatchObject([{ field: "here" }]);
  expect(() => substitute(body, [value("data.port")])).toThrow("does not lead to text");
  expect(() => substitute(body, [value("data.list[?(@.name)]")])).toThrow("is not a supported path");
});

test("assigning makes parents, and stays within the body", () => {
  expect(assign({ keep: 1 }, [value("a.b")])).toEqual({ keep: 1, a: { b: "v" } });
  expect(JSON.stringify(assign({}, [value("__proto__.leak")]))).toBe('{"__proto__":{"leak":"v"}}');
  expect({}.leak).toBeUndefined();
});

test("a revision follows a Secret's version, and cannot be used to guess its value", () => {
  const object = { metadata: { uid: "u", generation: 1 } };
  expect(revisionOf(object, [value("a", "one")])).toBe(revisionOf(object, [value("a", "two")]));
  expect(revisionOf(object, [{ ...value("a"), version: "2" }])).not.toBe(revisionOf(object, [value("a")]));
});
