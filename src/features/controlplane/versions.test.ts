import { describe, expect, it } from "vitest";
import { formatProblems } from "../../runtime/problems.ts";
import { ROLES } from "./api/names.ts";
import { awaitedUpgrade, illegalVersions } from "./versions.ts";

/** `1.33.4` runs and is wanted; `1.33.4>1.34.3` has a new target; a third part is what new Pods get. */
function standings(...texts: string[]) {
  const entries = ROLES.map((role, i) => {
    const [running, target = running, applied = running] = texts[i].split(">");
    return [role, { running: running || undefined, target, applied: applied || undefined, field: `${role}.version` }];
  });
  return Object.fromEntries(entries);
}

describe("version skew", () => {
  it.each([
    [["3.5.24>3.6.5", "1.33.4>1.34.3", "1.33.4>1.34.3"]],
    [["3.6.5", "1.33.4>1.34.3", "1.33.4"]],
    [["3.6.5", "1.34.3>1.34.1", "1.34.3"]],
    [["3.6.5", "1.33.4>1.33.4>1.34.3", "1.33.4"]],
    [[">3.6.5", ">1.30.0", ">1.29.0"]],
  ])("allows %j", (texts) => {
    expect(illegalVersions(standings(...texts))).toEqual([]);
  });

  it.each([
    [["3.6.5", "1.32.1>1.34.3", "1.32.1"], /^apiserver.version .* skips a minor version. Upgrade to 1.33 first/],
    [["3.6.5", "1.34.3>1.33.4", "1.33.4"], /^apiserver.version would take apiserver back/],
    [["3.4.16>3.6.5", "1.34.3", "1.34.3"], /^etcd.version .* Upgrade to 3.5 first/],
    [["3.6.5", "1.33.4", "1.33.4>1.34.3"], /^controllerManager.version is 1.34.3, .* 1.33 or 1.32/],
    [["3.6.5", "1.33.4>1.34.3", "1.32.1>1.33.4"], /^apiserver.version .* Upgrade the controller manager to 1.33 first/],
    [[">3.6.5", ">1.34.3", ">1.32.0"], /^controllerManager.version is 1.32.0/],
    [["3.6.5", "1.34.3>2.0.0", "1.34.3"], /skips a minor version/],
    [[">3.3.0", ">1.34.3", ">1.34.3"], /too old for etcd/],
  ])("refuses %j", (texts, message) => {
    expect(formatProblems(illegalVersions(standings(...texts)))).toMatch(message);
  });
});

it.each([
  ["etcd goes first", ["3.5.24>3.6.5", "1.33.4>1.34.3", "1.33.4>1.34.3"], ["apiserver", "controllerManager"]],
  ["then the API server", ["3.6.5", "1.33.4>1.34.3", "1.33.4>1.34.3"], ["controllerManager"]],
  ["until its last Pod is replaced", ["3.6.5", "1.33.4>1.34.3>1.34.3", "1.33.4>1.34.3"], ["controllerManager"]],
  ["and then the controller manager", ["3.6.5", "1.34.3", "1.33.4>1.34.3"], []],
  ["etcd waits for an upgrade that has begun", ["3.5.24>3.6.5", "1.33.4>1.34.3>1.34.3", "1.33.4"], ["etcd"]],
  ["which can always be undone", ["3.5.24>3.6.5", "1.33.4>1.33.4>1.34.3", "1.33.4"], ["etcd"]],
  ["a new control plane starts all at once", [">3.6.5", ">1.34.3", ">1.34.3"], []],
])("in an upgrade, %s", (_, texts, waiting) => {
  expect(ROLES.filter((role) => awaitedUpgrade(role, standings(...texts)))).toEqual(waiting);
});
