import { expect, test } from "vitest";
import { Contested, Repairs } from "./repairs.ts";

const secret = (value) => ({ apiVersion: "v1", kind: "Secret", metadata: { name: "s" }, data: { value } });

test("sending the same values again and again is a fight, and sending new ones is not", () => {
  const repairs = new Repairs();
  for (let i = 0; i < 20; i += 1) repairs.count(secret(`value ${i}`), i);
  for (let i = 20; i < 25; i += 1) repairs.count(secret("same"), i);
  expect(() => repairs.count(secret("same"), 25)).toThrow(Contested);
  repairs.count(secret("edited"), 26);
});
