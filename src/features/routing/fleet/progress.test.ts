import { expect, test } from "vitest";
import { viewOf } from "../../../../test/support/routing/objects.ts";
import { BLANK_LEDGER } from "./ledger.ts";
import { labelsOf, TEMPLATE_DIGEST } from "./observed.ts";
import { progressOf } from "./progress.ts";

const DEADLINE_MS = 3_600_000;
const common = { namespace: "telemetry", labels: labelsOf("agent") };
const readiness = (ready) => [{ type: "Ready", status: ready ? "True" : "False" }];

function pod(node, version, { ready = true, leaving = false, container = {} } = {}) {
  const deletionTimestamp = leaving ? "2020-01-01T00:00:00Z" : undefined;
  const metadata = {
    ...common,
    name: `${version}-${node}`,
    annotations: { [TEMPLATE_DIGEST]: version },
    deletionTimestamp,
  };
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata,
    spec: { nodeName: node },
    status: { conditions: readiness(ready), containerStatuses: [container] },
  };
}

/** The agents' rollout on the nodes `a` and `b`. */
function progress(pods, { down = [], startedAt = Date.now() } = {}) {
  const nodes = ["a", "b"].map((name) => ({
    apiVersion: "v1",
    kind: "Node",
    metadata: { name },
    status: { conditions: readiness(!down.includes(name)) },
  }));
  const agents = {
    kind: "DaemonSet",
    metadata: { ...common, name: "telemetry-agent" },
    spec: { template: { metadata: { annotations: { [TEMPLATE_DIGEST]: "new" } } } },
    status: { observedGeneration: 1, desiredNumberScheduled: 2 },
  };
  const forged = { ...agents, metadata: { ...agents.metadata, namespace: "tenant" } };
  const view = {
    ...viewOf([...pods, ...nodes]),
    children: ({ kind }) => (kind === "DaemonSet" ? [agents, forged] : []),
  };
  return progressOf(view, agents.metadata.namespace, { ...BLANK_LEDGER, phase: "rolling", startedAt }, DEADLINE_MS);
}

const DONE = [pod("a", "new"), pod("b", "new")];

test.each([
  ["every node runs the new version", DONE, {}, "complete"],
  ["a node has no Pod yet", [pod("a", "new")], {}, "rolling"],
  ["an old Pod still takes data", [...DONE, pod("a", "old", { leaving: true })], {}, "rolling"],
  [
    "an old Pod only waits for a hanging backend",
    [...DONE, pod("a", "old", { leaving: true, ready: false })],
    {},
    "complete",
  ],
  [
    "only a node that is down lags",
    [pod("a", "new"), pod("b", "old"), pod("b", "new", { ready: false })],
    { down: ["b"] },
    "complete",
  ],
  ["the deadline has passed", [pod("a", "new", { ready: false })], { startedAt: 0 }, "stalled"],
])("when %s", (_, pods, options, phase) => {
  expect(progress(pods, options).phase).toBe(phase);
});

test.each([
  [{ restartCount: 1 }, "Pod telemetry/new-a keeps exiting"],
  [{ state: { waiting: { reason: "ImagePullBackOff" } } }, "Pod telemetry/new-a cannot start (ImagePullBackOff)"],
])("a Pod with %j stalls the rollout at once", (container, obstacle) => {
  expect(progress([pod("a", "old"), pod("a", "new", { ready: false, container })])).toEqual({
    phase: "stalled",
    obstacle,
  });
});
