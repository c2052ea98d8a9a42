// How far the Pods of the latest rollout have got. A workload's own counts would wait for nodes that are down.
import { DaemonSet, Deployment, type Pod } from "../../../kube/kinds.ts";
import { describe } from "../../../kube/objects.ts";
import type { OwnerView } from "../../../runtime/view.ts";
import { rolloutOf } from "../../../workloads/readiness.ts";
import type { Role } from "../api/names.ts";
import { fatalExporter } from "./blame.ts";
import type { Ledger } from "./ledger.ts";
import { COMPONENT, isLeaving, isReady, livePods, TEMPLATE_DIGEST, unreadyNodes } from "./observed.ts";

export interface Progress {
  readonly phase: Ledger["phase"];
  /** Why it has stalled. */
  readonly obstacle?: string;
  /** The id of the exporter that could not start, if that is why. */
  readonly exporter?: string;
  readonly recheckInMs?: number;
}

const HOPELESS = /^(CrashLoopBackOff|ImagePullBackOff|ErrImage|InvalidImageName)/;

function failureOf(pod: Pod): string | undefined {
  const [container] = pod.status?.containerStatuses ?? [];
  const reason = container?.state?.waiting?.reason ?? "";
  if (container?.restartCount) return `${describe(pod)} keeps exiting`;
  return HOPELESS.test(reason) ? `${describe(pod)} cannot start (${reason})` : undefined;
}

function standingOf(view: OwnerView, workload: DaemonSet | Deployment): { done: boolean; fresh: Pod[] } {
  const { namespace = "", labels } = workload.metadata;
  const wanted = workload.spec?.template.metadata?.annotations?.[TEMPLATE_DIGEST];
  // A leaving Pod goes on taking data, under its old config, for as long as it is ready.
  const pods = livePods(view, namespace, labels?.[COMPONENT] as Role).filter((pod) => !isLeaving(pod) || isReady(pod));
  const fresh = pods.filter((pod) => !isLeaving(pod) && pod.metadata.annotations?.[TEMPLATE_DIGEST] === wanted);
  const { observed, desired } = rolloutOf(workload);
  const needed = workload.kind === DaemonSet.kind ? desired - view.derive(unreadyNodes).length : desired;
  return { done: observed && fresh.length === pods.length && fresh.length >= needed && fresh.every(isReady), fresh };
}

export function progressOf(view: OwnerView, namespace: string, ledger: Ledger, deadlineMs: number): Progress {
  if (ledger.phase === "complete") return { phase: "complete" };
  // A tenant can mark a workload in its own namespace as the gateway's child.
  const workloads = [...view.children(DaemonSet), ...view.children(Deployment)].filter(
    ({ metadata }) => metadata.namespace === namespace,
  );
  const standings = workloads.map((workload) => standingOf(view, workload));
  if (standings.every(({ done }) => done)) return { phase: "complete" };
  const fresh = standings.flatMap((standing) => standing.fresh);
  const unready = fresh.filter((pod) => !isReady(pod));
  const obstacle = unready.map(failureOf).find(Boolean);
  if (obstacle) return { phase: "stalled", obstacle, exporter: unready.map(fatalExporter).find(Boolean) };
  const lastAdvance = Math.max(
    ledger.startedAt,
    ...fresh.map(({ metadata }) => Date.parse(metadata.creationTimestamp ?? "") || 0),
  );
  const left = lastAdvance + deadlineMs - view.now();
  if (left > 0) return { phase: "rolling", recheckInMs: left };
  const late = workloads.filter((_, i) => !standings[i]?.done).map(describe);
  return { phase: "stalled", obstacle: `new Pods of ${late.join(" and ")} did not become ready in time` };
}
