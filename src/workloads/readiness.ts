import type { DaemonSet, Deployment, StatefulSet } from "../kube/kinds.ts";
import { describe } from "../kube/objects.ts";
import type { Readiness } from "../runtime/controller.ts";

export type Workload = Deployment | DaemonSet | StatefulSet;

export interface Rollout {
  readonly desired: number;
  readonly ready: number;
  readonly updated: number;
  /** Old and new Pods together. */
  readonly total: number;
  /** Whether the counts describe the workload's current spec. */
  readonly observed: boolean;
}

export function rolloutOf(workload: Workload): Rollout {
  const observed = (workload.status?.observedGeneration ?? 0) >= (workload.metadata.generation ?? 1);
  if (workload.kind === "DaemonSet") {
    const { status } = workload as DaemonSet;
    return {
      desired: status?.desiredNumberScheduled ?? 0,
      ready: status?.numberReady ?? 0,
      updated: status?.updatedNumberScheduled ?? 0,
      total: status?.currentNumberScheduled ?? 0,
      observed,
    };
  }
  const { spec, status } = workload as Deployment | StatefulSet;
  return {
    desired: spec?.replicas ?? 1,
    ready: status?.readyReplicas ?? 0,
    updated: status?.updatedReplicas ?? 0,
    total: status?.replicas ?? 0,
    observed,
  };
}

export function isRolledOut({ desired, ready, updated, total, observed }: Rollout): boolean {
  return observed && ready >= desired && updated >= desired && total <= desired;
}

/** Ready once every Pod is of the current template and ready. */
export function workloadReadiness(workload: Workload | undefined): Readiness {
  if (!workload) return { state: "waiting", reason: "PodsNotReady", message: "The workload does not exist yet." };
  const rollout = rolloutOf(workload);
  const counts = `${describe(workload)} has ${rollout.ready} of ${rollout.desired} Pods ready`;
  if (isRolledOut(rollout)) return { state: "ready", reason: "Reconciled", message: `${counts}.` };
  const stuck = workload.status?.conditions?.find(
    ({ type, status, reason }) =>
      (type === "ReplicaFailure" && status === "True") || reason === "ProgressDeadlineExceeded",
  );
  if (stuck && rollout.observed)
    return { state: "stalled", reason: "RolloutStalled", message: `${counts}: ${stuck.message}` };
  if (rollout.ready < rollout.desired) return { state: "waiting", reason: "PodsNotReady", message: `${counts}.` };
  return { state: "waiting", reason: "RollingOut", message: `${counts}, and is replacing them.` };
}
