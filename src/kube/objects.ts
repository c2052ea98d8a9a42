import type { ObjectMeta, OwnerReference } from "./generated/types.ts";

export type Labels = Record<string, string>;

export interface Metadata extends ObjectMeta {
  name: string;
}

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
}

/** An object of a kind that has no type of its own here. */
export interface AnyObject extends KubeObject {
  [field: string]: unknown;
}

export interface ObjectKey {
  readonly namespace?: string;
  readonly name: string;
}

/** A type of object that the API server serves, and the part of it that is watched. */
export interface Kind<T extends KubeObject = KubeObject> {
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  readonly namespaced: boolean;
  /** Served only where somebody else has installed its CRD. */
  readonly optional?: boolean;
  /** Set by {@link narrow}. */
  readonly narrowing?: Narrowing;
  /** Cuts an arriving object down to what is worth keeping in memory. It may change its argument. */
  trim?(object: T): T;
}

export interface Narrowing {
  /** Unique among the narrowings of one kind. */
  readonly name: string;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
  readonly metadataOnly?: boolean;
}

/** The objects of a kind that a server-side selector picks, or only their metadata, as a kind with a cache of its own. */
export function narrow<T extends KubeObject>(kind: Kind<T>, narrowing: Narrowing, trim?: (object: T) => T): Kind<T> {
  return { ...kind, narrowing, trim: trim ?? kind.trim };
}

export function groupOf({ apiVersion }: { readonly apiVersion: string }): string {
  return apiVersion.slice(0, Math.max(apiVersion.indexOf("/"), 0));
}

export function versionOf({ apiVersion }: { readonly apiVersion: string }): string {
  return apiVersion.slice(apiVersion.indexOf("/") + 1);
}

/** Names a kind whatever its version, as `Deployment.apps`. Objects and references have one too. */
export function groupKind(typed: { readonly apiVersion: string; readonly kind: string }): string {
  const group = groupOf(typed);
  return group ? `${typed.kind}.${group}` : typed.kind;
}

/** `namespace/name`, or the name alone for a cluster-scoped object. */
export function keyOf({ namespace, name }: ObjectKey): string {
  return namespace ? `${namespace}/${name}` : name;
}

export function parseKey(key: string): ObjectKey {
  const slash = key.indexOf("/");
  return slash < 0 ? { name: key } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

/** How messages name an object: `Deployment shop/api`. */
export function describe(object: KubeObject): string {
  return `${object.kind} ${keyOf(object.metadata)}`;
}

export function manifest<T extends KubeObject>(
  kind: Kind<T>,
  body: NoInfer<Omit<T, "apiVersion" | "kind"> & Pick<T, "metadata">>,
): T {
  return { apiVersion: kind.apiVersion, kind: kind.kind, ...body } as unknown as T;
}

export function isKind<T extends KubeObject>(kind: Kind<T>, object: KubeObject): object is T {
  return object.kind === kind.kind && groupOf(object) === groupOf(kind);
}

export function controllerOf(object: KubeObject): OwnerReference | undefined {
  return object.metadata.ownerReferences?.find((owner) => owner.controller);
}

/** The form in which Kubernetes stores times: RFC 3339, whole seconds. */
export function timestamp(milliseconds: number): string {
  return `${new Date(milliseconds).toISOString().slice(0, -5)}Z`;
}

export function isDnsLabel(text: string): boolean {
  return text.length <= 63 && /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/.test(text);
}

export function isDnsSubdomain(text: string): boolean {
  return text.length <= 253 && text.split(".").every((part) => /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/.test(part));
}
