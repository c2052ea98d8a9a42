import { getOrCreate } from "../../kube/json.ts";
import { type Kind, type KubeObject, keyOf, parseKey } from "../../kube/objects.ts";
import { slim } from "../../kube/watch.ts";
import { NotLoaded } from "./loading.ts";
import { Topic } from "./topics.ts";
import { type CacheContext, Unreadable, Watch } from "./watches.ts";

interface Lookup<T> {
  readonly topic: Topic;
  /** A settled answer, which may be that there is no such object. */
  fetched?: { readonly object: T | undefined };
  fetching?: Promise<void>;
}

/**
 * The objects that readers have asked for by name. One that no store holds is fetched and kept while it has a reader,
 * and a watch of metadata alone tells when it changes. Nothing is kept of any other object.
 */
export class Lookups<T extends KubeObject> {
  readonly #context: CacheContext;
  readonly #kind: Kind<T>;
  readonly #lookups = new Map<string, Lookup<T>>();
  readonly #watches = new Map<string | undefined, Watch<T>>();

  constructor(context: CacheContext, kind: Kind<T>) {
    this.#context = context;
    this.#kind = kind;
  }

  topicOf(key: string): Topic {
    return getOrCreate(this.#lookups, key, () => ({ topic: new Topic(() => this.#lookups.delete(key)) })).topic;
  }

  /** Drops what was fetched, and wakes the readers. */
  invalidate(key: string): void {
    const lookup = this.#lookups.get(key);
    if (!lookup) return;
    lookup.fetched = undefined;
    lookup.fetching = undefined;
    lookup.topic.notify();
  }

  /**
   * The caller must hold the key's topic.
   * @param watchNamespace Where to watch for changes; everywhere if undefined.
   */
  fetch(key: string, watchNamespace: string | undefined): T | undefined {
    const lookup = this.#lookups.get(key) as Lookup<T>;
    if (lookup.fetched) return lookup.fetched.object;
    // The watch comes first, so that no change can fall between it and the request.
    getOrCreate(this.#watches, watchNamespace, () => this.#watch(watchNamespace)).require();
    const fetching: Promise<void> =
      lookup.fetching ??
      this.#context.client.get(this.#kind, parseKey(key), this.#context.signal).then(
        (object) => {
          if (lookup.fetching === fetching) lookup.fetched = { object: object && slim(this.#kind, object) };
        },
        (error: unknown) => {
          lookup.fetching = undefined;
          throw new Unreadable(this.#kind, error);
        },
      );
    lookup.fetching = fetching;
    throw new NotLoaded(fetching);
  }

  #watch(namespace: string | undefined): Watch<T> {
    const changed = ({ metadata }: T, gone: boolean): void => {
      const lookup = this.#lookups.get(keyOf(metadata));
      const current = !gone && lookup?.fetched?.object?.metadata.resourceVersion === metadata.resourceVersion;
      if (lookup?.fetching && !current) this.invalidate(keyOf(metadata));
    };
    return new Watch(
      this.#context,
      { ...this.#kind, trim: undefined },
      { namespace, metadataOnly: true, changesOnly: true },
      {
        put: (object) => changed(object, false),
        remove: (object) => changed(object, true),
        // After a break in the watch, anything may have changed.
        synced: () => {
          for (const [key, { fetching }] of this.#lookups) {
            if (fetching && (!namespace || parseKey(key).namespace === namespace)) this.invalidate(key);
          }
        },
      },
    );
  }
}
