// The service's view of Kubernetes: for each kind, one watch that all readers share, and of each object only a summary.
import { hasCode, messageOf } from "../../../kube/errors.ts";
import { getOrCreate, sameJson } from "../../../kube/json.ts";
import { groupOf, type Kind, type KubeObject, keyOf, parseKey } from "../../../kube/objects.ts";
import type { Follower, FollowOptions } from "../../../kube/watch.ts";
import { LOADING, type SourceState } from "./discovery/source.ts";
import { coalesce } from "./repeat.ts";

/** Stands for every namespace, and for the scope of a kind that has none. */
export const EVERYWHERE = "";

/** `follow` with its client supplied. */
export type Follow = <T extends KubeObject>(
  kind: Kind<T>,
  options: FollowOptions,
  follower: Follower<T>,
) => Promise<void>;

/** What to keep of a kind's objects. A change to anything else wakes nobody. */
export interface Summary<R, T extends KubeObject = KubeObject> {
  readonly kind: Kind<T>;
  summarize(object: T): R;
}

export function summary<T extends KubeObject, R>(kind: Kind<T>, summarize: (object: T) => R): Summary<R> {
  return { kind, summarize } as Summary<R>;
}

export type Selection = Pick<FollowOptions, "labelSelector" | "fieldSelector" | "metadataOnly">;

export interface StoreState extends SourceState {
  /** The server's answer will not change until somebody grants a right or installs a CRD. */
  readonly refused?: boolean;
}

export interface Reader {
  /** The object was added, changed or removed. */
  changed(key: string): void;
  stateChanged(): void;
}

interface Watch {
  readonly stop: AbortController;
  state: StoreState;
}

function explainFailure(kind: Kind, scope: string, error: unknown): string {
  const resource = [kind.plural, groupOf(kind)].filter(Boolean).join(".");
  const where = scope === EVERYWHERE ? "across the cluster" : `in namespace ${scope}`;
  if (hasCode(error, 403))
    return `The allocator may not list and watch ${resource} ${where}. Grant that to its service account.`;
  if (hasCode(error, 404)) return `The cluster does not serve ${resource}. They are read once their CRD is installed.`;
  return `Watching ${resource} ${where} fails: ${messageOf(error)}.`;
}

/**
 * Watches one namespace if that is all that its readers need, and otherwise the cluster. Where the cluster is
 * forbidden it watches each namespace that is needed, so that Roles are enough.
 */
export class Store<R> {
  readonly #summary: Summary<R>;
  readonly #selection: Selection;
  readonly #follow: Follow;
  readonly #objects = new Map<string, R>();
  readonly #readers = new Map<Reader, readonly string[]>();
  readonly #watches = new Map<string, Watch>();
  readonly #requestScope: () => void;
  #clusterForbidden = false;

  constructor(summary: Summary<R>, selection: Selection, follow: Follow, onIdle: () => void) {
    this.#summary = summary;
    this.#selection = selection;
    this.#follow = follow;
    this.#requestScope = coalesce(() => {
      this.#rescope();
      if (this.#readers.size === 0) onIdle();
    }, queueMicrotask);
  }

  /** By `namespace/name`. It may hold more than a reader asked for. */
  get objects(): ReadonlyMap<string, R> {
    return this.#objects;
  }

  /** Registers a reader, or changes the namespaces that it needs. */
  read(reader: Reader, namespaces: readonly string[]): void {
    this.#readers.set(reader, this.#summary.kind.namespaced ? namespaces : [EVERYWHERE]);
    this.#requestScope();
  }

  release(reader: Reader): void {
    this.#readers.delete(reader);
    this.#requestScope();
  }

  stateIn(namespace: string): StoreState {
    return (this.#watches.get(namespace) ?? this.#watches.get(EVERYWHERE))?.state ?? LOADING;
  }

  #scopesToWatch(): Set<string> {
    const needed = new Set([...this.#readers.values()].flat());
    const cluster = this.#watches.get(EVERYWHERE);
    if (needed.size === 0) return needed;
    if (cluster?.state.phase === "synced") return new Set([EVERYWHERE]);
    if (this.#clusterForbidden || (needed.size === 1 && !cluster)) return needed;
    // A namespace's own watch goes on until the cluster's has caught up.
    return new Set([EVERYWHERE, ...[...needed].filter((scope) => this.#watches.has(scope))]);
  }

  #rescope(): void {
    const scopes = this.#scopesToWatch();
    const surplus = [...this.#watches].filter(([scope]) => !scopes.has(scope));
    for (const [scope, watch] of surplus) {
      watch.stop.abort();
      this.#watches.delete(scope);
    }
    for (const scope of scopes) if (!this.#watches.has(scope)) this.#start(scope);
    if (surplus.length > 0 && !scopes.has(EVERYWHERE)) this.#removeWhere((_, namespace) => !scopes.has(namespace));
  }

  #start(scope: string): void {
    const watch: Watch = { stop: new AbortController(), state: LOADING };
    this.#watches.set(scope, watch);
    const { kind } = this.#summary;
    let listed: Set<string> | undefined;
    const follower: Follower<KubeObject> = {
      begin: () => {
        listed = new Set();
      },
      put: (object) => {
        const key = keyOf(object.metadata);
        listed?.add(key);
        this.#set(key, this.#summary.summarize(object));
      },
      remove: (object) => this.#set(keyOf(object.metadata), undefined),
      synced: () => {
        this.#removeWhere((key, namespace) => (scope === EVERYWHERE || scope === namespace) && !listed?.has(key));
        listed = undefined;
        this.#setState(watch, { phase: "synced", errors: [] });
      },
      watching: () => this.#setState(watch, { phase: "synced", errors: [] }),
      failed: (error) => {
        if (scope === EVERYWHERE && hasCode(error, 403)) this.#clusterForbidden = true;
        const phase = watch.state.phase === "synced" ? "synced" : "failed";
        this.#setState(watch, {
          phase,
          errors: [explainFailure(kind, scope, error)],
          refused: hasCode(error, 403, 404),
        });
      },
    };
    void this.#follow(kind, { ...this.#selection, namespace: scope, signal: watch.stop.signal }, follower);
  }

  #setState(watch: Watch, state: StoreState): void {
    if (sameJson(watch.state, state)) return;
    watch.state = state;
    this.#rescope();
    for (const reader of this.#readers.keys()) reader.stateChanged();
  }

  #set(key: string, value: R | undefined): void {
    if (sameJson(this.#objects.get(key), value)) return;
    if (value === undefined) this.#objects.delete(key);
    else this.#objects.set(key, value);
    for (const reader of this.#readers.keys()) reader.changed(key);
  }

  #removeWhere(isGone: (key: string, namespace: string) => boolean): void {
    for (const key of this.#objects.keys()) {
      if (isGone(key, parseKey(key).namespace ?? EVERYWHERE)) this.#set(key, undefined);
    }
  }
}

/** Hands the same store to all who ask for the same objects. Whoever takes one must call its `read` at once. */
export class Stores {
  readonly #follow: Follow;
  readonly #stores = new Map<Summary<unknown>, Map<string, Store<unknown>>>();

  constructor(follow: Follow) {
    this.#follow = follow;
  }

  of<R>(summary: Summary<R>, selection: Selection = {}): Store<R> {
    const stores = getOrCreate(this.#stores, summary, () => new Map());
    const key = JSON.stringify([
      selection.labelSelector || "",
      selection.fieldSelector || "",
      Boolean(selection.metadataOnly),
    ]);
    return getOrCreate(
      stores,
      key,
      () => new Store(summary, selection, this.#follow, () => stores.delete(key)),
    ) as Store<R>;
  }
}
