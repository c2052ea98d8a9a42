// What the allocator service answers at `GET /explain` and `GET /status`.
import type { JsonObject } from "../../../kube/json.ts";
import type { Labels } from "../../../kube/objects.ts";

/** The parameters of `/explain`. At least one is needed, and a target must match all that are given. */
export interface ExplainQuery {
  /** A discovered address, or its host alone. */
  readonly target?: string;
  /** `namespace/name` */
  readonly pod?: string;
  readonly job?: string;
}

export interface TargetExplanation {
  readonly job: string;
  /** As discovered. */
  readonly address: string;
  /** A `duplicate` relabels to the same thing as another target, which is scraped in its place. */
  readonly outcome: "assigned" | "unassigned" | "duplicate" | "dropped";
  /** The outcome as a sentence. */
  readonly reason: string;
  readonly collector?: string;
  /** The rule that dropped it: its place in the job's `relabel_configs`, and the text that it was matched against. */
  readonly rule?: { readonly index: number; readonly config: JsonObject; readonly input: string };
  readonly discoveredLabels: Labels;
  /** What its series will carry. Absent for a dropped target. */
  readonly labels?: Labels;
}

export interface Explanation {
  /** Those that are scraped come first, and of dropped ones those that got furthest. */
  readonly targets: readonly TargetExplanation[];
  /** More targets match than are listed. */
  readonly truncated: boolean;
}

export interface ServiceProblem {
  /** What is at fault: `job node`, `ServiceMonitor shop/api`. */
  readonly subject: string;
  readonly message: string;
}

export interface ServiceStatus {
  readonly ready: boolean;
  readonly waitingFor?: string;
  readonly strategy: string;
  readonly jobs: number;
  /** Kept targets, assigned or not. */
  readonly targets: number;
  /** How many targets each collector owns. */
  readonly collectors: Readonly<Record<string, number>>;
  readonly unassigned: {
    readonly count: number;
    readonly examples: readonly Pick<TargetExplanation, "job" | "address" | "reason">[];
  };
  readonly problems: readonly ServiceProblem[];
}
