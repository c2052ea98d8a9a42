import { backoff } from "../../kube/time.ts";

/** Most urgent first: somebody's fresh edit; a change in what was read; start-up checks, retries and timers. */
export const PRIORITIES = ["edit", "change", "routine"] as const;
export type Priority = (typeof PRIORITIES)[number];

export function moreUrgent(priority: Priority, other: Priority | undefined): Priority {
  return other && PRIORITIES.indexOf(other) < PRIORITIES.indexOf(priority) ? other : priority;
}

export type Outcome = { readonly failed: boolean; readonly againInMs?: number };

export interface Turn {
  readonly priority: Priority;
  /** Gives up the worker while keeping the key, for work that goes on to wait for something slow. */
  yieldWorker(): void;
  /** The same, unless the turn ends within a moment. */
  yieldWorkerIfSlow(): void;
  /** Rejects with {@link Superseded} if the key is added again before the work is done. */
  unlessSuperseded<T>(work: Promise<T>): Promise<T>;
}

/** A turn gave way to the next one for its key. */
export class Superseded extends Error {}

const SLOW_MS = 250;
const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 120_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Waiting items in order of priority, then of arrival. */
export class Line<T> {
  readonly #levels = PRIORITIES.map(() => new Set<T>());

  get size(): number {
    return this.#levels.reduce((sum, level) => sum + level.size, 0);
  }

  /** An item that is waiting already keeps its place, unless this is more urgent. */
  add(item: T, priority: Priority): void {
    const rank = PRIORITIES.indexOf(priority);
    const current = this.#levels.findIndex((level) => level.has(item));
    if (current >= 0 && current <= rank) return;
    this.#levels[current]?.delete(item);
    this.#levels[rank]?.add(item);
  }

  take(): readonly [T, Priority] | undefined {
    for (const [rank, level] of this.#levels.entries()) {
      for (const item of level) {
        level.delete(item);
        return [item, PRIORITIES[rank] as Priority];
      }
    }
    return undefined;
  }

  delete(item: T): void {
    for (const level of this.#levels) level.delete(item);
  }
}

interface Active {
  readonly done: Promise<void>;
  /** Set if the key was added again while it was being worked on. */
  again?: Priority;
  onAgain?(): void;
}

/**
 * Works on keys, never on one key twice at once. Any number of additions before a key's turn give one turn, and an
 * addition during its turn gives one more. `work` must not reject.
 */
export class WorkQueue {
  readonly #work: (key: string, turn: Turn) => Promise<Outcome>;
  readonly #workers: number;
  readonly #line = new Line<string>();
  readonly #active = new Map<string, Active>();
  readonly #timers = new Map<string, NodeJS.Timeout>();
  readonly #failures = new Map<string, number>();
  #busy = 0;
  #scheduled = false;
  #closed = false;

  constructor(workers: number, work: (key: string, turn: Turn) => Promise<Outcome>) {
    this.#workers = workers;
    this.#work = work;
  }

  get depth(): number {
    return this.#line.size;
  }

  /** Turns under way, with or without a worker. */
  get active(): number {
    return this.#active.size;
  }

  add(key: string, priority: Priority): void {
    if (this.#closed) return;
    if (priority === "edit") this.#failures.delete(key);
    const active = this.#active.get(key);
    if (active) {
      active.again = moreUrgent(priority, active.again);
      active.onAgain?.();
      return;
    }
    this.#line.add(key, priority);
    if (this.#scheduled) return;
    // Whatever arrives in the same burst is sorted by priority before any of it starts.
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      this.#dispatch();
    });
  }

  /** Resolves when the turns now under way for the chosen keys have ended. */
  async drain(chosen: (key: string) => boolean = () => true): Promise<void> {
    await Promise.all([...this.#active].filter(([key]) => chosen(key)).map(([, { done }]) => done));
  }

  /** Starts no further turn. */
  close(): void {
    this.#closed = true;
    for (const timer of this.#timers.values()) clearTimeout(timer);
  }

  #dispatch(): void {
    while (!this.#closed && this.#busy < this.#workers) {
      const next = this.#line.take();
      if (!next) return;
      this.#start(...next);
    }
  }

  #start(key: string, priority: Priority): void {
    clearTimeout(this.#timers.get(key));
    this.#timers.delete(key);
    this.#busy += 1;
    let holdsWorker = true;
    let patience: NodeJS.Timeout | undefined;
    const yieldWorkerIfSlow = (): void => {
      if (holdsWorker) patience ??= setTimeout(yieldWorker, SLOW_MS);
    };
    const yieldWorker = (): void => {
      clearTimeout(patience);
      if (!holdsWorker) return;
      holdsWorker = false;
      this.#busy -= 1;
      this.#dispatch();
    };
    const unlessSuperseded = <T>(work: Promise<T>): Promise<T> =>
      new Promise((resolve, reject) => {
        yieldWorkerIfSlow();
        work.then(resolve, reject);
        active.onAgain = () => reject(new Superseded());
        // Work that needs no waiting still wins, so that a stream of changes cannot starve the status.
        if (active.again) setImmediate(active.onAgain);
      });
    const active: Active = {
      done: Promise.resolve()
        .then(() => this.#work(key, { priority, yieldWorker, yieldWorkerIfSlow, unlessSuperseded }))
        .then((outcome) => {
          this.#active.delete(key);
          this.#arrange(key, outcome);
          if (active.again) this.add(key, active.again);
          yieldWorker();
        }),
    };
    this.#active.set(key, active);
  }

  #arrange(key: string, { failed, againInMs = Number.POSITIVE_INFINITY }: Outcome): void {
    const failures = failed ? (this.#failures.get(key) ?? 0) + 1 : 0;
    if (failed) this.#failures.set(key, failures);
    else this.#failures.delete(key);
    const wait = failed ? Math.min(againInMs, backoff(failures, FIRST_RETRY_MS, LAST_RETRY_MS)) : againInMs;
    if (this.#closed || !Number.isFinite(wait)) return;
    this.#timers.set(key, setTimeout(this.#onTimer, Math.min(Math.max(wait, 1), LONGEST_TIMER_MS), key));
  }

  readonly #onTimer = (key: string): void => this.add(key, "routine");
}
