import type { Labels } from "../../kube/objects.ts";
import { labelOf, type Requirement, type Selector } from "../../kube/selectors.ts";
import { PARTITION } from "../keys.ts";
import { PRIORITIES, type Priority } from "../reconcile/queue.ts";
import type { Share } from "./share.ts";

/** About how many resources have their children listed at a time. */
const BATCH_SIZE = 250;
/** After waiting so long for a list, everything is let in, so that one kind cannot hold up the others. */
const PATIENCE_MS = 10_000;

export interface Arrival {
  readonly labels: Labels | undefined;
  readonly priority: Priority;
}

/** One controller's side of the intake. */
export interface IntakeMember {
  /** The resources that need a pass, and are not admitted yet. */
  waiting(): Iterable<Arrival>;
  /** Resolves once its resources have been listed, and the children within the intake's scope. Never rejects. */
  load(): Promise<void>;
  /** More has been admitted. */
  release(): void;
}

/** The partitions to admit next: those whose resources are most urgent, until there is enough work for a batch. */
export function nextBatch(partitions: readonly string[], arrivals: Iterable<Arrival>, size: number): string[] {
  const tallies = new Map(partitions.map((partition) => [partition, { count: 0, rank: PRIORITIES.length as number }]));
  for (const { labels, priority } of arrivals) {
    const tally = tallies.get(labelOf(labels, PARTITION) ?? "");
    if (!tally) continue;
    tally.count += 1;
    tally.rank = Math.min(tally.rank, PRIORITIES.indexOf(priority));
  }
  const batch: string[] = [];
  let room = size;
  for (const [partition, { count }] of [...tallies].sort(([, a], [, b]) => a.rank - b.rank)) {
    if (room > 0 || count === 0) batch.push(partition);
    room -= count;
  }
  return batch;
}

/**
 * Admits the partitions that a replica gains a few at a time. A pass needs its resource's children, and listing those
 * of thousands of resources takes long. This way an edit waits for its own partition's only.
 */
export class Intake {
  readonly #share: Share;
  readonly #members: IntakeMember[] = [];
  #admitted: readonly string[] = [];
  #loading: readonly string[] = [];
  #running = false;

  /** Make it before anything else listens to the share. */
  constructor(share: Share) {
    this.#share = share;
    share.listen({ changed: async () => this.#shareChanged() });
  }

  /** The part of the share whose children are to be held. Undefined if that is nothing. */
  get scope(): Selector | undefined {
    const held = this.#held;
    if (!held) return this.#share.selector;
    const values = [...this.#admitted, ...this.#loading];
    return values.length > 0
      ? this.#share.selector?.map((term) => (term === held ? { ...held, values } : term))
      : undefined;
  }

  admits(labels: Labels | undefined): boolean {
    return !this.#held || this.#admitted.includes(labelOf(labels, PARTITION) ?? "");
  }

  join(member: IntakeMember): void {
    this.#members.push(member);
  }

  get #held(): Requirement | undefined {
    return this.#share.selector?.findLast(({ key, operator }) => key === PARTITION && operator === "in");
  }

  #outstanding(): string[] {
    return this.#held?.values.filter((partition) => !this.#admitted.includes(partition)) ?? [];
  }

  #shareChanged(): void {
    const isHeld = (partition: string): boolean => this.#held?.values.includes(partition) ?? false;
    this.#admitted = this.#admitted.filter(isHeld);
    this.#loading = this.#loading.filter(isHeld);
    if (!this.#running) void this.#run();
  }

  async #run(): Promise<void> {
    this.#running = true;
    while (this.#outstanding().length > 0) {
      const inTime = (await this.#loadInTime()) && (await this.#loadBatch());
      this.#admitted = [...this.#admitted, ...(inTime ? this.#loading : this.#outstanding())];
      this.#loading = [];
      for (const member of this.#members) member.release();
    }
    this.#running = false;
  }

  #loadBatch(): Promise<boolean> {
    const arrivals = this.#members.flatMap((member) => [...member.waiting()]);
    this.#loading = nextBatch(this.#outstanding(), arrivals, BATCH_SIZE);
    return this.#loadInTime();
  }

  #loadInTime(): Promise<boolean> {
    return new Promise((resolve) => {
      const patience = setTimeout(resolve, PATIENCE_MS, false).unref();
      void Promise.all(this.#members.map((member) => member.load())).then(() => {
        clearTimeout(patience);
        resolve(true);
      });
    });
  }
}
