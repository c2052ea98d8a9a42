// What the Grafana suites share: a fresh API server and stand-in for each operator, and the measure of one phase.
import { featuresFor } from "../../src/cli/feature-flags.ts";
import { startCluster } from "../../src/sandbox/cluster.ts";
import type { Cluster } from "../../src/sandbox/cluster-api.ts";
import { GRAFANA_ONLY, prepareSignalbox, prepareUpstream } from "../../test/support/grafana/operators.ts";
import { StandInServer } from "../../test/support/grafana/server.ts";
import { isWrite } from "../../test/support/identity.ts";
import { installCrdsOf, type Operator } from "../../test/support/operator.ts";
import { eventually } from "../../test/support/wait.ts";
import { cpuSeconds, peakMegabytes, untilQuiet } from "../harness/process.ts";
import type { Row } from "../harness/suite.ts";

export const PEER = "grafana-operator";

const PATIENCE_MS = 600_000;

export interface Arena {
  readonly cluster: Cluster;
  readonly server: StandInServer;
  readonly operator: Operator;
}

/**
 * @param peer The path of grafana-operator, or undefined for Signalbox.
 * @param prefixFor What the operator's command line begins with.
 */
export async function inArena<T>(
  peer: string | undefined,
  contest: (arena: Arena) => Promise<T>,
  prefixFor: (cluster: Cluster) => Promise<string[]> = async () => [],
): Promise<T> {
  const cluster = await startCluster({ environment: process.env, node: "off", controllerManager: false });
  const server = await StandInServer.start();
  let operator: Operator | undefined;
  try {
    await installCrdsOf(cluster, await featuresFor(GRAFANA_ONLY));
    const prefix = await prefixFor(cluster);
    operator = await (peer ? prepareUpstream(cluster, prefix, peer) : prepareSignalbox(cluster, prefix));
    return await contest({ cluster, server, operator });
  } finally {
    await operator?.stop();
    server.stop();
    await cluster.stop();
  }
}

/** Resolves to the seconds from `since` until the condition held. */
export async function until(
  what: string,
  holds: () => boolean | Promise<boolean>,
  since = performance.now(),
): Promise<number> {
  await eventually(async () => {
    if (!(await holds())) throw new Error(`Gave up waiting until ${what}`);
  }, PATIENCE_MS);
  return (performance.now() - since) / 1000;
}

export interface Phase {
  readonly seconds: number;
  readonly cpu: number;
  readonly peak: number;
  readonly reads: number;
  /** Each as `namespace/name`. */
  readonly writes: readonly string[];
  readonly grafanaRequests: number;
  readonly grafanaWrites: number;
}

/** Measures from now, or from a launch with these arguments, until `work` has resolved and the operator is quiet. */
export async function phase(
  { operator, server }: Arena,
  launch: readonly string[] | undefined,
  work: (startedAt: number) => Promise<unknown>,
): Promise<Phase> {
  for (const grafana of server.all()) grafana.requests.length = 0;
  if (launch) await operator.launch(launch);
  const { pid } = operator.program;
  const earlier = launch ? 0 : (await operator.requests()).length;
  const [startedAt, cpuBefore] = [performance.now(), launch ? 0 : cpuSeconds(pid)];
  const crashed = operator.program.exited.then(() => Promise.reject(new Error(operator.program.output.slice(-2000))));
  await Promise.race([work(startedAt), crashed]);
  const seconds = ((await untilQuiet(pid)) - startedAt) / 1000;
  const counts = {
    cpu: cpuSeconds(pid) - cpuBefore,
    peak: peakMegabytes(pid),
    grafanaRequests: server.all().reduce((sum, { requests }) => sum + requests.length, 0),
    grafanaWrites: server.all().reduce((sum, { writes }) => sum + writes.length, 0),
  };
  const requests = (await operator.requests()).slice(earlier).filter(({ resource }) => resource !== "leases");
  const writes = requests.filter(isWrite).map(({ namespace, name }) => `${namespace}/${name}`);
  return { seconds, ...counts, reads: requests.length - writes.length, writes };
}

/** Makes rows that set one of our figures against the peer's. */
export function rowsOf<Results>(
  ours: Results,
  peer: Results | undefined,
): (measure: string, unit: Row["unit"], pick: (results: Results) => number | undefined, target: Row["target"]) => Row {
  return (measure, unit, pick, target) => ({
    measure,
    unit,
    ours: pick(ours) ?? Number.NaN,
    peer: peer && pick(peer),
    target,
  });
}
