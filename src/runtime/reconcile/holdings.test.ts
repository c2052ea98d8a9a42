import { expect, test } from "vitest";
import { urgencyOf } from "./holdings.ts";

const resource = (metadata, status) => ({ metadata: { name: "a", uid: "1", generation: 2, ...metadata }, status });

test.each([
  ["our own status", resource({}, { observedGeneration: 2 }), "own", undefined],
  ["someone else's status", resource({}, { observedGeneration: 2 }), "event", "change"],
  ["an edit that arrives in the answer to our write", resource({ generation: 3 }), "own", "edit"],
  ["an owner that arrives in the answer to our write", resource({ ownerReferences: [{ uid: "2" }] }), "own", "edit"],
])("%s", (_, after, origin, urgency) => expect(urgencyOf(resource(), after, origin)).toBe(urgency));

test("at start, an edit made while we were down goes first, and what is up to date goes last", () => {
  const listed = (observedGeneration) => urgencyOf(undefined, resource({}, { observedGeneration }), "list");
  expect([listed(1), listed(undefined), listed(2)]).toEqual(["edit", "change", "routine"]);
});
