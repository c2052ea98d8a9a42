import { hasCode, messageOf } from "../../kube/errors.ts";
import { getOrCreate } from "../../kube/json.ts";
import { type Labels, manifest } from "../../kube/objects.ts";
import { labelOf } from "../../kube/selectors.ts";
import { type Access, accessOf } from "../access.ts";
import { type Custom, conditionOf } from "../api/resource.ts";
import type { Structural } from "../api/structural.ts";
import { LiveView } from "../cache/cache.ts";
import { whenLoaded } from "../cache/loading.ts";
import { Reader } from "../cache/topics.ts";
import type { Controller, ReconcileEffects, Report } from "../controller.ts";
import type { Logger } from "../log.ts";
import type { Metrics, PassResult } from "../metrics.ts";
import { NotHeld, type Rival, type ShareChange } from "../shards/share.ts";
import { recordEvent } from "./events.ts";
import { FamilyView } from "./family.ts";
import { Holdings, type HoldingsContext } from "./holdings.ts";
import type { Lanes } from "./lanes.ts";
import { Pass } from "./pass.ts";
import { type Outcome, type Turn, WorkQueue } from "./queue.ts";
import { Repairs } from "./repairs.ts";

export interface ReconcilerContext extends HoldingsContext {
  readonly lanes: Lanes;
  readonly metrics: Metrics;
  readonly workers: number;
}

/** What is remembered of a resource between passes. */
interface Memory {
  readonly reader: Reader;
  repairs?: Repairs;
  announced?: string;
}

const DONE: Outcome = { failed: false };

function overlapRemark(rival: Rival | undefined): Report<unknown> {
  if (!rival) return {};
  const problem = `also match the shard "${rival.selector}", which leaves this resource alone`;
  return {
    warnings: [{ field: "metadata.labels", problem, remedy: "Give the shards selectors that do not overlap." }],
  };
}

/** Runs one controller: it queues the resources that this replica holds, and gives each its passes. */
export class Reconciler {
  readonly #controller: Controller;
  readonly #context: ReconcilerContext;
  readonly #servedSchema: Structural | undefined;
  readonly #access: Access;
  readonly #log: Logger;
  readonly #queue: WorkQueue;
  readonly #holdings: Holdings;
  readonly #memories = new Map<string, Memory>();
  /** For each pass under way, whether its resource is still ours. */
  readonly #claims = new Map<string, () => boolean>();
  readonly #record: (result: PassResult, seconds: number) => void;

  /** @param servedSchema The status schema of the CRD in the cluster, if that may not be ours. */
  constructor(controller: Controller, context: ReconcilerContext, servedSchema?: Structural) {
    const { cache, share, metrics, workers } = context;
    this.#controller = controller;
    this.#context = context;
    this.#servedSchema = servedSchema;
    this.#access = accessOf(controller);
    this.#log = cache.context.log.child({ kind: controller.resource.kind });
    this.#queue = new WorkQueue(workers, (key, turn) => this.#work(key, turn));
    this.#holdings = new Holdings(controller, context, (key, priority) => this.#queue.add(key, priority));
    this.#record = metrics.addController({
      kind: controller.resource.kind,
      workers,
      depth: () => this.#queue.depth + this.#holdings.deferredCount,
      active: () => this.#queue.active,
      held: () => this.#census(),
    });
    share.listen({ changed: (what) => this.#shareChanged(what) });
    this.#enqueueAll();
  }

  /** Resolves once the resources have been listed. */
  loaded(): Promise<void> {
    return whenLoaded(() => this.#holdings.resources.require());
  }

  /** Starts no more passes, and resolves when those under way have ended. */
  stop(): Promise<void> {
    this.#queue.close();
    return this.#queue.drain();
  }

  #enqueueAll(): void {
    const { impliedName } = this.#controller;
    for (const key of this.#holdings.resources.keys()) this.#queue.add(key, "routine");
    if (impliedName) this.#queue.add(impliedName, "routine");
  }

  #shareChanged(what: ShareChange): Promise<void> {
    this.#holdings.rescope();
    // Of a kind that is split, whatever is gained or lost is queued as it enters or leaves the store.
    if (what === "rivals" || !this.#holdings.split) this.#enqueueAll();
    return this.#queue.drain((key) => this.#claims.get(key)?.() === false);
  }

  #census(): Map<string, number> {
    const counts = new Map(["True", "False", "Unknown"].map((ready) => [ready, 0]));
    for (const key of this.#holdings.resources.keys()) {
      if (!this.#holdings.split && !this.#memories.has(key)) continue;
      const ready = conditionOf(this.#holdings.resources.get(key), "Ready")?.status ?? "Unknown";
      counts.set(ready, (counts.get(ready) ?? 0) + 1);
    }
    return counts;
  }

  async #work(key: string, turn: Turn): Promise<Outcome> {
    const { resources } = this.#holdings;
    if (!this.#context.share.selector || (!resources.get(key) && key !== this.#controller.impliedName)) {
      this.#memories.get(key)?.reader.close();
      this.#memories.delete(key);
      return DONE;
    }
    if (this.#holdings.defers(key, turn.priority)) return DONE;
    const memory = getOrCreate(this.#memories, key, () => ({ reader: this.#readerFor(key) }));
    const releaseOldReads = memory.reader.restart();
    const startedAt = performance.now();
    let outcome: Outcome = { failed: true };
    try {
      outcome = await this.#pass(key, memory, turn);
    } catch (error) {
      const routine =
        error instanceof NotHeld || hasCode(error, 404, 409) || this.#context.cache.context.signal.aborted;
      this.#log[routine ? "debug" : "warn"](
        { resource: key, error: messageOf(error) },
        "a pass did not finish; retrying",
      );
    }
    this.#claims.delete(key);
    releaseOldReads();
    const later = Number.isFinite(outcome.againInMs) ? "requeue_after" : "success";
    this.#record(outcome.failed ? "error" : later, (performance.now() - startedAt) / 1000);
    return outcome;
  }

  /** In a method of its own, so that the lasting closure holds nothing of a pass. */
  #readerFor(key: string): Reader {
    return new Reader(() => this.#queue.add(key, "change"));
  }

  /** The labels by which a kind that is not split is given to a shard. */
  async #anchorLabels(reader: Reader): Promise<Labels | undefined> {
    const { cache, share } = this.#context;
    const { sharding } = this.#controller;
    if (!sharding || !("whole" in sharding)) return undefined;
    const { anchor, name } = sharding.whole;
    if (share.keys.length === 0) return {};
    const object = await whenLoaded(() => new LiveView(cache, reader, this.#access).get(anchor, { name }));
    return share.anchorLabels(name, object?.metadata.labels ?? {});
  }

  async #pass(key: string, memory: Memory, turn: Turn): Promise<Outcome> {
    const { cache, share, lanes } = this.#context;
    const { resources, childrenOf, split } = this.#holdings;
    const controller = this.#controller;
    // Only an absence needs the whole list; a resource that has arrived can be worked on at once.
    if (!resources.get(key)) await this.loaded();
    const anchorLabels = await this.#anchorLabels(memory.reader);
    const stored = resources.get(key);
    if (!stored && key !== controller.impliedName) return DONE;
    const object: Custom = stored ?? manifest(controller.resource, { metadata: { name: key }, spec: {} });
    const rival = (): Rival | undefined =>
      share.rivalFor(controller.resource, {
        ...object,
        metadata: { ...object.metadata, labels: anchorLabels ?? object.metadata.labels },
      });
    const isOurs = (): boolean => {
      const current = resources.get(key);
      return (
        (!stored || current !== undefined) && share.includes(anchorLabels ?? current?.metadata.labels) && !rival()?.wins
      );
    };
    if (!isOurs()) return DONE;
    this.#claims.set(key, isOurs);
    const guard = (): void => {
      if (!share.isSecure() || !isOurs()) throw new NotHeld();
    };
    guard();

    const shardKeys = split ? share.keys : [];
    const shardEntries = shardKeys.map((label) => [label, labelOf(object.metadata.labels, label)]);
    const owner = {
      controller,
      object,
      shardKeys,
      shardLabels: Object.fromEntries(shardEntries.filter(([, value]) => value !== undefined)),
    };
    const view = new FamilyView(cache, memory.reader, this.#access, owner, childrenOf);
    const client = cache.context.client.guarded(guard);
    const parentLog = this.#log;
    let log: Logger | undefined;
    const effects: ReconcileEffects = {
      client,
      guard,
      signal: cache.context.signal,
      get log() {
        log ??= parentLog.child({ resource: key });
        return log;
      },
      read: (reader) => whenLoaded(() => reader(view)),
      event: (type, reason, message) => void recordEvent(client, parentLog, object, { type, reason, message }),
      unlessSuperseded: turn.unlessSuperseded,
      inLane: (lane, work) => lanes.run(lane, turn, work),
    };
    return new Pass({
      client,
      log: parentLog,
      owner,
      view,
      effects,
      store: resources,
      exists: stored !== undefined,
      statusRules: { servedSchema: this.#servedSchema, stampField: controller.stampField },
      remarks: overlapRemark(rival()),
      repairs: () => (memory.repairs ??= new Repairs()),
      isNews(message) {
        const news = (memory.announced ?? "") !== message;
        memory.announced = message;
        return news;
      },
    }).run();
  }
}
