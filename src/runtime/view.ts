import type { Kind, KubeObject, ObjectKey } from "../kube/objects.ts";
import type { Selector } from "../kube/selectors.ts";
import type { Board } from "./board.ts";

export interface Query {
  /** Every watched namespace if absent. */
  readonly namespace?: string;
  readonly selector?: Selector;
}

/** A pure function of what a view shows. It must be one lasting value, since its identity is part of the memo's key. */
export type Derivation<Args extends string[], T> = (view: View, ...args: Args) => T;

/**
 * The keys under which `lookup` finds an object. It must be one lasting value, must cope with a spec that nothing has
 * validated, and must not depend on what the kind's `trim` changes.
 */
export type Index<T> = (object: T) => readonly string[];

/**
 * The cluster, or a set of files, as a plan sees it. Every read is recorded, misses and queries included, and the
 * reader runs again when the answer changes. Objects are shared: never change one.
 *
 * A read of something not yet loaded throws; the runtime loads it and runs the reader again. So a `catch` around a read
 * must rethrow whatever it does not recognise.
 */
export interface View {
  /** False where there are only files, in which nothing ever gains an owner or a status that one could wait for. */
  readonly live: boolean;
  /** Undefined only if the object surely does not exist. Unless the kind is cached whole, the first read costs a request. */
  get<T extends KubeObject>(kind: Kind<T>, key: ObjectKey): T | undefined;
  /** Sorted by namespace and name. This caches the whole kind, so `narrow` a large one first. */
  list<T extends KubeObject>(kind: Kind<T>, query?: Query): readonly T[];
  /** The objects that have a key in an index, sorted like a list. A change to any other object wakes no reader. */
  lookup<T extends KubeObject>(kind: Kind<T>, index: Index<T>, key: string): readonly T[];
  /** The keys that some object has in an index, sorted. */
  indexKeys<T extends KubeObject>(kind: Kind<T>, index: Index<T>): readonly string[];
  /** Whether an optional kind is installed. One that is not has no objects. */
  serves(kind: Kind): boolean;
  /**
   * The function's result, computed once for all readers. They run again only when the result differs as JSON, so use
   * it to share costly work, or to depend on a few fields of a busy object. Maps and Sets always differ.
   */
  derive<Args extends string[], T>(derivation: Derivation<Args, T>, ...args: Args): T;
  /** What was last posted to a board under a key. In `render`, nothing ever was. */
  posted<T>(board: Board<T>, key: string): T | undefined;
  /** Milliseconds since the epoch. A result that depends on it should say when to look again. */
  now(): number;
}

/** The view of one resource's own reconciliation. */
export interface OwnerView extends View {
  /**
   * One of the resource's children, at no cost in requests; the namespace defaults to the resource's. If a planned
   * child proves to exist outside the cache, as in a takeover, the runtime loads it and plans again before changing it.
   */
  child<T extends KubeObject>(kind: Kind<T>, name: string, namespace?: string): T | undefined;
  /** All of the resource's children of a kind, sorted by namespace and name. */
  children<T extends KubeObject>(kind: Kind<T>): readonly T[];
}
