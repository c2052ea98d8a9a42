// Ten minutes of edits and deletions across all features, while the operator and a Fluentd reloader are killed at
// random. No Pods run, and no Fluentd.
import { featuresFor } from "../../src/cli/feature-flags.ts";
import { reloaderRights } from "../../src/features/fluentd/api/rights.ts";
import { diff } from "../../src/inspect/diff/diff.ts";
import { standingOf } from "../../src/inspect/standing.ts";
import { sameJson } from "../../src/kube/json.ts";
import { pause } from "../../src/kube/time.ts";
import { startCluster } from "../../src/sandbox/cluster.ts";
import type { Cluster } from "../../src/sandbox/cluster-api.ts";
import { NodeReloader } from "../../test/support/fluentd/reloader.ts";
import { StandInServer } from "../../test/support/grafana/server.ts";
import { Tenant } from "../../test/support/grafana/tenant.ts";
import { applyAsUser, freshNamespace } from "../../test/support/objects.ts";
import { startOperator } from "../../test/support/operator.ts";
import type { Program } from "../../test/support/program.ts";
import { randomBelow } from "../../test/support/seeded.ts";
import { eventually } from "../../test/support/wait.ts";
import { median, residentMegabytes } from "../harness/process.ts";
import type { Row, Suite } from "../harness/suite.ts";
import { INSTANCE, markOf, SUBJECTS, type Subject } from "./edits.ts";

const NAMES_OF_EACH = 5;
const EDIT_INTERVAL_MS = 300;
/** The rest of the time is one process's, since a kill would hide a leak. */
const KILLING_FRACTION = 0.4;
const EDITS_BETWEEN_KILLS = 60;

const RELOADER_ARGS = ["--datasource=crd", "--status-spread=100ms"];

/** A process that is killed at first, and watched afterwards. */
class Victim {
  #kills = 0;
  readonly #memory: number[] = [];
  readonly #name: string;
  readonly #current: () => Program | undefined;
  readonly #launch: () => Promise<unknown>;

  constructor(name: string, current: () => Program | undefined, launch: () => Promise<unknown>) {
    this.#name = name;
    this.#current = current;
    this.#launch = launch;
  }

  async kill(): Promise<void> {
    this.#kills += 1;
    await this.#running().stop("SIGKILL");
    await this.#launch();
  }

  measure(): void {
    this.#memory.push(residentMegabytes(this.#running().pid));
  }

  rows(): Row[] {
    const third = Math.floor(this.#memory.length / 3);
    return [
      { measure: `Kills of the ${this.#name}`, unit: "", ours: this.#kills },
      {
        measure: `The ${this.#name}'s memory in the last third after the kills`,
        unit: "MB",
        ours: median(this.#memory.slice(-third)),
        peer: median(this.#memory.slice(third, -third)),
        target: { ratio: 1.05 },
      },
    ];
  }

  #running(): Program {
    const program = this.#current();
    if (!program?.isRunning) throw new Error(`The ${this.#name} has exited by itself:\n${program?.output}`);
    return program;
  }
}

/** @throws unless every resource is reconciled, and no child differs from its plan. */
async function checkReconciled({ client }: Cluster, operatorNamespace: string): Promise<void> {
  for (const resource of new Set(SUBJECTS.map((subject) => subject.resource))) {
    const behind = (await client.list(resource))
      .map((object) => standingOf(object))
      .find(({ state }) => state === "Pending" || state === "Stalled");
    if (behind) throw new Error(`${behind.kind} ${behind.name} is ${behind.state}: ${behind.message}`);
  }
  const { changes } = await diff({ client, features: await featuresFor({}, operatorNamespace), now: Date.now() });
  if (changes.length > 0) throw new Error(`Children differ from their plans: ${JSON.stringify(changes[0])}`);
}

/** @throws unless a place has the last mark of each resource whose name has the prefix, and no other. */
function checkMarks(place: string, found: unknown[], marks: ReadonlyMap<string, string>, prefix: string): void {
  const wanted = [...marks].flatMap(([name, mark]) => (name.startsWith(prefix) ? mark : [])).sort();
  if (!sameJson(found.toSorted(), wanted)) throw new Error(`${place} has [${found}], and not [${wanted}]`);
}

export const run: Suite = async ({ scaled, progress }) => {
  const cluster = await startCluster({ environment: process.env, node: "off" });
  const server = await StandInServer.start();
  const operator = await startOperator(cluster);
  const reloader = await NodeReloader.prepare(cluster, reloaderRights({ datasource: "crd" }));
  try {
    await reloader.start(RELOADER_ARGS);
    const victims = [
      new Victim(
        "operator",
        () => operator.program,
        () => operator.launch(),
      ),
      new Victim(
        "reloader",
        () => reloader.program,
        () => reloader.launch(RELOADER_ARGS),
      ),
    ];
    const { client } = cluster;
    const namespace = await freshNamespace(client, "soak");
    const grafana = await new Tenant(client, server, namespace).instance(INSTANCE);
    const below = randomBelow(1);
    const marks = new Map<string, string>();
    const [startedAt, durationMs] = [performance.now(), scaled(600_000)];
    let edits = 0;
    progress(`editing for ${durationMs / 1000} s`);
    for (; performance.now() - startedAt < durationMs; await pause(EDIT_INTERVAL_MS)) {
      const { prefix, resource, spec } = SUBJECTS[below(SUBJECTS.length)] as Subject;
      const metadata = { namespace, name: `${prefix}-${below(NAMES_OF_EACH)}` };
      edits += 1;
      if (below(10) === 0) {
        await client.delete(resource, metadata);
        marks.delete(metadata.name);
      } else {
        const applied = await applyAsUser(client, resource, { metadata, spec: spec(metadata.name, edits) });
        if (!applied.metadata.deletionTimestamp) marks.set(metadata.name, markOf(metadata.name, edits));
      }
      for (const victim of victims) {
        if (performance.now() - startedAt > durationMs * KILLING_FRACTION) victim.measure();
        else if (below(EDITS_BETWEEN_KILLS) === 0) await victim.kill();
      }
    }
    await eventually(async () => {
      await checkReconciled(cluster, operator.namespace);
      const titles = [...grafana.db.dashboards.values()].map(({ model }) => model.title);
      checkMarks("Grafana", titles, marks, "dashboard");
      checkMarks("Fluentd's config", reloader.rules(namespace)?.match(/(?<=mark )\S+/g) ?? [], marks, "logs");
    });
    const rows: Row[] = [
      { measure: "Edits and deletions, all converged", unit: "", ours: edits },
      ...victims.flatMap((victim) => victim.rows()),
    ];
    return [{ title: "Soak", against: "In the middle third", rows }];
  } finally {
    await reloader.stop();
    await operator.stop();
    server.stop();
    await cluster.stop();
  }
};
