import { expect, test } from "vitest";
import { IndexTable } from "./indexes.ts";
import { Reader } from "./topics.ts";

test("a change wakes the readers of the object's keys, and those of the key list only if that changed", () => {
  const table = new IndexTable();
  const woken = [];
  const reader = (name) => new Reader(() => woken.push(name));
  table.update("shop/b", [], ["x"]);
  table.update("shop/a", [], ["x", "y"]);
  expect(table.members(reader("x"), "x")).toEqual(["shop/a", "shop/b"]);
  expect(table.members(reader("z"), "z")).toEqual([]);
  expect(table.keys(reader("keys"))).toEqual(["x", "y"]);

  table.update("shop/b", ["x"], ["x"]);
  expect(woken.splice(0)).toEqual(["x"]);
  table.update("shop/a", ["x", "y"], ["z"]);
  expect(new Set(woken)).toEqual(new Set(["x", "z", "keys"]));
  expect([table.members(reader(""), "x"), table.keys(reader(""))]).toEqual([["shop/b"], ["x", "z"]]);
});
