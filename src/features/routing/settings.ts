import type { Policy } from "../../runtime/feature.ts";

export interface RolloutTiming {
  /** How long changes gather, from the first, before they roll out together. */
  readonly debounceMs: number;
  /** The least time from the start of one rollout to the start of the next. */
  readonly minIntervalMs: number;
  /** How long a new Pod may stay unready before its rollout counts as stalled. */
  readonly progressDeadlineMs: number;
}

export interface RoutingSettings extends RolloutTiming {
  readonly policy: Policy;
  readonly image: string;
  /** How often the collectors' own metrics are read. */
  readonly probeIntervalMs: number;
}
