// What every discovery mechanism offers to a job.
import { groupBy } from "../../../../kube/json.ts";
import { sameLayers, type Target } from "../labels.ts";

export interface SourceState {
  /** `failed` has never had a whole answer. A source that had one stays `synced` and keeps it, whatever goes wrong later. */
  readonly phase: "loading" | "synced" | "failed";
  readonly errors: readonly string[];
}

export const LOADING: SourceState = { phase: "loading", errors: [] };
export const SYNCED: SourceState = { phase: "synced", errors: [] };

export function failed(error: string): SourceState {
  return { phase: "failed", errors: [error] };
}

/** The state of something that needs all of these. */
export function combine(states: readonly SourceState[]): SourceState {
  const phase = (["loading", "failed"] as const).find((worst) => states.some((state) => state.phase === worst));
  return { phase: phase ?? "synced", errors: [...new Set(states.flatMap((state) => state.errors))] };
}

export interface Sink {
  /** A target that changes is removed as the object that it was added as, and added as a new one. */
  change(added: readonly Target[], removed: readonly Target[]): void;
  stateChanged(): void;
}

export type TargetQuery = (target: Target) => boolean;

export interface Source {
  state(): SourceState;
  /** The targets that match now, even those that the job's gates keep from its sink. */
  find(query: TargetQuery): readonly Target[];
  close(): void;
}

/** A source that cannot work, and says why. */
export function refusedSource(reason: string): Source {
  return { state: () => failed(reason), find: () => [], close: () => undefined };
}

export interface Difference {
  /** The fresh targets, in which each unchanged one is the object that it was before. */
  readonly current: readonly Target[];
  readonly added: readonly Target[];
  readonly removed: readonly Target[];
}

export function compareTargets(before: readonly Target[], fresh: readonly Target[]): Difference {
  if (before.length === 0 || fresh.length === 0) return { current: fresh, added: fresh, removed: before };
  const unclaimed = groupBy(before.toReversed(), (target) => target.address);
  const added: Target[] = [];
  const current = fresh.map((target) => {
    const candidates = unclaimed.get(target.address) ?? [];
    const at = candidates.findLastIndex((candidate) => sameLayers(candidate.layers, target.layers));
    if (at >= 0) return candidates.splice(at, 1)[0] as Target;
    added.push(target);
    return target;
  });
  return { current, added, removed: [...unclaimed.values()].flat() };
}
