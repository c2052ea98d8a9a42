// What the console's server sends to its page.
import type { Standing, State } from "../inspect/standing.ts";

export interface ResourcePage {
  readonly counts: Readonly<Partial<Record<State, number>>>;
  /** How many match the search. Only the first of them are sent. */
  readonly matching: number;
  readonly items: readonly Standing[];
  /** Why the list may be incomplete or out of date. */
  readonly notes: readonly string[];
}

export interface Flow {
  /** A namespace, or what stands for several. */
  readonly source: string;
  readonly collector: string;
  readonly backend: string;
  /** Spans, points and records a second. */
  readonly sent: number;
  readonly failed: number;
  readonly queued: number;
}

export interface TargetShare {
  readonly allocator: string;
  readonly collector: string;
  readonly targets: number;
}

export interface Traffic {
  readonly flows: readonly Flow[];
  readonly targets: readonly TargetShare[];
  /** What could not be read, or was left out. */
  readonly notes: readonly string[];
}

export interface ShardRow {
  readonly selector: string;
  readonly replica: string;
  readonly holds: string;
}
