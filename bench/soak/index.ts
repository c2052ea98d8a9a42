// Ten minutes of edits and deletions across the operator's features, while it is killed at random. No Pods run.
import { featuresFor } from "../../src/cli/feature-flags.ts";
import { diff } from "../../src/inspect/diff/diff.ts";
import { standingOf } from "../../src/inspect/standing.ts";
import { sameJson } from "../../src/kube/json.ts";
import { pause } from "../../src/kube/time.ts";
import { startCluster } from "../../src/sandbox/cluster.ts";
import type { Cluster } from "../../src/sandbox/cluster-api.ts";
import { type StandInGrafana, StandInServer } from "../../test/support/grafana/server.ts";
import { Tenant } from "../../test/support/grafana/tenant.ts";
import { applyAsUser, freshNamespace } from "../../test/support/objects.ts";
import { startOperator } from "../../test/support/operator.ts";
import { randomBelow } from "../../test/support/seeded.ts";
import { eventually } from "../../test/support/wait.ts";
import { median, residentMegabytes } from "../harness/process.ts";
import type { Suite } from "../harness/suite.ts";
import { INSTANCE, SUBJECTS, type Subject } from "./edits.ts";

const NAMES_OF_EACH = 5;
const EDIT_INTERVAL_MS = 300;
/** The rest of the time is one process's, since a kill would hide a leak. */
const KILLING_FRACTION = 0.4;
const EDITS_BETWEEN_KILLS = 60;

/** @throws unless every resource is reconciled, no child differs from its plan, and Grafana has each dashboard's last title. */
async function checkConverged(
  { client }: Cluster,
  operatorNamespace: string,
  grafana: StandInGrafana,
  titles: ReadonlySet<string>,
): Promise<void> {
  for (const resource of new Set(SUBJECTS.map((subject) => subject.resource))) {
    const behind = (await client.list(resource))
      .map(standingOf)
      .find(({ state }) => state === "Pending" || state === "Stalled");
    if (behind) throw new Error(`${behind.kind} ${behind.name} is ${behind.state}: ${behind.message}`);
  }
  const { changes } = await diff({ client, features: await featuresFor({}, operatorNamespace), now: Date.now() });
  if (changes.length > 0) throw new Error(`Children differ from their plans: ${JSON.stringify(changes[0])}`);
  const stored = [...grafana.db.dashboards.values()].map(({ model }) => model.title).sort();
  if (!sameJson(stored, [...titles].sort())) throw new Error(`Grafana has ${stored}, and not ${[...titles]}`);
}

export const run: Suite = async ({ scaled, progress }) => {
  const cluster = await startCluster({ environment: process.env, node: "off" });
  const server = await StandInServer.start();
  const operator = await startOperator(cluster);
  try {
    const { client } = cluster;
    const namespace = await freshNamespace(client, "soak");
    const grafana = await new Tenant(client, server, namespace).instance(INSTANCE);
    const below = randomBelow(1);
    const titles = new Map<string, string>();
    const memory: number[] = [];
    const [startedAt, durationMs] = [performance.now(), scaled(600_000)];
    let [edits, kills] = [0, 0];
    progress(`editing for ${durationMs / 1000} s`);
    for (; performance.now() - startedAt < durationMs; await pause(EDIT_INTERVAL_MS)) {
      const { prefix, resource, spec } = SUBJECTS[below(SUBJECTS.length)] as Subject;
      const metadata = { namespace, name: `${prefix}-${below(NAMES_OF_EACH)}` };
      edits += 1;
      if (below(10) === 0) {
        await client.delete(resource, metadata);
        titles.delete(metadata.name);
      } else {
        const applied = await applyAsUser(client, resource, { metadata, spec: spec(metadata.name, edits) });
        if (prefix === "dashboard" && !applied.metadata.deletionTimestamp)
          titles.set(metadata.name, `${metadata.name} ${edits}`);
      }
      if (performance.now() - startedAt > durationMs * KILLING_FRACTION)
        memory.push(residentMegabytes(operator.program.pid));
      else if (below(EDITS_BETWEEN_KILLS) === 0) {
        kills += 1;
        await operator.program.stop("SIGKILL");
        await operator.launch();
      }
    }
    await eventually(() => checkConverged(cluster, operator.namespace, grafana, new Set(titles.values())));
    const third = Math.floor(memory.length / 3);
    const rows = [
      { measure: "Edits and deletions, all converged", unit: "", ours: edits },
      { measure: "Kills", unit: "", ours: kills },
      {
        measure: "Memory in the last third after the kills",
        unit: "MB",
        ours: median(memory.slice(-third)),
        peer: median(memory.slice(third, -third)),
        target: { ratio: 1.05 },
      },
    ] as const;
    return [{ title: "Soak", against: "In the middle third", rows }];
  } finally {
    await operator.stop();
    server.stop();
    await cluster.stop();
  }
};
