// npm run bench -- allocator [--peer allocator=PATH]
import { join } from "node:path";
import type { Client } from "../../src/kube/client.ts";
import { groupBy } from "../../src/kube/json.ts";
import { EndpointSlice, Pod } from "../../src/kube/kinds.ts";
import { pause } from "../../src/kube/time.ts";
import { startCluster } from "../../src/sandbox/cluster.ts";
import { targetsPath } from "../../test/support/allocator/api.ts";
import { range } from "../../test/support/objects.ts";
import { SIGNALBOX } from "../../test/support/program.ts";
import { median, peakMegabytes, untilQuiet } from "../harness/process.ts";
import type { Row, Suite, Table } from "../harness/suite.ts";
import { type Owners, Subject } from "./subject.ts";
import {
  address,
  COLLECTOR_NAMESPACE,
  createCollectors,
  createFiles,
  createMonitored,
  jobsOfService,
  PODS_PER_SERVICE,
  serviceKey,
  type Workload,
} from "./workload.ts";

const COLLECTORS = range(50).map((i) => `collector-${i}`);
const NEWCOMER = "collector-50";
const CHANGES_PER_SECOND = 5;
const CHURN_SECONDS = 30;
const TIMED_CHANGES = 3;

type Measures = Readonly<Record<string, Omit<Row, "ours" | "peer">>>;
type Figures<M extends Measures> = Record<keyof M, number>;

const MONITORED = {
  change: { measure: "From an endpoint's change until it is served", unit: "ms", target: { ratio: 1 / 50 } },
  churn: { measure: "CPU for a minute of churn", unit: "s", target: { ratio: 1 / 20 } },
  firstTime: { measure: "First complete answer", unit: "s", target: { ratio: 0.3 } },
  firstCpu: { measure: "CPU until then", unit: "s", target: { ratio: 0.5 } },
  round: { measure: "CPU for one polling round", unit: "s", target: { ratio: 0.5 } },
  peak: { measure: "Peak memory", unit: "MB", target: { ratio: 0.4 } },
  balance: { measure: "Fullest collector over the mean", unit: "×", target: { atMost: 1.2 } },
  moved: { measure: "Moved by a 51st collector", unit: "%", target: { atMost: 2.4 } },
} as const satisfies Measures;

const FROM_FILES = {
  cpu: { measure: "CPU until the first complete answer", unit: "s", target: { ratio: 1 } },
  peak: { measure: "Peak memory", unit: "MB", target: { ratio: 0.6 } },
  balance: { measure: "Fullest collector over the mean", unit: "×", target: { atMost: 1.1 } },
} as const satisfies Measures;

function balanceOf(owners: Owners): number {
  const fullest = Math.max(...[...groupBy(owners.values(), String).values()].map((share) => share.length));
  return fullest / (owners.size / COLLECTORS.length);
}

/** Where a change must show. */
interface Change {
  readonly path: string;
  readonly isIn: (body: string) => boolean;
}

/** Each call gives one more endpoint an address that none has had. */
function addressChanger(client: Client, services: number): () => Promise<Change> {
  let changes = 0;
  return async () => {
    const n = ++changes;
    const [service, endpoint, value] = [
      n % services,
      Math.floor(n / services) % PODS_PER_SERVICE,
      address(2 ** 23 + n),
    ];
    const { namespace, name } = serviceKey(service);
    const patch = [{ op: "replace", path: `/endpoints/${endpoint}/addresses/0`, value }];
    await client.patch(EndpointSlice, { namespace, name: `${name}-1` }, patch, { type: "json" });
    return { path: targetsPath(jobsOfService(service)[0] ?? ""), isIn: (body) => body.includes(`"${value}:`) };
  };
}

async function cpuOfRound(subject: Subject): Promise<number> {
  const before = subject.cpu;
  await subject.round(COLLECTORS);
  return subject.cpu - before;
}

/** The clock starts before the write is sent, so the API server's time is part of it. */
async function timeOfChange(subject: Subject, change: () => Promise<Change>): Promise<number> {
  await untilQuiet(subject.program.pid, 500);
  const start = performance.now();
  const { path, isIn } = await change();
  await subject.until(path, isIn, 5);
  return performance.now() - start;
}

async function cpuOfChurn(subject: Subject, change: () => Promise<Change>, seconds: number): Promise<number> {
  const [before, start] = [subject.cpu, performance.now()];
  let last: Change | undefined;
  for (const i of range(seconds * CHANGES_PER_SECOND)) {
    await pause(Math.max(0, start + (i * 1000) / CHANGES_PER_SECOND - performance.now()));
    last = await change();
  }
  if (last) await subject.until(last.path, last.isIn, 500);
  return ((subject.cpu - before) * 60) / seconds;
}

async function movedByNewcomer(subject: Subject, client: Client, before: Owners): Promise<number> {
  await createCollectors(client, [NEWCOMER]);
  await subject.until("/metrics", (body) => body.includes(`collector_name="${NEWCOMER}"`), 200);
  const after = await subject.round([...COLLECTORS, NEWCOMER]);
  await client.delete(Pod, { namespace: COLLECTOR_NAMESPACE, name: NEWCOMER }, { gracePeriodSeconds: 0 });
  return (100 * [...after].filter(([target, collector]) => before.get(target) !== collector).length) / after.size;
}

export const run: Suite = async ({ peers, scaled, progress }) => {
  const cluster = await startCluster({ environment: process.env, node: "off", controllerManager: false, progress });
  const { client } = cluster;

  async function compare<M extends Measures>(
    title: string,
    measures: M,
    workload: Workload,
    measure: (subject: Subject) => Promise<Figures<M>>,
  ): Promise<Table> {
    const figuresOf = async (command: readonly string[]): Promise<Figures<M>> => {
      progress(`${title}: ${command.at(-1)}`);
      const subject = await Subject.start(command, cluster, workload);
      return measure(subject).finally(() => subject.stop());
    };
    const ours = await figuresOf([...SIGNALBOX, "allocator"]);
    const peer = peers.allocator ? await figuresOf([peers.allocator]) : undefined;
    const total = (workload.jobs.length * workload.targetsPerJob).toLocaleString("en");
    const rows = Object.entries(measures).map(([key, row]) => ({
      ...row,
      ours: ours[key] as number,
      peer: peer?.[key],
    }));
    return { title: `${total} targets from ${title}`, rows };
  }

  try {
    await createCollectors(client, COLLECTORS);
    const files = await createFiles(join(cluster.directory, "targets"), scaled(100));
    const fromFiles = await compare("files", FROM_FILES, files, async (subject) => {
      await subject.untilComplete();
      const { cpu } = subject;
      return { cpu, balance: balanceOf(await subject.round(COLLECTORS)), peak: peakMegabytes(subject.program.pid) };
    });

    const services = scaled(200);
    progress(`creating ${services * PODS_PER_SERVICE} Pods`);
    const change = addressChanger(client, services);
    const monitored = await compare(
      "ServiceMonitors",
      MONITORED,
      await createMonitored(client, services),
      async (subject) => {
        await subject.untilComplete();
        const first = { firstTime: (performance.now() - subject.startedAt) / 1000, firstCpu: subject.cpu };
        await subject.round(COLLECTORS);
        await untilQuiet(subject.program.pid, 1000);
        const round = await cpuOfRound(subject);
        const times = [];
        for (const _ of range(TIMED_CHANGES)) times.push(await timeOfChange(subject, change));
        const churn = await cpuOfChurn(subject, change, scaled(CHURN_SECONDS));
        await subject.untilComplete();
        const owners = await subject.round(COLLECTORS);
        const moved = await movedByNewcomer(subject, client, owners);
        return {
          ...first,
          round,
          change: median(times),
          churn,
          balance: balanceOf(owners),
          moved,
          peak: peakMegabytes(subject.program.pid),
        };
      },
    );
    return [monitored, fromFiles];
  } finally {
    await cluster.stop();
  }
};
