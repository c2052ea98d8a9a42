import { getOrCreate } from "../../kube/json.ts";
import { type Kind, type KubeObject, keyOf } from "../../kube/objects.ts";
import type { Access } from "../access.ts";
import { type Cache, LiveView } from "../cache/cache.ts";
import type { ChildStore } from "../cache/child-store.ts";
import type { Reader } from "../cache/topics.ts";
import type { OwnerView } from "../view.ts";
import { belongsTo } from "./adoption.ts";
import type { Owner } from "./ownership.ts";

const WHOLE_KIND = "*";

/** One resource's view during one pass. It notes which children the plan has read, so that writing one leads to a new plan. */
export class FamilyView extends LiveView implements OwnerView {
  readonly #owner: Owner;
  readonly #storeOf: (kind: Kind) => ChildStore;
  /** Objects that exist outside the cache, and keys under which nothing does, as found out during this pass. */
  readonly #discovered = new Map<Kind, Map<string, KubeObject | undefined>>();
  readonly #read = new Map<Kind, Set<string>>();

  constructor(cache: Cache, reader: Reader, access: Access, owner: Owner, storeOf: (kind: Kind) => ChildStore) {
    super(cache, reader, access);
    this.#owner = owner;
    this.#storeOf = storeOf;
  }

  child<T extends KubeObject>(
    kind: Kind<T>,
    name: string,
    namespace = this.#owner.object.metadata.namespace,
  ): T | undefined {
    if (!this.serves(kind)) return undefined;
    const key = keyOf({ namespace: kind.namespaced ? namespace : undefined, name });
    const store = this.store(kind, namespace);
    getOrCreate(this.#read, store.kind, () => new Set()).add(key);
    const cached = store.get(key);
    if (cached && belongsTo(this.#owner, cached)) return cached as T;
    return this.discovered(store.kind).get(key) as T | undefined;
  }

  children<T extends KubeObject>(kind: Kind<T>): readonly T[] {
    if (!this.serves(kind)) return [];
    const store = this.store(kind, this.#owner.object.metadata.namespace);
    getOrCreate(this.#read, store.kind, () => new Set()).add(WHOLE_KIND);
    const discovered = [...this.discovered(store.kind)].filter(([, object]) => object).map(([key]) => key);
    const keys = new Set([...store.keysOf(keyOf(this.#owner.object.metadata)), ...discovered]);
    return [...keys].sort().map((key) => (store.get(key) ?? this.discovered(store.kind).get(key)) as T);
  }

  /** @throws NotLoaded or Unreadable */
  store(kind: Kind, namespace: string | undefined): ChildStore {
    const store = this.#storeOf(kind);
    store.require(namespace, this.#owner.shardLabels);
    return store;
  }

  discovered(kind: Kind): Map<string, KubeObject | undefined> {
    return getOrCreate(this.#discovered, kind, () => new Map());
  }

  /** The children that were read by name. */
  namedReads(): [Kind, string][] {
    return [...this.#read].flatMap(([kind, keys]) =>
      [...keys].filter((key) => key !== WHOLE_KIND).map((key): [Kind, string] => [kind, key]),
    );
  }

  /** The kinds of which all children were read. */
  listedKinds(): Kind[] {
    return [...this.#read].filter(([, keys]) => keys.has(WHOLE_KIND)).map(([kind]) => kind);
  }

  hasRead(kind: Kind, key: string): boolean {
    const keys = this.#read.get(kind);
    return keys !== undefined && (keys.has(key) || keys.has(WHOLE_KIND));
  }
}
