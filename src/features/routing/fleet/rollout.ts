// When a change may go out.
import type { RolloutTiming } from "../settings.ts";
import type { Ledger, Release } from "./ledger.ts";

export interface Step {
  readonly ledger: Ledger;
  /** If so, the collectors stay as they are for now. */
  readonly held: boolean;
  readonly recheckInMs?: number;
}

/**
 * Changes gather from the first of them, so that steady editing cannot put a rollout off for ever. The next rollout
 * waits until this one is complete or has stalled: a stalled one must be replaceable by its fix.
 *
 * @param phase How the Pods of the recorded release stand now.
 */
export function nextStep(
  recorded: Ledger,
  phase: Ledger["phase"],
  wanted: Release,
  now: number,
  timing: RolloutTiming,
): Step {
  const complete = recorded.phase === "complete" || phase === "complete";
  const current: Ledger = complete ? { ...recorded, phase: "complete", previous: undefined } : { ...recorded, phase };
  if (wanted.revision === current.revision)
    return { ledger: { ...current, ...wanted, pendingSince: undefined }, held: false };

  const pendingSince = current.pendingSince ?? now;
  const wait = Math.max(pendingSince + timing.debounceMs, current.startedAt + timing.minIntervalMs) - now;
  if (wait > 0 || current.phase === "rolling")
    return { ledger: { ...current, pendingSince }, held: true, recheckInMs: wait > 0 ? wait : undefined };
  const previous = complete ? { members: current.members, configs: current.configs } : current.previous;
  return { ledger: { ...wanted, refused: current.refused, phase: "rolling", startedAt: now, previous }, held: false };
}
