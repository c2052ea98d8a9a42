import fc from "fast-check";
import { expect, test } from "vitest";
import { hasCode } from "../../src/kube/errors.ts";
import { ConfigMap } from "../../src/kube/kinds.ts";
import { parseSelector } from "../../src/kube/selector-syntax.ts";
import { formatSelector, matches, SelectorError } from "../../src/kube/selectors.ts";
import { sharedCluster } from "../support/cluster.ts";
import { applyAsUser, freshNamespace } from "../support/objects.ts";
import { seeded } from "../support/seeded.ts";

const key = fc.constantFrom("a", "b", "in", "x.io/k", "A_1");
const value = fc.constantFrom("", "v", "w", "in", "1", "07", "12");
const junk = fc.constantFrom("-a", "a/b/c", "X.io/k", "/a", "é", "*", "-1", "9".repeat(20), "v".repeat(64));
const symbol = fc.constantFrom("=", "==", "!=", "!", "(", ")", ",", ">", "<", " ", "\t", " in ", " notin ");
const requirement = fc.oneof(
  fc.tuple(fc.constantFrom("", "!"), key),
  fc.tuple(key, fc.constantFrom("=", "==", " != ", ">", "<"), value),
  fc.tuple(key, fc.constantFrom(" in (", " notin("), fc.array(value, { maxLength: 4 }).map(String), fc.constant(")")),
);
const wellFormed = fc
  .array(requirement, { maxLength: 3 })
  .map((requirements) => requirements.flatMap((parts, i) => (i ? [",", ...parts] : parts)));
const damaged = fc
  .tuple(wellFormed, fc.nat(8), fc.nat(1), fc.oneof(symbol, junk))
  .map(([parts, at, cut, token]) => parts.toSpliced(at, cut, token));
const selector = fc
  .oneof(wellFormed, damaged, fc.array(fc.oneof(key, value, symbol, junk), { maxLength: 7 }))
  .map((parts) => parts.join(""));

test("the API server accepts the same selectors as we do, and selects the same objects with them", async () => {
  const { client } = await sharedCluster();
  const namespace = await freshNamespace(client);
  const labelSets = fc.sample(fc.dictionary(key, value, { noNullPrototype: true }), seeded(16));
  for (const [i, labels] of labelSets.entries())
    await applyAsUser(client, ConfigMap, { metadata: { namespace, name: `o${i}`, labels } });

  const theirs = (labelSelector) =>
    client.list(ConfigMap, { namespace, labelSelector, metadataOnly: true }).then(
      (objects) =>
        objects
          .map(({ metadata }) => metadata.name)
          .filter((name) => /^o\d/.test(name))
          .sort(),
      (error) => (hasCode(error, 400) ? "invalid" : Promise.reject(error)),
    );
  const ours = (text) => {
    try {
      const parsed = parseSelector(text);
      return labelSets.flatMap((labels, i) => (matches(parsed, labels) ? `o${i}` : [])).sort();
    } catch (error) {
      if (error instanceof SelectorError) return "invalid";
      throw error;
    }
  };

  const verdicts = new Set();
  await fc.assert(
    fc.asyncProperty(selector, async (text) => {
      const expected = await theirs(text);
      verdicts.add(expected === "invalid");
      expect(ours(text)).toEqual(expected);
      if (expected !== "invalid") expect(await theirs(formatSelector(parseSelector(text)))).toEqual(expected);
    }),
    seeded(Number(process.env.SIGNALBOX_TEST_RUNS ?? 800)),
  );
  expect(verdicts.size).toBe(2);
});
