// One operator's run, on an API server of its own. That server's audit log is the judge of what was done and when.
import { OpenTelemetryCollector } from "../../src/features/collector/api/resource.ts";
import {
  ConfigMap,
  Deployment,
  Namespace,
  NetworkPolicy,
  PodDisruptionBudget,
  Service,
  ServiceAccount,
} from "../../src/kube/kinds.ts";
import { type Kind, manifest } from "../../src/kube/objects.ts";
import { pause } from "../../src/kube/time.ts";
import { startCluster } from "../../src/sandbox/cluster.ts";
import type { AuditedRequest, Cluster, Identity } from "../../src/sandbox/cluster-api.ts";
import { grant, isWrite } from "../../test/support/identity.ts";
import { inParallel, mustGet, range } from "../../test/support/objects.ts";
import type { Program } from "../../test/support/program.ts";
import { cpuSeconds, median, peakMegabytes, untilQuiet } from "../harness/process.ts";
import type { Subject } from "./subjects.ts";
import { batchSizePatch, collectorAt, keyAt, NAMESPACES, namespaceOf } from "./workload.ts";

const EDITS = 21;
const PATIENCE_MS = 10 * 60_000;
/** How many children of each kind a collector has. */
const CHILDREN: readonly (readonly [Kind, number])[] = [
  [ConfigMap, 1],
  [ServiceAccount, 1],
  [Deployment, 1],
  [Service, 3],
  [PodDisruptionBudget, 1],
  [NetworkPolicy, 1],
];

export interface Figures {
  readonly first: { seconds: number; cpu: number; reads: number; writes: number };
  readonly edit: { ms: number; cpuMs: number; writes: number };
  readonly restart: { seconds: number; cpu: number; writes: number };
  readonly peak: number;
}

const isRead = ({ verb, resource }: AuditedRequest): boolean =>
  resource !== "" && ["get", "list", "watch"].includes(verb);
const concerns = (index: number, { name }: AuditedRequest): boolean => name?.startsWith(keyAt(index).name) === true;

class Trial {
  readonly #cluster: Cluster;
  readonly #subject: Subject;
  readonly #identity: Identity;
  readonly #count: number;
  #program: Program;
  #startedAt = Date.now();

  constructor(cluster: Cluster, subject: Subject, identity: Identity, count: number) {
    this.#cluster = cluster;
    this.#subject = subject;
    this.#identity = identity;
    this.#count = count;
    this.#program = subject.start(identity.kubeconfig);
  }

  get peak(): number {
    return peakMegabytes(this.#program.pid);
  }

  async converge(): Promise<Figures["first"]> {
    const isStatus = ({ resource, code }: AuditedRequest): boolean =>
      resource.endsWith("collectors/status") && code === 200;
    await this.#until(
      this.#startedAt,
      500,
      (seen) => new Set(seen.filter(isStatus).map(({ name }) => name)).size === this.#count,
    );
    await this.#settle(2000);
    const cpu = cpuSeconds(this.#program.pid);
    const requests = await this.#since(this.#startedAt);
    for (const [kind, each] of CHILDREN) {
      const labelSelector = "app.kubernetes.io/managed-by=opentelemetry-operator";
      const { length } = await this.#cluster.client.list(kind, { labelSelector, metadataOnly: true });
      if (length !== each * this.#count) throw new Error(`${this.#subject.name} made ${length} ${kind.plural}`);
    }
    const writes = requests.filter(isWrite);
    const seconds = (Math.max(...writes.map(({ completedAt }) => completedAt)) - this.#startedAt) / 1000;
    return { seconds, cpu, reads: requests.filter(isRead).length, writes: writes.length };
  }

  /** All edits are of one collector, so most of them also prune an old ConfigMap. */
  async edit(): Promise<Figures["edit"]> {
    const [began, cpuBefore] = [Date.now(), cpuSeconds(this.#program.pid)];
    const delays: number[] = [];
    for (const round of range(EDITS)) {
      const editedAt = await this.#resize(0, 2000 + round);
      delays.push((await this.#landing(0, 2000 + round, editedAt)) - editedAt);
      await pause(150);
    }
    await this.#settle(500);
    const cpuMs = ((cpuSeconds(this.#program.pid) - cpuBefore) * 1000) / EDITS;
    return { ms: median(delays), cpuMs, writes: (await this.#since(began)).filter(isWrite).length / EDITS };
  }

  /** While the operator is down, the middle collector is edited and the last loses a Service. */
  async restart(): Promise<Figures["restart"]> {
    const { client } = this.#cluster;
    const [edited, robbed] = [Math.floor(this.#count / 2), this.#count - 1];
    const service = { ...keyAt(robbed), name: `${keyAt(robbed).name}-collector` };
    await this.#program.stop();
    await this.#resize(edited, 7);
    await client.delete(Service, service);
    this.#startedAt = Date.now();
    this.#program = this.#subject.start(this.#identity.kubeconfig);
    const landedAt = await this.#landing(edited, 7, this.#startedAt);
    await this.#until(this.#startedAt, 250, async () => (await client.get(Service, service)) !== undefined);
    await this.#settle(2000);
    const writes = (await this.#since(this.#startedAt)).filter(isWrite);
    return {
      seconds: (landedAt - this.#startedAt) / 1000,
      cpu: cpuSeconds(this.#program.pid),
      writes: writes.filter((write) => !concerns(edited, write) && !concerns(robbed, write)).length,
    };
  }

  async stop(): Promise<void> {
    await this.#program.stop();
  }

  /** Resolves to the time at which the edit was sent. */
  async #resize(index: number, size: number): Promise<number> {
    const sentAt = Date.now();
    await this.#cluster.client.patch(OpenTelemetryCollector, keyAt(index), batchSizePatch(size));
    return sentAt;
  }

  /** An operator that waits on a busy API server uses little CPU too, so it must also have stopped asking. */
  async #settle(quietMs: number): Promise<void> {
    for (let asked = true; asked; ) {
      await untilQuiet(this.#program.pid, quietMs);
      asked = (await this.#since(Date.now() - quietMs)).length > 0;
    }
  }

  /** Waits until the Deployment mounts a config of that size, and resolves to the time at which it was written. */
  async #landing(index: number, size: number, after: number): Promise<number> {
    const { client } = this.#cluster;
    const { namespace, name } = keyAt(index);
    const isRollout = (request: AuditedRequest): boolean =>
      isWrite(request) && request.resource === Deployment.plural && request.code === 200 && concerns(index, request);
    const seen = await this.#until(after, 100, async (requests) => {
      if (!requests.some(isRollout)) return false;
      const { spec } = await mustGet(client, Deployment, { namespace, name: `${name}-collector` });
      const mounted = { namespace, name: spec?.template.spec?.volumes?.[0]?.configMap?.name ?? "" };
      return Object.values((await client.get(ConfigMap, mounted))?.data ?? {})
        .join()
        .includes(`send_batch_size: ${size}\n`);
    });
    return seen.find(isRollout)?.completedAt ?? Number.NaN;
  }

  async #since(time: number): Promise<AuditedRequest[]> {
    return (await this.#cluster.requestsOf(this.#identity.user)).filter(({ completedAt }) => completedAt >= time);
  }

  async #until(
    since: number,
    everyMs: number,
    isDone: (seen: AuditedRequest[]) => boolean | Promise<boolean>,
  ): Promise<AuditedRequest[]> {
    while (this.#program.isRunning && Date.now() - since < PATIENCE_MS) {
      await pause(everyMs);
      const seen = await this.#since(since);
      if (await isDone(seen)) return seen;
    }
    throw new Error(`${this.#subject.name} did not finish:\n${this.#program.lines.slice(-20).join("\n")}`);
  }
}

export async function runTrial(subject: Subject, count: number, progress: (message: string) => void): Promise<Figures> {
  const cluster = await startCluster({ environment: process.env, node: "off", controllerManager: false });
  let trial: Trial | undefined;
  try {
    const { client } = cluster;
    await subject.installCrds(cluster);
    await inParallel(range(NAMESPACES), (i) =>
      client.create(Namespace, manifest(Namespace, { metadata: { name: namespaceOf(i) } })),
    );
    await inParallel(range(count), (i) => client.create(OpenTelemetryCollector as Kind, collectorAt(i)));
    const identity = await cluster.createIdentity("operator");
    await grant(cluster, identity.user, [{ apiGroups: ["*"], resources: ["*"], verbs: ["*"] }]);
    progress(`${subject.name}: first convergence of ${count} collectors`);
    trial = new Trial(cluster, subject, identity, count);
    const first = await trial.converge();
    progress(`${subject.name}: edits and a restart`);
    const edit = await trial.edit();
    const { peak } = trial;
    const restart = await trial.restart();
    return { first, edit, restart, peak: Math.max(peak, trial.peak) };
  } finally {
    await trial?.stop();
    await cluster.stop();
  }
}
