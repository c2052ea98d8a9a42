// Cluster API's Cluster, at whichever version is served.
import { optionalKind } from "../../kube/kinds.ts";
import { describe, type Kind, type KubeObject } from "../../kube/objects.ts";
import type { Custom } from "../../runtime/api/resource.ts";
import type { ConditionSpec, Failure } from "../../runtime/controller.ts";
import { PAUSED } from "../../runtime/keys.ts";
import { Waiting } from "../../runtime/problems.ts";
import { carriedOver } from "../../runtime/reconcile/status.ts";
import type { View } from "../../runtime/view.ts";
import { type Endpoint, isHost } from "./api/common.ts";
import { CLUSTER_API_PAUSED } from "./api/names.ts";

interface Reference {
  readonly kind?: string;
  readonly name?: string;
}

export interface Cluster extends KubeObject {
  spec?: {
    paused?: boolean;
    controlPlaneEndpoint?: Partial<Endpoint>;
    controlPlaneRef?: Reference;
    infrastructureRef?: Reference;
    clusterNetwork?: { services?: { cidrBlocks?: string[] } };
  };
}

/** Newest first. The fields that we read are the same in all. */
export const CLUSTER_KINDS = ["v1beta2", "v1beta1", "v1alpha4"].map((version) =>
  optionalKind<Cluster>(`cluster.x-k8s.io/${version}`, "Cluster", "clusters"),
);

export function servedKind(view: View): Kind<Cluster> | undefined {
  return CLUSTER_KINDS.find((kind) => view.serves(kind));
}

/** The Cluster that refers to an object. If several do, its owner comes first. */
export function clusterOf(
  object: KubeObject,
  field: "controlPlaneRef" | "infrastructureRef",
  view: View,
): Cluster | undefined {
  const { namespace, name, ownerReferences } = object.metadata;
  const kind = servedKind(view);
  const referring = (kind ? view.list(kind, { namespace }) : []).filter(
    ({ spec }) => spec?.[field]?.kind === object.kind && spec[field].name === name,
  );
  return referring.find(({ metadata }) => ownerReferences?.some(({ uid }) => uid === metadata.uid)) ?? referring[0];
}

export function knownEndpoint({ host, port }: Partial<Endpoint> = {}): Endpoint | undefined {
  return host && port && isHost(host) ? { host, port } : undefined;
}

const PAUSED_REASON = "Paused";

/** @throws Waiting if the Cluster or one of the objects is paused, in Cluster API's way or in ours. */
export function waitWhilePaused(cluster: Cluster | undefined, ...objects: readonly KubeObject[]): void {
  if (cluster?.spec?.paused) throw new Waiting(PAUSED_REASON, `${describe(cluster)} is paused.`);
  for (const object of objects) {
    const { annotations = {} } = object.metadata;
    const key = CLUSTER_API_PAUSED in annotations ? CLUSTER_API_PAUSED : annotations[PAUSED] === "true" && PAUSED;
    if (key) throw new Waiting(PAUSED_REASON, `${describe(object)} has the annotation ${key}.`);
  }
}

/** The conditions of an object whose pass stopped early: those that it had, and `Paused` if that is why. */
export function conditionsAfter(object: Custom, { reason, message }: Failure): ConditionSpec[] {
  const paused = { type: "Paused", status: "True", reason, message } as const;
  return [...carriedOver(object).conditions, ...(reason === PAUSED_REASON ? [paused] : [])];
}
