import { expect, test } from "vitest";
import { LAST_APPLIED } from "../../kube/watch.ts";
import { edited } from "./edits.ts";
import { formatDiff } from "./format.ts";

test("an edit removes the labels that an earlier apply set, and keeps those of others", () => {
  const annotations = { [LAST_APPLIED]: JSON.stringify({ metadata: { labels: { dropped: "1", changed: "1" } } }) };
  const before = { metadata: { annotations, labels: { dropped: "1", changed: "1", "signalbox.dev/manage": "true" } } };
  expect(edited(before, { metadata: { labels: { changed: "2" } } }).metadata.labels).toEqual({
    changed: "2",
    "signalbox.dev/manage": "true",
  });
});

test("the summary tells Pods that restart from Pods that go", () => {
  const changes = [
    { action: "update", object: "Deployment a/b", pods: ["b-1"] },
    { action: "delete", object: "Deployment a/c", pods: ["c-1", "c-2"] },
  ];
  expect(formatDiff({ changes, diagnostics: [], hazards: [] })).toContain(
    "2 objects would change, 1 pod template among them. 1 Pod would restart, and 2 would be removed.",
  );
});
