import fc from "fast-check";
import { expect, test } from "vitest";
import { conversions } from "./pipeline-versions.ts";

const { toStored, fromStored } = conversions("LogPipeline");
const object = (input, output = {}) => ({ metadata: { name: "a" }, spec: { input, output } });

test.each([
  [{ otlp: { disabled: true } }, { otlp: { enabled: false } }],
  [{ application: { namespaces: { system: true } } }, { runtime: { namespaces: {} } }],
  [
    { application: { namespaces: {} } },
    { runtime: { namespaces: { exclude: ["kyma-system", "kube-system", "istio-system"] } } },
  ],
  [
    { application: { enabled: true, namespaces: { include: ["a"] } } },
    { runtime: { enabled: true, namespaces: { include: ["a"] } } },
  ],
])("%j is stored as %j", (older, stored) => {
  expect(toStored(object(older)).spec.input).toEqual(stored);
});

test("either version comes back unchanged from the other", () => {
  const some = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });
  const lists = { include: fc.subarray(["a", "Not a label"]), exclude: fc.subarray(["b"]) };
  const flag = fc.boolean();
  const spelling = (toggle, runtime, extra, tls) =>
    fc.tuple(
      some({
        otlp: some({ [toggle]: flag, namespaces: some(lists) }),
        [runtime]: some({ enabled: flag, namespaces: some({ ...lists, ...extra }) }),
      }),
      some({ http: some({ tls: some(tls) }) }),
    );
  const older = spelling(
    "disabled",
    "application",
    { system: flag },
    { disabled: flag, skipCertificateValidation: flag },
  );
  const stored = spelling("enabled", "runtime", {}, { insecure: flag, insecureSkipVerify: flag });
  const check = (a, b) => {
    expect(fromStored(toStored(object(...a)))).toEqual(object(...a));
    expect(toStored(fromStored(object(...b)))).toEqual(object(...b));
  };
  fc.assert(fc.property(older, stored, check), { seed: 5, numRuns: 500 });
});

test("an edit wins over the spelling that was kept", () => {
  const stored = toStored(object({ application: { namespaces: {} } }));
  stored.spec.input = { runtime: { namespaces: { include: ["a"] } } };
  expect(fromStored(stored)).toEqual(object({ application: { namespaces: { include: ["a"] } } }));
});
