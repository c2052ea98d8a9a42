import { getOrCreate } from "../../kube/json.ts";
import type { Kind, KubeObject } from "../../kube/objects.ts";
import { labelOf, matches } from "../../kube/selectors.ts";
import type { Query } from "../view.ts";
import { Mirror, type Origin } from "./mirror.ts";
import type { CacheContext } from "./watches.ts";

export type ChangeListener<T> = (key: string, before: T | undefined, after: T | undefined, origin: Origin) => void;

/** The label by which a query is indexed, and the values that it may have; else its namespace, under the empty key. */
export function indexTerm({ namespace, selector }: Query): { key: string; values: readonly string[] } | undefined {
  return (
    selector?.find(({ operator }) => operator === "in") ?? (namespace ? { key: "", values: [namespace] } : undefined)
  );
}

export function indexValue({ metadata }: KubeObject, key: string): string | undefined {
  return key === "" ? metadata.namespace : labelOf(metadata.labels, key);
}

export function answers({ namespace, selector }: Query, { metadata }: KubeObject): boolean {
  return (!namespace || metadata.namespace === namespace) && (!selector || matches(selector, metadata.labels));
}

/** Whole objects, with an index for each label that a query has asked about. */
export class ObjectStore<T extends KubeObject> extends Mirror<T> {
  readonly #objects = new Map<string, T>();
  readonly #indexes = new Map<string, Map<string, Set<string>>>();
  readonly #listeners: ChangeListener<T>[] = [];

  constructor(context: CacheContext, kind: Kind<T>, listener: ChangeListener<T>) {
    super(context, kind);
    this.listen(listener);
  }

  listen(listener: ChangeListener<T>): void {
    this.#listeners.push(listener);
  }

  get(key: string): T | undefined {
    return this.#objects.get(key);
  }

  keys(): Iterable<string> {
    return this.#objects.keys();
  }

  values(): Iterable<T> {
    return this.#objects.values();
  }

  /** The keys of the objects that answer a query, sorted. */
  select(query: Query): string[] {
    const term = indexTerm(query);
    const index = term && this.#indexBy(term.key);
    const candidates = term
      ? [...new Set(term.values)].flatMap((value) => [...(index?.get(value) ?? [])])
      : [...this.keys()];
    return candidates.filter((key) => answers(query, this.#objects.get(key) as T)).sort();
  }

  protected versionOf(key: string): string | undefined {
    return this.#objects.get(key)?.metadata.resourceVersion;
  }

  protected put(key: string, object: T, origin: Origin): void {
    const before = this.#objects.get(key);
    this.#objects.set(key, object);
    this.#changed(key, before, object, origin);
  }

  protected remove(key: string, origin: Origin): void {
    const before = this.#objects.get(key);
    if (this.#objects.delete(key)) this.#changed(key, before, undefined, origin);
  }

  #changed(key: string, before: T | undefined, after: T | undefined, origin: Origin): void {
    for (const [label, index] of this.#indexes) {
      move(index, key, before && indexValue(before, label), after && indexValue(after, label));
    }
    for (const listener of this.#listeners) listener(key, before, after, origin);
  }

  #indexBy(label: string): Map<string, Set<string>> {
    return getOrCreate(this.#indexes, label, () => {
      const index = new Map<string, Set<string>>();
      for (const [key, object] of this.#objects) move(index, key, undefined, indexValue(object, label));
      return index;
    });
  }
}

/** Moves a member from one bucket of an index to another. Undefined is no bucket; empty buckets are dropped. */
export function move<T>(index: Map<string, Set<T>>, member: T, from: string | undefined, to: string | undefined): void {
  if (from === to) return;
  if (from !== undefined && index.get(from)?.delete(member) && index.get(from)?.size === 0) index.delete(from);
  if (to !== undefined) getOrCreate(index, to, () => new Set()).add(member);
}
