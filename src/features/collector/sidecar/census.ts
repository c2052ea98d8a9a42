// The webhook fails open and never touches a running Pod, so only a count can show who lacks the current sidecar.
import type { Client } from "../../../kube/client.ts";
import { tolerate } from "../../../kube/errors.ts";
import { digest } from "../../../kube/json.ts";
import { DaemonSet, Deployment, Pod, ReplicaSet, StatefulSet } from "../../../kube/kinds.ts";
import { controllerOf, type Kind, keyOf, type Labels, narrow, parseKey } from "../../../kube/objects.ts";
import { unlessForbidden } from "../../../runtime/cache/watches.ts";
import type { Report } from "../../../runtime/controller.ts";
import type { Policy } from "../../../runtime/feature.ts";
import type { Derivation, View } from "../../../runtime/view.ts";
import { broken } from "../../../workloads/otel/checks.ts";
import { APP, MANAGER } from "../../../workloads/otel/metadata.ts";
import type { Blueprint } from "../blueprint.ts";
import { choose, NamespaceMetadata } from "./choice.ts";
import { sidecarOf } from "./injection.ts";
import { INJECT, INJECTED, injectedValue, SIDECAR_DIGEST } from "./keys.ts";

const TEMPLATE_HASH = "pod-template-hash";
/** On the Pod template of a workload that we restart: the digest of the sidecar that it was restarted for. */
const RESTARTED_FOR = "sidecar.opentelemetry.io/restarted-for";
const MOST_PODS_NAMED = 5;

function picked(entries: Labels | undefined, keys: readonly string[]): Labels | undefined {
  const kept = Object.entries(entries ?? {}).filter(([key]) => keys.includes(key));
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

/** Annotations cannot be selected on, so every Pod is watched once a sidecar collector exists. Little of each is kept. */
export const SidecarCandidate = narrow(
  Pod,
  {
    name: "sidecars",
    labelSelector: `${APP.managedBy}!=${MANAGER}`,
    fieldSelector: "status.phase!=Succeeded,status.phase!=Failed",
    metadataOnly: true,
  },
  ({ apiVersion, kind, metadata }) => {
    const { name, namespace, uid, resourceVersion, deletionTimestamp } = metadata;
    const labels = picked(metadata.labels, [INJECTED, TEMPLATE_HASH]);
    const annotations = picked(metadata.annotations, [INJECT, SIDECAR_DIGEST]);
    const ownerReferences = labels?.[INJECTED] ? metadata.ownerReferences : undefined;
    const kept = { name, namespace, uid, resourceVersion, deletionTimestamp, labels, annotations, ownerReferences };
    return { apiVersion, kind, metadata: kept };
  },
);

export interface Restart {
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
  readonly sidecar: string;
}

/** A Pod that asks for a collector. */
interface Member {
  readonly collector: string;
  readonly pod: string;
  /** Why the webhook would not serve it. */
  readonly obstacle?: string;
  readonly injected?: string;
  readonly sidecar?: string;
  readonly workload?: Pick<Restart, "kind" | "name">;
}

function workloadOf(pod: Pod): Member["workload"] {
  const owner = controllerOf(pod);
  if (owner?.kind !== ReplicaSet.kind) return owner && { kind: owner.kind, name: owner.name };
  const suffix = `-${pod.metadata.labels?.[TEMPLATE_HASH]}`;
  return owner.name.endsWith(suffix) ? { kind: Deployment.kind, name: owner.name.slice(0, -suffix.length) } : undefined;
}

function membersIn(view: View, namespace: string, policy: Policy): Member[] {
  return view.list(SidecarCandidate, { namespace }).flatMap((pod): Member[] => {
    const { metadata } = pod;
    if (metadata.deletionTimestamp) return [];
    const choice = choose(metadata, view, policy);
    const member = {
      pod: keyOf(metadata),
      injected: metadata.labels?.[INJECTED],
      sidecar: metadata.annotations?.[SIDECAR_DIGEST],
      workload: workloadOf(pod),
    };
    if (choice.outcome === "chosen") return [{ ...member, collector: keyOf(choice.collector) }];
    return choice.outcome === "failed"
      ? choice.concerns.map((collector) => ({ ...member, collector, obstacle: choice.why }))
      : [];
  });
}

function namespaceNames(view: View): string[] | undefined {
  return unlessForbidden(() => view.list(NamespaceMetadata))?.map(({ metadata }) => metadata.name);
}

/** Takes a collector's key. A change to a Pod recounts only the Pod's namespace. */
export type Census = Derivation<[collector: string], Member[]>;

export function censusUnder(policy: Policy): Census {
  const inNamespace = (view: View, namespace: string): Member[] => membersIn(view, namespace, policy);
  return (view, collector) =>
    (view.derive(namespaceNames) ?? [parseKey(collector).namespace ?? ""]).flatMap((namespace) =>
      view.derive(inNamespace, namespace).filter((member) => member.collector === collector),
    );
}

function named(members: readonly Member[]): string {
  const hidden = members.length - MOST_PODS_NAMED;
  const names = members.slice(0, MOST_PODS_NAMED).map(({ pod }) => pod);
  return `${names.join(", ")}${hidden > 0 ? ` and ${hidden} more` : ""}`;
}

export function sidecarReport(
  blueprint: Blueprint,
  members: readonly Member[],
): Report<never> & { restarts: Restart[] } {
  const { collector, spec, family } = blueprint;
  const sidecar = digest(sidecarOf(blueprint));
  const served = members.filter(({ injected }) => injected === injectedValue(collector.metadata));
  const lacking = members.filter(({ injected }) => injected === undefined);
  // A sidecar from upstream's webhook has no digest, so nothing is known of its config.
  const outdated = served.filter((member) => member.sidecar !== undefined && member.sidecar !== sidecar);
  const obstacle = lacking.find((member) => member.obstacle)?.obstacle;
  const restarts = (spec.restartSidecars ? outdated : [])
    .filter(({ pod }) => pod.startsWith(`${family.namespace}/`))
    .flatMap(({ workload }) => (workload ? [{ ...workload, namespace: family.namespace, sidecar }] : []));
  return {
    readiness: { state: "ready", reason: "Reconciled", message: "New Pods that ask for this sidecar get it." },
    warnings: broken([
      [
        lacking.length > 0,
        "spec.mode",
        `is sidecar, but Pods that ask for it run without it: ${named(lacking)}`,
        obstacle ? `It cannot be added because ${obstacle}.` : "Delete them; their replacements get it.",
      ],
      [
        outdated.length > 0,
        "spec",
        `has changed since these Pods got their sidecar: ${named(outdated)}`,
        "Restart them, or set spec.restartSidecars.",
      ],
    ]),
    restarts: [...new Map(restarts.map((each) => [`${each.kind}/${each.name}`, each])).values()],
  };
}

/** Rolls each workload by its own strategy. Asking again for the same sidecar changes nothing. */
export async function restartWorkloads(client: Client, restarts: readonly Restart[]): Promise<void> {
  for (const { kind: name, sidecar, ...key } of restarts) {
    const kind = [Deployment, StatefulSet, DaemonSet].find((each) => each.kind === name);
    const patch = { spec: { template: { metadata: { annotations: { [RESTARTED_FOR]: sidecar } } } } };
    if (kind) await client.patch(kind as Kind, key, patch, { fieldManager: "signalbox-restart" }).catch(tolerate(404));
  }
}
