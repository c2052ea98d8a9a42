import { getOrCreate, sameJson } from "../../kube/json.ts";
import { type Kind, type KubeObject, keyOf, narrow, type ObjectKey, parseKey } from "../../kube/objects.ts";
import type { Index, Query } from "../view.ts";
import { IndexTable, keysOnly } from "./indexes.ts";
import { readAll } from "./loading.ts";
import { Lookups } from "./lookups.ts";
import type { Mirror } from "./mirror.ts";
import type { WatchedNamespaces } from "./namespaces.ts";
import { answers, ObjectStore } from "./object-store.ts";
import { StandingQueries } from "./queries.ts";
import type { Reader } from "./topics.ts";
import type { CacheContext } from "./watches.ts";

/** A cluster has many of these, and they are large, so only those that are read are ever kept. */
const BULKY_KINDS = new Set(["Secret", "ConfigMap"]);

function labelsOnly<T extends KubeObject>({ metadata: { name, namespace, labels, resourceVersion } }: T): T {
  return { metadata: { name, namespace, labels, resourceVersion } } as T;
}

/** Answers reads of one kind from the cheapest source that is sure of the answer. */
export class KindCache<T extends KubeObject> {
  readonly #context: CacheContext;
  readonly #kind: Kind<T>;
  readonly #namespaces: WatchedNamespaces;
  readonly #lookups: Lookups<T>;
  readonly #queries = new StandingQueries();
  /** Controllers' stores, each of which holds some of the kind's objects. */
  readonly #partial: Mirror<T>[] = [];
  /** Every object in the watched namespaces. */
  #whole: ObjectStore<T> | undefined;
  /** The labels of every object, where holding them whole would cost too much. */
  #labels: ObjectStore<T> | undefined;
  #listsByLabels: boolean;
  readonly #indexes = new Map<Index<T>, { readonly table: IndexTable; readonly source: Mirror<KubeObject> }>();

  constructor(context: CacheContext, kind: Kind<T>, namespaces: WatchedNamespaces) {
    this.#context = context;
    this.#kind = kind;
    this.#namespaces = namespaces;
    this.#lookups = new Lookups(context, kind);
    this.#listsByLabels = !kind.narrowing && kind.apiVersion === "v1" && BULKY_KINDS.has(kind.kind);
  }

  get(reader: Reader, objectKey: ObjectKey): T | undefined {
    const namespace = this.#kind.namespaced ? objectKey.namespace : undefined;
    const key = keyOf({ namespace, name: objectKey.name });
    reader.record(this.#lookups.topicOf(key));
    // A narrowing is a server-side filter, which a request for one object cannot apply.
    const whole = this.#kind.narrowing ? this.whole() : this.#whole;
    if (whole && (this.#kind.narrowing || whole.covers(namespace))) {
      whole.require(namespace ?? "");
      return whole.get(key);
    }
    for (const store of this.#partial) {
      const object = store.get(key);
      if (object) return object;
    }
    // Better to wait for a store that is loading than to fetch, one by one, what it is about to hold.
    for (const store of this.#partial) store.awaitList(namespace);
    return this.#lookups.fetch(key, this.#namespaces.current() && namespace);
  }

  list(reader: Reader, query: Query): T[] {
    reader.record(this.#queries.topicOf(query));
    const store = this.#listsByLabels && !this.#whole ? this.#labelStore() : this.whole();
    store.require(this.#kind.namespaced ? query.namespace : undefined);
    const keys = store.select(query);
    if (store === this.#whole) return keys.map((key) => store.get(key) as T);
    const objects = readAll(keys, (key) => this.get(reader, parseKey(key)));
    return objects.filter((object): object is T => object !== undefined && answers(query, object));
  }

  lookup(reader: Reader, index: Index<T>, key: string): T[] {
    const objects = readAll(this.indexed(index).members(reader, key), (member) => this.get(reader, parseKey(member)));
    return objects.filter((object): object is T => object !== undefined && index(object).includes(key));
  }

  /** @throws NotLoaded until every object has been indexed. */
  indexed(index: Index<T>): IndexTable {
    const { table, source } = getOrCreate(this.#indexes, index, () => this.#startIndex(index));
    source.require();
    return table;
  }

  #startIndex(index: Index<T>): { table: IndexTable; source: Mirror<KubeObject> } {
    const table = new IndexTable();
    if (this.#listsByLabels && !this.#whole) {
      const source = new ObjectStore(this.#context, keysOnly(this.#kind, index), (key, before, after) =>
        table.update(key, before?.keys ?? [], after?.keys ?? []),
      );
      return { table, source: this.#everywhere(source) };
    }
    const source = this.whole();
    const keysOf = (object: T | undefined): readonly string[] => (object ? index(object) : []);
    for (const key of source.keys()) table.update(key, [], keysOf(source.get(key)));
    source.listen((key, before, after) => table.update(key, keysOf(before), keysOf(after)));
    return { table, source };
  }

  /** Starts on first use. */
  whole(): ObjectStore<T> {
    this.#whole ??= this.#everywhere(
      new ObjectStore(this.#context, this.#kind, (key, before, after) => {
        this.changed(key);
        for (const version of [before, after]) if (version) this.#queries.notify(version);
      }),
    );
    return this.#whole;
  }

  /** Lets reads be answered from a controller's store, whose owner must report each change to {@link changed}. */
  addPartial(store: Mirror<T>): void {
    this.#partial.push(store);
  }

  /** Says that this replica is meant to hold only a share of the kind, so that no list may load all of it. */
  markSharded(): void {
    this.#listsByLabels = true;
  }

  changed(key: string): void {
    this.#lookups.invalidate(key);
  }

  #labelStore(): ObjectStore<T> {
    const kind = narrow(this.#kind, { name: "labels", metadataOnly: true }, labelsOnly);
    this.#labels ??= this.#everywhere(
      new ObjectStore(this.#context, kind, (_, before, after) => {
        if (before && after && sameJson(before.metadata.labels, after.metadata.labels)) return;
        for (const version of [before, after]) if (version) this.#queries.notify(version);
      }),
    );
    return this.#labels;
  }

  #everywhere<Held extends KubeObject>(store: ObjectStore<Held>): ObjectStore<Held> {
    const rescope = (): void => store.rescope({ namespaces: this.#namespaces.current(), selector: [] });
    this.#namespaces.onChange(rescope);
    rescope();
    return store;
  }
}
