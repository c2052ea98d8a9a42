// What the three components' controllers do alike: take their turn in an upgrade, and report on their Pods.
import { PodDisruptionBudget, StatefulSet } from "../../../kube/kinds.ts";
import type { Kind } from "../../../kube/objects.ts";
import type { Custom } from "../../../runtime/api/resource.ts";
import type { Child, Failure, Readiness, Report } from "../../../runtime/controller.ts";
import { formatProblems } from "../../../runtime/problems.ts";
import type { OwnerView } from "../../../runtime/view.ts";
import { isRolledOut, rolloutOf, workloadReadiness } from "../../../workloads/readiness.ts";
import type { ComponentStatus } from "../api/components.ts";
import { RESTORING, type Role, VERSION_LABEL, workloadName } from "../api/names.ts";
import { type Component, PLANE_KINDS, type Plane } from "../plane.ts";
import { isReady, podsOf, TenantPod, troubleOf } from "../pods.ts";
import type { Settings } from "../settings.ts";
import { awaitedUpgrade, illegalVersions } from "../versions.ts";
import { budgetsOf, statefulSetOf, type Workload } from "./workload.ts";

export const COMPONENT_READS: readonly Kind[] = [...PLANE_KINDS, TenantPod];
export const COMPONENT_OWNS: readonly Kind[] = [StatefulSet, PodDisruptionBudget];

export const RESTORE_UNDER_WAY: Readiness = {
  state: "waiting",
  reason: "Restoring",
  message: `Stopped while a snapshot is restored. If "signalbox restore" was interrupted, run it again; it removes ${RESTORING}.`,
};

export interface Deployed {
  readonly children: readonly Child[];
  readonly keep: readonly StatefulSet[];
  /** Why the StatefulSet is not as the spec asks, if it is not. */
  readonly held: Readiness | undefined;
}

export function illegalSkew(plane: Plane): Readiness | undefined {
  const problems = illegalVersions(plane.versions);
  if (problems.length === 0) return undefined;
  return { state: "stalled", reason: "IllegalVersionSkew", message: formatProblems(problems) };
}

export interface Deployment {
  readonly plane: Plane;
  readonly role: Role;
  readonly component: Component;
  readonly settings: Settings;
  /** Why the component cannot run yet, whatever its version. */
  readonly blocked?: Readiness;
  workload(version: string): Workload;
}

function versionOf(set: StatefulSet | undefined): string | undefined {
  return set?.spec?.template.metadata?.labels?.[VERSION_LABEL];
}

/** The component's StatefulSet; or, until it may take its version, the one that it has, untouched. */
export function deploy({ plane, role, component, settings, blocked, workload }: Deployment, view: OwnerView): Deployed {
  const live = view.child(StatefulSet, workloadName(plane, role));
  const held = illegalSkew(plane) ?? awaitedUpgrade(role, plane.versions) ?? blocked;
  const version = (held && plane.restoring && versionOf(live)) || plane.versions[role].target;
  const wanted = workload(version);
  // Built even when held, so that a fault in the spec is reported at once.
  const set = statefulSetOf(
    plane,
    role,
    component,
    version,
    plane.restoring ? { ...wanted, replicas: 0 } : wanted,
    settings,
  );
  const budgets = budgetsOf(plane, role, wanted.replicas);
  if (held && !(plane.restoring && live)) return { children: budgets, keep: live ? [live] : [], held };
  return { children: [...budgets, set], keep: [], held: plane.restoring ? RESTORE_UNDER_WAY : undefined };
}

export interface Progress {
  /** It is reported unless the Pods have worse to tell. */
  readonly pending: Readiness | undefined;
  /** How many ready Pods the component needs to serve. */
  readonly needed: number;
}

export function reportOn(
  plane: Plane,
  role: Role,
  { pending, needed }: Progress,
  view: OwnerView,
): Report<ComponentStatus> {
  const set = view.child(StatefulSet, workloadName(plane, role));
  const rollout = set && rolloutOf(set);
  const pods = podsOf(plane, role, view);
  const troubles = pods.filter((pod) => !isReady(pod)).map(troubleOf);
  const ready = pods.length - troubles.length;
  const appliedVersion = versionOf(set);
  const healthy =
    rollout !== undefined &&
    isRolledOut(rollout) &&
    ready >= Math.max(rollout.desired, 1) &&
    pods.every(({ metadata }) => metadata.labels?.[VERSION_LABEL] === appliedVersion);
  const readiness = readinessOf(set, healthy, troubles, pending);
  return {
    readiness,
    status: {
      phase: ready >= needed && !plane.restoring ? "Ready" : "Unready",
      healthy,
      errors: readiness.state === "ready" ? undefined : [readiness.message],
      version: healthy ? appliedVersion : plane.versions[role].running,
      appliedVersion,
      replicas: pods.length,
      readyReplicas: ready,
      updatedReplicas: rollout?.observed ? rollout.updated : 0,
    },
  };
}

function readinessOf(
  set: StatefulSet | undefined,
  healthy: boolean,
  troubles: string[],
  pending?: Readiness,
): Readiness {
  if (pending) return { ...pending, message: [pending.message, ...troubles].join(" ") };
  if (troubles.length > 0) return { state: "waiting", reason: "PodsNotReady", message: troubles.join(" ") };
  const readiness = workloadReadiness(set);
  if (readiness.state !== "ready" || healthy) return readiness;
  return { state: "waiting", reason: "PodsNotReady", message: "The StatefulSet's Pods have not all been seen ready." };
}

/** `healthy` is always written, since another operator's CRD requires it. */
export function componentFailure<Status extends ComponentStatus>(
  { status }: Custom<unknown, Status>,
  { message }: Failure,
): Pick<Report<Status>, "status"> {
  const changes = { phase: status?.phase ?? "Unready", healthy: status?.healthy ?? false, errors: [message] };
  return { status: changes as Partial<Status> };
}
