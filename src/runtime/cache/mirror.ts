import { type Kind, type KubeObject, keyOf, type Labels, type Metadata, parseKey } from "../../kube/objects.ts";
import { isOlder, type Resumption, resumptionAfter } from "../../kube/position.ts";
import { addedValues, formatSelector, matches, type Selector } from "../../kube/selectors.ts";
import { slim } from "../../kube/watch.ts";
import { type CacheContext, Watch } from "./watches.ts";

export interface Scope {
  /** All of them if absent. */
  readonly namespaces?: readonly string[];
  readonly selector: Selector;
}

/** Stands for all namespaces, and for a kind that has none. */
const EVERYWHERE = "";

/**
 * Keeps a copy of the objects of one kind within a scope, which can change while it runs. Subclasses decide how they
 * are stored. The answers to our own writes go in at once, so a pass never acts on what an earlier one replaced.
 */
export abstract class Mirror<T extends KubeObject> {
  readonly kind: Kind<T>;
  readonly #context: CacheContext;
  readonly #watches = new Map<string, Watch<T>>();
  #selector: Selector = [];
  /** Events that arrived while a write of the same object was under way. */
  readonly #held = new Map<string, (() => void)[]>();
  /** For each list in progress, the objects that it has shown or that we have written since it began. */
  readonly #lists = new Map<string, Set<string>>();

  constructor(context: CacheContext, kind: Kind<T>) {
    this.#context = context;
    this.kind = kind;
  }

  abstract get(key: string): T | undefined;
  abstract keys(): Iterable<string>;
  protected abstract versionOf(key: string): string | undefined;
  protected abstract put(key: string, object: T, origin: Origin): void;
  protected abstract remove(key: string, origin: Origin): void;

  /** Without a scope, nothing is held. If an `in` of the selector gains or loses values, only the gain is listed. */
  rescope(scope: Scope | undefined): void {
    const namespaces = (this.kind.namespaced && scope?.namespaces) || [EVERYWHERE];
    const wanted = new Set(scope ? namespaces : []);
    const [before, selector] = [this.#selector, scope?.selector ?? []];
    this.#selector = selector;
    const reselected = formatSelector(selector) !== formatSelector(before);
    for (const [namespace, watch] of [...this.#watches]) {
      if (wanted.has(namespace) && !reselected) continue;
      watch.stop();
      this.#watches.delete(namespace);
      this.#lists.delete(namespace);
      const resume = resumptionAfter(watch.resumption, before, selector);
      if (!wanted.has(namespace)) this.#sweep(namespace, new Set());
      else if (resume) this.#watches.set(namespace, this.#watch(namespace, resume));
    }
    for (const namespace of wanted) {
      if (!this.#watches.has(namespace)) this.#watches.set(namespace, this.#watch(namespace));
    }
    if (addedValues(selector, before)?.values.length) this.#dropUnselected();
  }

  /** Resolves once every first list that is under way has arrived or failed. */
  async listed(): Promise<void> {
    await Promise.all([...this.#watches.values()].map(({ settled }) => settled));
  }

  covers(namespace: string | undefined): boolean {
    return this.#watchOf(namespace) !== undefined;
  }

  /** Whether the first list for the current scope is under way in every namespace. */
  isLoading(): boolean {
    return [...this.#watches.values()].every((watch) => watch.loading);
  }

  /** @throws NotLoaded while the namespace's first list is under way. */
  awaitList(namespace: string | undefined): void {
    this.#watchOf(namespace)?.awaitList();
  }

  /**
   * @param labels Asks only about the objects that have these.
   * @throws NotLoaded or Unreadable, unless the namespace, or else every namespace in scope, has been listed.
   */
  require(namespace?: string, labels?: Labels): void {
    if (namespace !== undefined) this.#watchOf(namespace)?.require(labels);
    else for (const watch of this.#watches.values()) watch.require(labels);
  }

  /** Sends a request that changes an object, and takes in its answer; no answer means that the object was deleted. */
  async write<Answer extends T | undefined>(key: string, request: () => Promise<Answer>): Promise<Answer> {
    const held = this.#held.get(key) ?? [];
    this.#held.set(key, held);
    try {
      const answer = await request();
      // Trimming may change its argument, and the caller gets the answer whole.
      if (answer && this.#inScope(answer.metadata)) this.#absorb(key, this.#copy(answer));
      else this.remove(key, "own");
      return answer;
    } finally {
      this.#held.delete(key);
      for (const replay of held.splice(0)) replay();
    }
  }

  #copy(object: T): T {
    if (!this.kind.trim) return { ...object };
    return structuredClone({ ...object, metadata: { ...object.metadata, managedFields: undefined } });
  }

  #absorb(key: string, answer: T): void {
    const { namespace = EVERYWHERE, resourceVersion } = answer.metadata;
    (this.#lists.get(EVERYWHERE) ?? this.#lists.get(namespace))?.add(key);
    if (resourceVersion !== this.versionOf(key)) this.put(key, slim(this.kind, answer), "own");
  }

  #watchOf(namespace: string | undefined): Watch<T> | undefined {
    return this.#watches.get(EVERYWHERE) ?? this.#watches.get(namespace ?? EVERYWHERE);
  }

  #inScope({ namespace, labels }: Metadata): boolean {
    return this.covers(namespace) && matches(this.#selector, labels);
  }

  #sweep(namespace: string, spared: ReadonlySet<string>): void {
    for (const key of [...this.keys()]) {
      if (!spared.has(key) && (namespace === EVERYWHERE || parseKey(key).namespace === namespace))
        this.remove(key, "event");
    }
  }

  #dropUnselected(): void {
    for (const key of [...this.keys()]) {
      if (!matches(this.#selector, this.get(key)?.metadata.labels)) this.remove(key, "event");
    }
  }

  #inTurn(key: string, handle: () => void): void {
    const held = this.#held.get(key);
    if (held) held.push(handle);
    else handle();
  }

  #watch(namespace: string, resume?: Resumption): Watch<T> {
    const options = { namespace: namespace || undefined, labelSelector: formatSelector(this.#selector), resume };
    return new Watch(this.#context, this.kind, options, {
      begin: () => this.#lists.set(namespace, new Set()),
      put: (object) => {
        const key = keyOf(object.metadata);
        const listed = this.#lists.get(namespace);
        // A list is the truth even if its versions are lower, as after a restore, except about what we wrote since.
        const trusted = listed !== undefined && !listed.has(key) && !this.#held.has(key);
        listed?.add(key);
        this.#inTurn(key, () => {
          const [version, known] = [object.metadata.resourceVersion, this.versionOf(key)];
          if (version === known || (!trusted && isOlder(version, known)) || !this.#inScope(object.metadata)) return;
          this.put(key, object, listed ? "list" : "event");
        });
      },
      remove: ({ metadata }) => {
        const key = keyOf(metadata);
        this.#inTurn(key, () => {
          if (!isOlder(metadata.resourceVersion, this.versionOf(key))) this.remove(key, "event");
        });
      },
      overtaken: ({ metadata }) => {
        const key = keyOf(metadata);
        this.#inTurn(key, () => {
          if (isOlder(this.versionOf(key), metadata.resourceVersion)) this.remove(key, "event");
        });
      },
      synced: (_, partial) => {
        if (!partial) this.#sweep(namespace, this.#lists.get(namespace) ?? new Set());
        this.#lists.delete(namespace);
      },
    });
  }
}

/** How a change became known: from a list, from a watch, or as the answer to our own write. */
export type Origin = "list" | "event" | "own";
