import { hasCode, messageOf } from "../../kube/errors.ts";
import { keyOf } from "../../kube/objects.ts";
import { formatSelector, type Selector } from "../../kube/selectors.ts";
import { accessOf } from "../access.ts";
import type { Custom } from "../api/resource.ts";
import type { Cache } from "../cache/cache.ts";
import { Watch } from "../cache/watches.ts";
import type { Controller } from "../controller.ts";
import { PARTITION } from "../keys.ts";
import { isIgnored, isPaused } from "../reconcile/pass.ts";
import { type Outcome, WorkQueue } from "../reconcile/queue.ts";
import { ALL_PARTITIONS, inPartitions, partitionOf } from "./partitions.ts";
import type { Share } from "./share.ts";

const WORKERS = 4;

/** Gives each new resource of one kind its partition label. The replica that holds the partition of its name does it. */
export class Stamper {
  readonly #controller: Controller;
  readonly #cache: Cache;
  readonly #share: Share;
  readonly #labelSelector: string;
  /** Those that this replica is to stamp. */
  readonly #pending = new Map<string, Custom>();
  /** Of the others, only the keys. */
  readonly #foreign = new Set<string>();
  readonly #queue = new WorkQueue(WORKERS, (key) => this.#stamp(key));
  #watches: Watch<Custom>[] = [];

  constructor(controller: Controller, cache: Cache, share: Share, chosen: Selector) {
    this.#controller = controller;
    this.#cache = cache;
    this.#share = share;
    this.#labelSelector = formatSelector([...chosen, { ...inPartitions(ALL_PARTITIONS), operator: "notin" }]);
    share.listen({ changed: async () => this.#shareChanged() });
    cache.namespaces.onChange(() => this.#restart());
    cache.context.signal.addEventListener("abort", () => this.#queue.close());
    this.#restart();
  }

  /** As a rule everything is stamped, and then there is no need to list again. */
  #shareChanged(): void {
    const isIdle = this.#pending.size + this.#foreign.size === 0;
    if (!isIdle || this.#watches.length === 0 || !this.#share.selector) this.#restart();
  }

  #restart(): void {
    for (const watch of this.#watches) watch.stop();
    this.#pending.clear();
    this.#foreign.clear();
    const { resource } = this.#controller;
    const namespaces = (resource.namespaced && this.#cache.namespaces.current()) || [undefined];
    const follower = {
      put: (object: Custom) => this.#consider(object),
      remove: ({ metadata }: Custom) => this.#forget(keyOf(metadata)),
    };
    this.#watches = (this.#share.selector ? namespaces : []).map(
      (namespace) =>
        new Watch(this.#cache.context, resource, { namespace, labelSelector: this.#labelSelector }, follower),
    );
  }

  #consider(object: Custom): void {
    const key = keyOf(object.metadata);
    const ours = this.#share.includes({ ...object.metadata.labels, [PARTITION]: String(partitionOf(key)) });
    const leftAlone = isPaused(object) || (isIgnored(this.#controller, object) && !object.metadata.deletionTimestamp);
    this.#forget(key);
    if (leftAlone) return;
    if (ours) {
      this.#pending.set(key, object);
      this.#queue.add(key, "change");
    } else this.#foreign.add(key);
  }

  #forget(key: string): void {
    this.#pending.delete(key);
    this.#foreign.delete(key);
  }

  async #stamp(key: string): Promise<Outcome> {
    const object = this.#pending.get(key);
    if (!object) return { failed: false };
    const { resource, sharding } = this.#controller;
    const { client, log } = this.#cache.context;
    try {
      // Keeping company is only an economy, so a resource too broken to name any goes by itself.
      const companion =
        sharding && "partitionWith" in sharding
          ? await this.#cache
              .readOnce(accessOf(this.#controller), (view) => sharding.partitionWith(object, view))
              .catch(() => undefined)
          : undefined;
      const labels = { [PARTITION]: String(partitionOf(companion ? keyOf(companion) : key)) };
      // The version makes this safe without a Lease: only one stamp can land.
      await client.patch(resource, object.metadata, {
        metadata: { labels, resourceVersion: object.metadata.resourceVersion },
      });
    } catch (error) {
      if (!hasCode(error, 404, 409)) {
        log.warn(
          { kind: resource.kind, resource: key, error: messageOf(error) },
          "cannot assign a partition; retrying",
        );
        return { failed: true };
      }
    }
    if (this.#pending.get(key) === object) this.#pending.delete(key);
    return { failed: false };
  }
}
