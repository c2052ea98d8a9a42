import type { Client } from "../../kube/client.ts";
import { servedPlurals } from "../../kube/discovery.ts";
import { getOrCreate, sortedEntries } from "../../kube/json.ts";
import { groupKind, type Kind, type KubeObject, keyOf, type ObjectKey } from "../../kube/objects.ts";
import { parseSelector } from "../../kube/selector-syntax.ts";
import { matches } from "../../kube/selectors.ts";
import { slim } from "../../kube/watch.ts";
import type { Access } from "../access.ts";
import { canExist } from "../cache/cache.ts";
import { needsDiscovery } from "../cache/discovery.ts";
import { NotLoaded } from "../cache/loading.ts";
import { answers, indexTerm, indexValue } from "../cache/object-store.ts";
import type { Derivation, Index, Query, View } from "../view.ts";

/** What lies beneath a snapshot's own objects. Each method may throw NotLoaded. */
export interface Backing {
  readonly isLive: boolean;
  get(kind: Kind, key: ObjectKey): KubeObject | undefined;
  list(kind: Kind, namespace: string | undefined): readonly KubeObject[];
  serves(kind: Kind): boolean;
}

/** No objects, and every optional kind installed. */
export const NO_CLUSTER: Backing = { isLive: false, get: () => undefined, list: () => [], serves: () => true };

/** A live cluster, of which each part is read once, on first use. */
export function clusterBacking(client: Client): Backing {
  const loaded = new Map<string, unknown>();
  const loading = new Map<string, Promise<unknown>>();
  const once = <T>(id: string, load: () => Promise<T>): T => {
    if (loaded.has(id)) return loaded.get(id) as T;
    throw new NotLoaded(getOrCreate(loading, id, async () => loaded.set(id, await load())));
  };
  const serves = (kind: Kind): boolean =>
    !needsDiscovery(kind) || once(kind.apiVersion, () => servedPlurals(client, kind.apiVersion)).includes(kind.plural);
  const list = (kind: Kind, namespace: string | undefined): KubeObject[] =>
    serves(kind)
      ? once(`list ${groupKind(kind)} ${kind.narrowing?.name} ${namespace}`, () => client.list(kind, { namespace }))
      : [];
  return {
    isLive: true,
    serves,
    list,
    get(kind, key) {
      if (kind.narrowing) return list(kind, key.namespace).find(({ metadata }) => metadata.name === key.name);
      return serves(kind) ? once(`get ${groupKind(kind)} ${keyOf(key)}`, () => client.get(kind, key)) : undefined;
    },
  };
}

/** A fixed set of objects laid over a backing: the view of `render`, `diff` and `explain`. */
export class Snapshot {
  readonly backing: Backing;
  readonly #objects = new Map<string, Map<string, KubeObject>>();
  readonly #trimmed = new WeakMap<KubeObject, Map<Kind, KubeObject>>();
  readonly #derived = new Map<unknown, Map<string, unknown>>();
  readonly #lists = new Map<Kind, Map<string | undefined, KubeObject[]>>();
  readonly #indexes = new Map<readonly KubeObject[], Map<unknown, Map<string, KubeObject[]>>>();
  readonly #labelIndexes = new Map<string, Index<KubeObject>>();
  readonly #now: number;

  constructor(objects: Iterable<KubeObject>, backing: Backing, now: number) {
    for (const object of objects)
      getOrCreate(this.#objects, groupKind(object), () => new Map()).set(keyOf(object.metadata), object);
    this.backing = backing;
    this.#now = now;
  }

  view(access: Access): View {
    const view: View = {
      live: this.backing.isLive,
      get: (kind, key) => {
        access(kind);
        const exact = { namespace: kind.namespaced ? key.namespace : undefined, name: key.name };
        if (!canExist(kind, exact)) return undefined;
        const object = this.#objects.get(groupKind(kind))?.get(keyOf(exact)) ?? this.backing.get(kind, exact);
        return object && isWithin(kind, object) ? this.asCached(kind, object) : undefined;
      },
      list: (kind, query = {}) => {
        access(kind);
        return this.#list(kind, query);
      },
      lookup: (kind, index, key) => {
        access(kind);
        return this.#indexed(kind, index).get(key) ?? [];
      },
      indexKeys: (kind, index) => {
        access(kind);
        return [...this.#indexed(kind, index).keys()].sort();
      },
      serves: (kind) => this.backing.serves(kind),
      derive: <Args extends string[], T>(derivation: Derivation<Args, T>, ...args: Args): T =>
        getOrCreate(
          getOrCreate(this.#derived, derivation, () => new Map()),
          args.join("\n"),
          () => derivation(view, ...args),
        ) as T,
      posted: () => undefined,
      now: () => this.#now,
    };
    return view;
  }

  /** The object as a cache of this kind would hold it. */
  asCached<T extends KubeObject>(kind: Kind<T>, object: KubeObject): T {
    const forms = this.#trimmed.get(object) ?? new Map<Kind, KubeObject>();
    this.#trimmed.set(object, forms);
    return getOrCreate(forms, kind, () => slim(kind, structuredClone(object) as T)) as T;
  }

  #list<T extends KubeObject>(kind: Kind<T>, query: Query): readonly T[] {
    const term = indexTerm(query);
    const [only, ...others] = term?.values ?? [];
    if (!term || only === undefined || others.length > 0)
      return this.#all(kind, query.namespace).filter((object) => answers(query, object));
    const byLabel = getOrCreate(
      this.#labelIndexes,
      term.key,
      () => (object) => [indexValue(object, term.key) ?? []].flat(),
    );
    return (this.#indexed(kind, byLabel, query.namespace).get(only) ?? []).filter((object) => answers(query, object));
  }

  /** Sorted. It holds at least the namespace's objects. */
  #all<T extends KubeObject>(kind: Kind<T>, namespace: string | undefined): T[] {
    const scope = this.backing.isLive ? namespace : undefined;
    return getOrCreate(
      getOrCreate(this.#lists, kind, () => new Map()),
      scope,
      () => {
        const beneath = this.backing.list(kind, scope).map((object) => [keyOf(object.metadata), object] as const);
        return sortedEntries(Object.fromEntries([...beneath, ...(this.#objects.get(groupKind(kind)) ?? [])]))
          .filter(([, object]) => isWithin(kind, object))
          .map(([, object]) => this.asCached(kind, object));
      },
    ) as T[];
  }

  #indexed<T extends KubeObject>(kind: Kind<T>, index: Index<T>, namespace?: string): Map<string, T[]> {
    const objects = this.#all(kind, namespace);
    return getOrCreate(
      getOrCreate(this.#indexes, objects, () => new Map()),
      index,
      () => {
        const buckets = new Map<string, KubeObject[]>();
        for (const object of objects)
          for (const key of new Set(index(object))) getOrCreate(buckets, key, () => []).push(object);
        return buckets;
      },
    ) as Map<string, T[]>;
  }
}

function isWithin({ narrowing }: Kind, { metadata }: KubeObject): boolean {
  return !narrowing?.labelSelector || matches(parseSelector(narrowing.labelSelector), metadata.labels);
}
