import { expect, test } from "vitest";
import { isIntact } from "./drift.ts";
import { digestOf, sealed } from "./ownership.ts";

const pod = (container) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name: "p" },
  spec: { containers: [{ name: "c", ...container }] },
});

test.each([
  ["an added default", { image: "i" }, { image: "i", imagePullPolicy: "Always" }, true],
  ["a changed value", { image: "i" }, { image: "j" }, false],
  [
    "a keyed list with an item added first",
    { env: [{ name: "A", value: "1" }] },
    { env: [{ name: "B" }, { name: "A", value: "1" }] },
    true,
  ],
  ["a keyed list that lost an item", { env: [{ name: "A" }] }, { env: [{ name: "B" }] }, false],
  [
    "a port whose protocol was defaulted",
    { ports: [{ containerPort: 1 }] },
    { ports: [{ containerPort: 1, protocol: "TCP" }] },
    true,
  ],
  ["a plain list with an item added", { args: ["a"] }, { args: ["a", "b"] }, false],
  [
    "a quantity spelled otherwise",
    { resources: { limits: { cpu: 0.5 } } },
    { resources: { limits: { cpu: "500m" } } },
    true,
  ],
  ["another quantity", { resources: { limits: { cpu: "1" } } }, { resources: { limits: { cpu: "2" } } }, false],
  ["text that only looks like a quantity", { image: "1000m" }, { image: "1" }, false],
  ["empty and zero values left out", { args: [], resources: {}, tty: false }, {}, true],
  ["a zero value changed", { tty: false }, { tty: true }, false],
])("%s", (_, wanted, live, intact) => expect(isIntact(pod(wanted), pod(live))).toBe(intact));

test("a Secret's digest depends on its keys, and not on its values", () => {
  const digest = (data) => digestOf(sealed({ apiVersion: "v1", kind: "Secret", metadata: { name: "s" }, data }));
  expect(digest({ a: "MQ==" })).toBe(digest({ a: "Mg==" }));
  expect(digest({ a: "MQ==" })).not.toBe(digest({ b: "MQ==" }));
});
