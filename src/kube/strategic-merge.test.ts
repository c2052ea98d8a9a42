import { expect, test } from "vitest";
import { strategicMerge } from "./strategic-merge.ts";

const env = (...names) => names.map((name) => ({ name }));

test("unmentioned items go before the first patched item that they preceded, or last", () => {
  expect(strategicMerge("Container", { env: env(..."abcd") }, { env: env(..."xcy") })).toEqual({
    env: env(..."xabcyd"),
  });
});

test("a volume keeps only the keys that the patch gives", () => {
  const base = { volumes: [{ name: "data", emptyDir: {} }] };
  const patch = { volumes: [{ name: "data", persistentVolumeClaim: { claimName: "c" } }] };
  expect(strategicMerge("PodSpec", base, patch)).toEqual(patch);
});

test("maps merge, plain lists are replaced, null removes, and quantities are canonical", () => {
  const base = { name: "a", args: ["1"], image: "i", resources: { limits: { memory: "1Gi" } } };
  const merged = strategicMerge("Container", base, { args: ["2"], image: null, resources: { limits: { cpu: 0.5 } } });
  expect(merged).toEqual({ name: "a", args: ["2"], resources: { limits: { memory: "1Gi", cpu: "500m" } } });
  expect(base.image).toBe("i");
});

test("$patch: delete removes an item", () => {
  expect(strategicMerge("Container", { env: env("a", "b") }, { env: [{ name: "a", $patch: "delete" }] })).toEqual({
    env: env("b"),
  });
});

test("an item without its merge key is refused with its path", () => {
  expect(() => strategicMerge("PodSpec", {}, { containers: [{ name: "a", env: [{ value: "1" }] }] })).toThrow(
    expect.objectContaining({ path: "containers[0].env[0]" }),
  );
});
