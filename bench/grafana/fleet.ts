// Ten thousand instances with a datasource each, in one namespace, on one replica and then on three.
import { GrafanaDatasource } from "../../src/features/grafana/api/content.ts";
import { Grafana } from "../../src/features/grafana/api/grafana.ts";
import { sumOf } from "../../src/kube/exposition.ts";
import { Lease } from "../../src/kube/kinds.ts";
import { manifest } from "../../src/kube/objects.ts";
import { pause } from "../../src/kube/time.ts";
import { claimsIn } from "../../src/runtime/shards/group.ts";
import { partitionOf } from "../../src/runtime/shards/partitions.ts";
import type { Cluster } from "../../src/sandbox/cluster-api.ts";
import { prepareSignalbox, serviceHost, withFile } from "../../test/support/grafana/operators.ts";
import type { StandInGrafana } from "../../test/support/grafana/server.ts";
import { inParallel, range } from "../../test/support/objects.ts";
import type { Operator } from "../../test/support/operator.ts";
import { cpuSeconds, peakMegabytes, residentMegabytes, untilQuiet } from "../harness/process.ts";
import type { BenchOptions, Row, Suite } from "../harness/suite.ts";
import { type Arena, inArena, until } from "./arena.ts";
import { RESOLV_CONF, serveNames } from "./names.ts";

const namespace = "default";
const LEASE_SECONDS = 15;
const SHARDED = ["--auto-shard", `--lease-duration=${LEASE_SECONDS}s`];
const PATIENCE_MS = 1_800_000;

const nameOf = (i: number): string => `g${String(i).padStart(5, "0")}`;

const withOurNames = (cluster: Cluster): Promise<string[]> => withFile(cluster, "/etc/resolv.conf", RESOLV_CONF);

function add({ cluster: { client }, server }: Arena, indices: readonly number[]): Promise<void> {
  return inParallel(indices, async (i) => {
    const name = nameOf(i);
    server.grafana(serviceHost(namespace, name)).password = undefined;
    const config = { server: { http_port: String(server.port) } };
    await client.create(
      Grafana,
      manifest(Grafana, { metadata: { namespace, name, labels: { name } }, spec: { version: "13.1.3", config } }),
    );
    const spec = {
      instanceSelector: { matchLabels: { name } },
      datasource: { name: "metrics", type: "prometheus", url: "http://prometheus" },
    };
    await client.create(GrafanaDatasource, manifest(GrafanaDatasource, { metadata: { namespace, name }, spec }));
  });
}

/** Waits until the replicas together hold so many resources, have passed over each, and have nothing left to do. */
async function settled(replicas: readonly Operator[], resources: number): Promise<void> {
  const deadline = performance.now() + PATIENCE_MS;
  for (; performance.now() < deadline; await pause(1000)) {
    const each = await Promise.all(replicas.map((replica) => replica.metrics()));
    const total = (name: string): number => sumOf(each.flat(), name);
    const busy = total("workqueue_depth") + total("controller_runtime_active_workers") > 0;
    const shared = each.every((samples) => sumOf(samples, "signalbox_resources") > 0) || resources === 0;
    if (
      !busy &&
      shared &&
      total("signalbox_resources") === resources &&
      total("controller_runtime_reconcile_total") >= resources
    )
      return;
  }
  throw new Error("The replicas did not settle");
}

interface Use {
  readonly cpu: number;
  readonly peak: number;
}

function useOf({ program: { pid } }: Operator): Use {
  return { cpu: cpuSeconds(pid), peak: peakMegabytes(pid) };
}

/**
 * Runs a fresh process until it has asked every instance for its datasource. Its metrics are read only then: they have
 * series for each instance, so polling them would add a cost that grows with the square of the count.
 */
async function runOnce({ operator, server }: Arena, count: number): Promise<Use> {
  const grafanas = server.all();
  for (const { requests } of grafanas) requests.length = 0;
  const isServed = ({ db, requests }: StandInGrafana): boolean =>
    db.datasources.size === 1 && requests.some((line) => line.includes("/api/datasources"));
  await operator.start(SHARDED);
  const deadline = performance.now() + PATIENCE_MS;
  while (!grafanas.every(isServed)) {
    if (!operator.program.isRunning || performance.now() > deadline)
      throw new Error("Some instances got no datasource");
    await pause(1000);
  }
  await settled([operator], 2 * count);
  const use = useOf(operator);
  await operator.program.stop();
  return use;
}

/** A fresh process converges the instances up to `count`, and then another starts on all of them. */
async function grow(arena: Arena, from: number, count: number): Promise<{ converge: Use; restart: Use }> {
  await add(arena, range(count).slice(from));
  return { converge: await runOnce(arena, count), restart: await runOnce(arena, count) };
}

/** Ends a replica, edits an instance that it held, and resolves to the seconds until another has reconciled that. */
async function takeover(
  { cluster: { client } }: Arena,
  victim: Operator,
  signal: NodeJS.Signals,
  count: number,
): Promise<number> {
  const partitions = String(victim.logs.findLast(({ msg }) => msg === "partitions changed")?.partitions)
    .split(",")
    .map(Number);
  const claimed = (await client.list(Lease, { namespace: victim.namespace })).flatMap((lease) =>
    Object.values(claimsIn(lease)),
  );
  if (!claimed.some((claim) => String(claim) === String(partitions)))
    throw new Error("The replica's log and its Lease disagree");
  const key = {
    namespace,
    name:
      range(count)
        .map(nameOf)
        .findLast((name) => partitions.includes(partitionOf(`${namespace}/${name}`))) ?? "",
  };
  const endedAt = performance.now();
  await victim.program.stop(signal);
  const { metadata } = await client.patch(Grafana, key, {
    spec: { config: { log: { ended: `${signal} at ${endedAt}` } } },
  });
  return until(
    "the edit is reconciled",
    async () => (await client.get(Grafana, key))?.status?.observedGeneration === metadata.generation,
    endedAt,
  );
}

async function contest(arena: Arena, count: number, { progress }: BenchOptions): Promise<Row[][]> {
  const { cluster, operator } = arena;
  await operator.start(SHARDED);
  await untilQuiet(operator.program.pid);
  const idle = residentMegabytes(operator.program.pid);
  await operator.program.stop();

  const quarter = Math.ceil(count / 4);
  progress(`${quarter} instances on one replica`);
  const small = await grow(arena, 0, quarter);
  progress(`${count} instances on one replica`);
  const large = await grow(arena, quarter, count);

  progress("three replicas");
  const prefix = await withOurNames(cluster);
  const replicas = await Promise.all(
    range(3).map(() => prepareSignalbox(cluster, prefix, { namespace: operator.namespace })),
  );
  const [first, second, third] = replicas as [Operator, Operator, Operator];
  try {
    await Promise.all(replicas.map((replica) => replica.start(SHARDED)));
    await settled(replicas, 2 * count);
    const fullest = Math.max(...replicas.map((replica) => useOf(replica).peak));
    const stopped = await takeover(arena, third, "SIGTERM", count);
    await settled([first, second], 2 * count);
    const killed = await takeover(arena, second, "SIGKILL", count);
    const perInstance = (measure: string, unit: Row["unit"], ours: number, peer: number): Row => ({
      measure,
      unit,
      ours,
      peer,
      target: { ratio: 1 },
    });
    return [
      [
        perInstance(
          "First convergence: CPU for each instance",
          "ms",
          // That process also restarted on the first quarter.
          (1000 * (large.converge.cpu - small.restart.cpu)) / (count - quarter),
          (1000 * small.converge.cpu) / quarter,
        ),
        perInstance(
          "Restart: CPU for each instance",
          "ms",
          (1000 * large.restart.cpu) / count,
          (1000 * small.restart.cpu) / quarter,
        ),
        perInstance(
          "Peak memory above idle, for each 1,000",
          "MB",
          (1000 * (large.restart.peak - idle)) / count,
          (1000 * (small.restart.peak - idle)) / quarter,
        ),
        { measure: "Idle memory", unit: "MB", ours: idle },
      ],
      [
        {
          measure: "Peak memory above idle, of the fullest",
          unit: "MB",
          ours: fullest - idle,
          peer: large.restart.peak - idle,
          target: { ratio: 0.45 },
        },
        { measure: "Until a stopped replica's share is worked on", unit: "s", ours: stopped, target: { atMost: 5 } },
        {
          measure: "Until a killed replica's share is worked on",
          unit: "s",
          ours: killed,
          target: { atMost: LEASE_SECONDS + 5 },
        },
      ],
    ];
  } finally {
    await Promise.all(replicas.map((replica) => replica.stop()));
  }
}

export const run: Suite = async (options) => {
  const count = options.scaled(10_000);
  const stopServing = await serveNames();
  const [one = [], three = []] = await inArena(
    undefined,
    (arena) => contest(arena, count, options),
    withOurNames,
  ).finally(stopServing);
  const title = `${count.toLocaleString("en")} Grafanas with a datasource each`;
  return [
    { title: `${title}, one replica`, against: "At a quarter of the count", rows: one },
    { title: `${title}, three replicas`, against: "One replica", rows: three },
  ];
};
