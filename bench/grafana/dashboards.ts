// Thousands of dashboards on ten external instances, beside grafana-operator.
import { GrafanaDashboard } from "../../src/features/grafana/api/dashboards.ts";
import { Grafana } from "../../src/features/grafana/api/grafana.ts";
import { Secret } from "../../src/kube/kinds.ts";
import { manifest } from "../../src/kube/objects.ts";
import { conditionOf } from "../../src/runtime/api/resource.ts";
import { ADMIN, type StandInGrafana } from "../../test/support/grafana/server.ts";
import { inParallel, range } from "../../test/support/objects.ts";
import type { BenchOptions, Row, Suite } from "../harness/suite.ts";
import { type Arena, inArena, PEER, type Phase, phase, rowsOf, until } from "./arena.ts";

const INSTANCES = 10;
const FOLDERS = 5;
const namespace = "default";

const uidOf = (i: number): string => `board-${String(i).padStart(5, "0")}`;

/** Each panel adds about 500 bytes. */
function model(i: number, panels: number, title = `Service ${i}`): string {
  const panel = (id: number): object => ({
    id,
    type: "timeseries",
    title: `Requests to endpoint ${id}`,
    datasource: { type: "prometheus", uid: "metrics" },
    gridPos: { h: 8, w: 12, x: 12 * (id % 2), y: 4 * id },
    fieldConfig: { defaults: { unit: "reqps", color: { mode: "palette-classic" } }, overrides: [] },
    options: { legend: { displayMode: "list", placement: "bottom" }, tooltip: { mode: "single" } },
    targets: [
      {
        refId: "A",
        expr: `sum by (code) (rate(http_requests_total{service="s${i}",endpoint="e${id}"}[5m]))`,
        legendFormat: "{{code}}",
      },
    ],
  });
  return JSON.stringify({ uid: uidOf(i), title, schemaVersion: 39, tags: ["bench"], panels: range(panels).map(panel) });
}

/** Leaves ready instances with their folders, and dashboards that no operator has seen. */
async function populate(arena: Arena, count: number, panels: number): Promise<StandInGrafana[]> {
  const { client } = arena.cluster;
  await client.create(Secret, manifest(Secret, { metadata: { namespace, name: "login" }, stringData: ADMIN }));
  const grafanas = range(INSTANCES).map((i) => arena.server.grafana(`g${i}`));
  for (const [i, { url, db }] of grafanas.entries()) {
    for (const f of range(FOLDERS))
      db.folders.set(`f${f}`, { title: `Team ${f}`, parentUid: "", version: 1, grants: [] });
    const external = {
      url,
      adminUser: { name: "login", key: "user" },
      adminPassword: { name: "login", key: "password" },
    };
    const metadata = { namespace, name: `g${i}`, labels: { instance: `g${i}` } };
    await client.create(Grafana, manifest(Grafana, { metadata, spec: { external } }));
  }
  await phase(arena, [], () =>
    until("the instances are ready", async () =>
      (await client.list(Grafana)).every(({ status }) => status?.stageStatus === "success"),
    ),
  );
  await arena.operator.program.stop();
  await inParallel(range(count), (i) => {
    const spec = {
      instanceSelector: { matchLabels: { instance: `g${i % INSTANCES}` } },
      folder: `Team ${Math.floor(i / INSTANCES) % FOLDERS}`,
      json: model(i, panels),
    };
    return client.create(
      GrafanaDashboard,
      manifest(GrafanaDashboard, { metadata: { namespace, name: uidOf(i) }, spec }),
    );
  });
  return grafanas;
}

async function firstConvergence(arena: Arena, grafanas: readonly StandInGrafana[], count: number): Promise<Phase> {
  const stored = (): number => grafanas.reduce((sum, { db }) => sum + db.dashboards.size, 0);
  const first = await phase(arena, [], () => until("every dashboard is in Grafana", () => stored() === count));
  const resources = await arena.cluster.client.list(GrafanaDashboard);
  const unreported = resources.filter((resource) => conditionOf(resource, "DashboardSynchronized")?.status !== "True");
  if (unreported.length > 0) throw new Error(`${unreported.length} dashboards do not say that they were applied`);
  return first;
}

interface Results {
  readonly first: Phase;
  readonly restart: Phase;
  readonly resync: Phase;
  readonly editSeconds: number;
  readonly idleWrites: number;
  readonly refillSeconds: number | undefined;
}

async function contest(arena: Arena, { scaled, progress }: BenchOptions, isPeer: boolean): Promise<Results> {
  const count = Math.max(scaled(3000), 3 * INSTANCES);
  const grafanas = await populate(arena, count, 10);
  const home = (i: number): StandInGrafana => grafanas[i % INSTANCES] as StandInGrafana;
  const titleOf = (i: number): unknown => home(i).db.dashboards.get(uidOf(i))?.model.title;
  const changeInUi = (i: number): unknown =>
    Object.assign(home(i).db.dashboards.get(uidOf(i))?.model ?? {}, { title: "Drifted" });
  const allChecked = (drifted: number): boolean =>
    titleOf(drifted) === `Service ${drifted}` &&
    grafanas.reduce(
      (sum, { requests }) => sum + new Set(requests.filter((line) => line.includes("/uid/board-"))).size,
      0,
    ) === count;

  progress(`${count} dashboards: first convergence`);
  const first = await firstConvergence(arena, grafanas, count);

  progress("restart");
  await arena.operator.program.stop();
  const [edited, drifted] = [count - 1, count - 2];
  const edit = { spec: { json: model(edited, 10, "Edited") } };
  await arena.cluster.client.patch(GrafanaDashboard, { namespace, name: uidOf(edited) }, edit);
  changeInUi(drifted);
  let editSeconds = Number.NaN;
  const restart = await phase(arena, [], async (startedAt) => {
    editSeconds = await until("the edit arrives", () => titleOf(edited) === "Edited", startedAt);
    await until("every dashboard was checked", () => allChecked(drifted));
  });

  progress("resync");
  await arena.operator.program.stop();
  // Long enough for the pass at start-up to end, and the operator to fall quiet, before the first resync.
  const period = `--default-resync-period=${Math.ceil(Math.max(2 * restart.seconds, 15))}s`;
  await phase(arena, [period], () => until("every dashboard was checked", () => allChecked(drifted)));
  changeInUi(drifted);
  const resync = await phase(arena, undefined, () =>
    until("every dashboard was checked again", () => allChecked(drifted)),
  );
  const touched = [edited, drifted].map((i) => `${namespace}/${uidOf(i)}`);
  const idleWrites =
    [...restart.writes, ...resync.writes].filter((key) => !touched.includes(key)).length +
    restart.grafanaWrites +
    resync.grafanaWrites -
    3;

  const { size } = home(0).db.dashboards;
  home(0).wipe();
  const refillSeconds = isPeer
    ? undefined
    : await until("the instance is refilled", () => home(0).db.dashboards.size === size);
  return { first, restart, resync, editSeconds, idleWrites, refillSeconds };
}

export const run: Suite = async (options) => {
  const peerPath = options.peers[PEER];
  const ours = await inArena(undefined, (arena) => contest(arena, options, false));
  const peer = peerPath ? await inArena(peerPath, (arena) => contest(arena, options, true)) : undefined;
  const row = rowsOf(ours, peer);
  const rows = [
    row("First convergence: time", "s", ({ first }) => first.seconds, { ratio: 0.6 }),
    row("First convergence: CPU", "s", ({ first }) => first.cpu, { ratio: 0.5 }),
    row("First convergence: peak memory", "MB", ({ first }) => first.peak, { ratio: 1 }),
    row("First convergence: Kubernetes writes", "", ({ first }) => first.writes.length, { ratio: 0.75 }),
    row("First convergence: Grafana requests", "", ({ first }) => first.grafanaRequests, { ratio: 0.6 }),
    row("Restart: CPU", "s", ({ restart }) => restart.cpu, { ratio: 0.25 }),
    row("Restart: Kubernetes reads", "", ({ restart }) => restart.reads, { ratio: 0.1 }),
    row("Resync: CPU", "s", ({ resync }) => resync.cpu, { ratio: 0.4 }),
    row("Resync: Grafana requests", "", ({ resync }) => resync.grafanaRequests, { ratio: 0.45 }),
    row("Writes for unchanged content, restart and resync", "", ({ idleWrites }) => idleWrites, { atMost: 0 }),
    row("An edit made while down arrives", "s", ({ editSeconds }) => editSeconds, { atMost: 5 }),
    row("A wiped instance is refilled", "s", ({ refillSeconds }) => refillSeconds, { atMost: 10 }),
  ];
  return [{ title: `${options.scaled(3000).toLocaleString("en")} dashboards on ten instances`, rows }];
};

/** Signalbox against itself: the same number of dashboards, ten times the size. */
export const runSizes: Suite = async ({ scaled, progress }) => {
  const count = scaled(3000);
  const measure = (panels: number): Promise<number[]> =>
    inArena(undefined, async (arena) => {
      progress(`${count} dashboards of ${model(0, panels).length} bytes`);
      const { peak } = await firstConvergence(arena, await populate(arena, count, panels), count);
      return [peak, (count * model(0, panels).length) / 2 ** 20];
    });
  const [small, large] = [await measure(10), await measure(100)];
  const rows = ["Peak memory", "The models together"].map(
    (name, i): Row => ({ measure: name, unit: "MB", ours: large[i] ?? Number.NaN, peer: small[i] }),
  );
  return [{ title: `${count.toLocaleString("en")} dashboards of 50 KB`, against: "Of 5 KB", rows }];
};
