// How a child is marked as its owner's, and how the owner is found again.
import type { OwnerReference } from "../../kube/generated/types.ts";
import { sha256 } from "../../kube/json.ts";
import type { Secret } from "../../kube/kinds.ts";
import {
  controllerOf,
  describe,
  groupKind,
  type Kind,
  type KubeObject,
  keyOf,
  type Labels,
  parseKey,
} from "../../kube/objects.ts";
import { secretData } from "../../kube/secrets.ts";
import type { Child, ChildSpec, Controller } from "../controller.ts";
import { APPLIED, ISSUER, LIFETIME, OWNER, OWNER_KIND } from "../keys.ts";

export interface Owner {
  readonly controller: Controller;
  readonly object: KubeObject;
  /** The keys of the labels that decide a shard, and those of them that the owner has. Its children get the same. */
  readonly shardKeys: readonly string[];
  readonly shardLabels: Labels;
}

export function specOf(child: Child): ChildSpec {
  return "metadata" in child ? { object: child } : child;
}

/** @throws unless the controller declared the object's kind. */
export function ownedKind({ owns = [], resource }: Controller, object: KubeObject): Kind {
  const kind = owns.find((owned) => owned.kind === object.kind && owned.apiVersion === object.apiVersion);
  if (!kind)
    throw new Error(
      `The ${resource.kind} controller plans ${describe(object)} without declaring that it owns the kind`,
    );
  return kind;
}

/** The key of the resource of this kind that a child belongs to. */
export function ownerKeyOf(ownerKind: Kind, child: KubeObject): string | undefined {
  const { annotations, labels, namespace } = child.metadata;
  const named = labels?.[OWNER_KIND] === ownerKind.kind ? annotations?.[OWNER] : undefined;
  // Anyone can write these marks, so they tie nothing in one namespace to a resource in another.
  if (named && (!ownerKind.namespaced || !namespace || parseKey(named).namespace === namespace)) return named;
  const reference = controllerOf(child);
  if (!reference || groupKind(reference) !== groupKind(ownerKind)) return undefined;
  return keyOf({ namespace: ownerKind.namespaced ? namespace : undefined, name: reference.name });
}

function referenceTo({ apiVersion, kind, metadata }: KubeObject): OwnerReference {
  return {
    apiVersion,
    kind,
    name: metadata.name,
    uid: metadata.uid as string,
    controller: true,
    blockOwnerDeletion: true,
  };
}

/** A planned child with everything that the runtime adds to it, except the digest. */
export function marked(
  { controller, object: owner, shardLabels }: Owner,
  { object, lifetime = "owned", material }: ChildSpec,
): KubeObject {
  const home = owner.metadata.namespace;
  const namespace = ownedKind(controller, object).namespaced ? (object.metadata.namespace ?? home) : undefined;
  if (home && namespace && namespace !== home)
    throw new Error(`${describe(object)} cannot be a child of ${describe(owner)}, which is in another namespace`);
  // The garbage collector follows references only within a namespace, or to a cluster-scoped owner.
  const referable = lifetime !== "retained" && !controller.impliedName && (home === undefined || home === namespace);
  const { [APPLIED]: _, [OWNER]: __, [LIFETIME]: ___, ...annotations } = object.metadata.annotations ?? {};
  if (!referable) annotations[OWNER] = keyOf(owner.metadata);
  if (lifetime !== "owned") annotations[LIFETIME] = lifetime;
  if (material?.type === "leaf") annotations[ISSUER] = material.issuer;
  const metadata = {
    ...object.metadata,
    namespace,
    labels: { ...object.metadata.labels, ...shardLabels, [OWNER_KIND]: owner.kind },
    annotations,
    ownerReferences: referable ? [referenceTo(owner)] : undefined,
  };
  const { stringData, ...rest } = object as Secret;
  // `stringData` is never read back, so it could not be compared.
  return stringData
    ? ({ ...rest, metadata, data: { ...rest.data, ...secretData(stringData) } } as Secret)
    : { ...object, metadata };
}

/** Adds the digest of what is about to be sent. Of a Secret's data only the keys go into it. */
export function sealed(object: KubeObject): KubeObject {
  const visible =
    object.kind === "Secret" ? { ...object, data: Object.keys((object as Secret).data ?? {}).sort() } : object;
  const annotations = { ...object.metadata.annotations, [APPLIED]: sha256(JSON.stringify(visible)).slice(0, 16) };
  return { ...object, metadata: { ...object.metadata, annotations } };
}

export function digestOf(object: KubeObject): string | undefined {
  return object.metadata.annotations?.[APPLIED];
}

/** Whether the runtime deletes the child once no plan has it. */
export function isPrunable({ metadata }: KubeObject): boolean {
  return !metadata.annotations?.[LIFETIME] && !metadata.deletionTimestamp;
}
