import type { Client } from "../../../kube/client.ts";
import { messageOf } from "../../../kube/errors.ts";
import { compareText, getOrCreate } from "../../../kube/json.ts";
import { type Kind, type KubeObject, keyOf, type ObjectKey } from "../../../kube/objects.ts";
import { type FollowOptions, follow } from "../../../kube/watch.ts";
import type { Logger } from "../../../runtime/log.ts";

/** A live copy of what is worth keeping of one kind, by namespace and name. */
export class Mirror<T extends KubeObject, Kept> {
  readonly #kind: Kind<T>;
  readonly #keep: (object: T) => Kept | undefined;
  readonly #byNamespace = new Map<string, Map<string, Kept>>();

  /** An object for which `keep` gives undefined is as good as absent. */
  constructor(kind: Kind<T>, keep: (object: T) => Kept | undefined) {
    this.#kind = kind;
    this.#keep = keep;
  }

  get({ namespace = "", name }: ObjectKey): Kept | undefined {
    return this.#byNamespace.get(namespace)?.get(name);
  }

  /** Sorted by name. */
  in(namespace: string): Kept[] {
    return [...(this.#byNamespace.get(namespace) ?? [])].sort(([a], [b]) => compareText(a, b)).map(([, kept]) => kept);
  }

  /** What {@link in} will give once the watch has caught up with this moment. */
  async fetch(client: Client, namespace: string, signal: AbortSignal): Promise<Kept[]> {
    const objects = await client.list(this.#kind, { namespace, signal });
    return objects
      .sort((a, b) => compareText(a.metadata.name, b.metadata.name))
      .flatMap((one) => this.#keep(one) ?? []);
  }

  /** Follows the kind until the signal aborts, and resolves once the first list is in. */
  start(
    client: Client,
    options: FollowOptions,
    log: Logger,
    changed: (key: ObjectKey, before: Kept | undefined, after: Kept | undefined) => void,
  ): Promise<void> {
    const set = (key: ObjectKey, after: Kept | undefined): void => {
      const { namespace = "", name } = key;
      const before = this.get(key);
      if (before === undefined && after === undefined) return;
      const names = getOrCreate(this.#byNamespace, namespace, () => new Map());
      if (after !== undefined) names.set(name, after);
      else if (names.delete(name) && names.size === 0) this.#byNamespace.delete(namespace);
      changed(key, before, after);
    };
    // A list is taken in at once, so that nobody reads a namespace with half of its objects.
    let listed: Map<string, [ObjectKey, Kept]> | undefined;
    let lastFailure = "";
    return new Promise((resolve) => {
      const following = follow(client, this.#kind, options, {
        begin: () => {
          listed = new Map();
        },
        put: (object) => {
          const key = { namespace: object.metadata.namespace, name: object.metadata.name };
          const kept = this.#keep(object);
          if (!listed) set(key, kept);
          else if (kept !== undefined) listed.set(keyOf(key), [key, kept]);
        },
        remove: (object) => set(object.metadata, undefined),
        synced: () => {
          for (const [namespace, names] of this.#byNamespace) {
            for (const name of names.keys())
              if (!listed?.has(keyOf({ namespace, name }))) set({ namespace, name }, undefined);
          }
          for (const [key, kept] of listed?.values() ?? []) set(key, kept);
          [listed, lastFailure] = [undefined, ""];
          resolve();
        },
        failed: (error) => {
          const failure = messageOf(error);
          if (failure !== lastFailure)
            log.warn({ kind: this.#kind.kind }, `The watch failed, and is tried again: ${failure}`);
          lastFailure = failure;
        },
      });
      void following.then(resolve);
    });
  }
}
