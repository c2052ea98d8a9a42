// A thousand managed instances in one namespace, beside grafana-operator.
import { Grafana } from "../../src/features/grafana/api/grafana.ts";
import { Deployment } from "../../src/kube/kinds.ts";
import { manifest } from "../../src/kube/objects.ts";
import { serviceHost, withHosts } from "../../test/support/grafana/operators.ts";
import { inParallel, range } from "../../test/support/objects.ts";
import type { BenchOptions, Suite } from "../harness/suite.ts";
import { type Arena, inArena, PEER, type Phase, phase, rowsOf, until } from "./arena.ts";

const SHARDS = 10;
const namespace = "default";

const nameOf = (i: number): string => `g${String(i).padStart(5, "0")}`;

interface Results {
  readonly first: Phase;
  readonly restart: Phase;
  readonly shard: Phase;
  readonly repairSeconds: number;
  readonly idleWrites: number;
}

async function contest(arena: Arena, count: number, { progress }: BenchOptions): Promise<Results> {
  const { server, operator } = arena;
  const { client } = arena.cluster;
  const grafanas = range(count).map((i) => server.grafana(serviceHost(namespace, nameOf(i))));
  for (const grafana of grafanas) grafana.password = undefined;
  await inParallel(range(count), (i) => {
    const metadata = { namespace, name: nameOf(i), labels: { shard: `s${i % SHARDS}` } };
    const spec = { version: "13.1.3", config: { server: { http_port: String(server.port) } } };
    return client.create(Grafana, manifest(Grafana, { metadata, spec }));
  });
  const versionsRead = (wanted: number): Promise<number> =>
    until(
      "every version was read",
      () => grafanas.filter(({ requests }) => requests.includes("GET /api/frontend/settings")).length >= wanted,
    );

  progress(`${count} Grafanas: first convergence`);
  const first = await phase(arena, [], () => versionsRead(count));
  const deployments = await client.list(Deployment, { namespace, metadataOnly: true });
  if (deployments.length !== count) throw new Error(`There are ${deployments.length} Deployments`);

  progress("restart");
  await operator.program.stop();
  const lost = { namespace, name: `${nameOf(count - 1)}-deployment` };
  await client.delete(Deployment, lost);
  let repairSeconds = Number.NaN;
  const restart = await phase(arena, [], async (startedAt) => {
    repairSeconds = await until(
      "the Deployment is back",
      async () => (await client.get(Deployment, lost)) !== undefined,
      startedAt,
    );
    await versionsRead(count);
  });
  const idleWrites = restart.writes.filter((key) => !key.includes(nameOf(count - 1))).length;

  progress("one shard");
  await operator.program.stop();
  const shard = await phase(arena, ["--watch-label-selectors=shard=s0"], () => versionsRead(Math.ceil(count / SHARDS)));
  return { first, restart, shard, repairSeconds, idleWrites };
}

export const run: Suite = async (options) => {
  const count = options.scaled(1000);
  const hosts = range(count).map((i) => serviceHost(namespace, nameOf(i)));
  const measure = (program?: string): Promise<Results> =>
    inArena(
      program,
      (arena) => contest(arena, count, options),
      (cluster) => withHosts(cluster, hosts),
    );
  const ours = await measure();
  const peer = options.peers[PEER] ? await measure(options.peers[PEER]) : undefined;
  const row = rowsOf(ours, peer);
  const rows = [
    row("First convergence: time", "s", ({ first }) => first.seconds, { ratio: 0.75 }),
    row("First convergence: CPU", "s", ({ first }) => first.cpu, { ratio: 0.7 }),
    row("First convergence: reads", "", ({ first }) => first.reads, { ratio: 0.05 }),
    row("First convergence: writes", "", ({ first }) => first.writes.length, { ratio: 0.8 }),
    row("Peak memory", "MB", ({ first }) => first.peak, { ratio: 1 }),
    row("Restart: CPU", "s", ({ restart }) => restart.cpu, { ratio: 0.4 }),
    row("Restart: writes for unchanged instances", "", ({ idleWrites }) => idleWrites, { atMost: 0 }),
    row("Restart: until a repair lands", "s", ({ repairSeconds }) => repairSeconds, { atMost: 5 }),
    row("One shard of ten: peak memory", "MB", ({ shard }) => shard.peak, { ratio: 1.3 }),
  ];
  return [{ title: `${count.toLocaleString("en")} Grafanas`, rows }];
};
