import { getOrCreate, sameJson } from "../../kube/json.ts";
import { groupKind, type Kind } from "../../kube/objects.ts";
import { fromLabels, type Selector } from "../../kube/selectors.ts";
import { accessOf } from "../access.ts";
import type { Custom } from "../api/resource.ts";
import type { Cache } from "../cache/cache.ts";
import { ChildStore } from "../cache/child-store.ts";
import type { Origin } from "../cache/mirror.ts";
import { ObjectStore } from "../cache/object-store.ts";
import type { Controller } from "../controller.ts";
import { OWNER_KIND } from "../keys.ts";
import type { Arrival, Intake, IntakeMember } from "../shards/intake.ts";
import type { Share } from "../shards/share.ts";
import { ownerKeyOf } from "./ownership.ts";
import { moreUrgent, type Priority } from "./queue.ts";

/** How urgently a change to a resource needs a pass; undefined if it needs none. */
export function urgencyOf(before: Custom | undefined, after: Custom | undefined, origin: Origin): Priority | undefined {
  if (!after) return "change";
  const { generation, deletionTimestamp } = after.metadata;
  if (!before && origin === "list") {
    const observed = after.status?.observedGeneration ?? after.status?.conditions?.[0]?.observedGeneration;
    if (deletionTimestamp || (observed !== undefined && observed !== generation)) return "edit";
    return observed === undefined ? "change" : "routine";
  }
  const essence = ({ metadata }: Custom): unknown[] => [
    metadata.uid,
    metadata.generation,
    metadata.labels,
    metadata.annotations,
    metadata.ownerReferences,
    metadata.deletionTimestamp,
  ];
  if (!before || !sameJson(essence(before), essence(after))) return "edit";
  return origin === "own" ? undefined : "change";
}

export interface HoldingsContext {
  readonly cache: Cache;
  readonly share: Share;
  readonly intake: Intake;
}

/** The resources that one controller holds, and their children, kept in step with this replica's share. */
export class Holdings implements IntakeMember {
  readonly resources: ObjectStore<Custom>;
  /** Whether the kind is divided by labels. If not, every replica caches all of it. */
  readonly split: boolean;
  readonly #controller: Controller;
  readonly #cache: Cache;
  readonly #share: Share;
  readonly #intake: Intake;
  readonly #queue: (key: string, priority: Priority) => void;
  readonly #deferred = new Map<string, Priority>();
  readonly #children = new Map<string, ChildStore>();

  constructor(
    controller: Controller,
    { cache, share, intake }: HoldingsContext,
    queue: (key: string, priority: Priority) => void,
  ) {
    this.#controller = controller;
    this.#cache = cache;
    this.#share = share;
    this.#intake = intake;
    this.#queue = queue;
    this.split = isSplit(controller, share);
    const kindCache = cache.of(controller.resource);
    this.resources = this.split
      ? new ObjectStore(cache.context, controller.resource, (key) => kindCache.changed(key))
      : kindCache.whole();
    if (this.split) {
      kindCache.addPartial(this.resources);
      intake.join(this);
    }
    this.resources.listen((key, before, after, origin) => {
      const priority = urgencyOf(before, after, origin);
      if (priority) this.#enqueue(key, priority);
    });
    cache.namespaces.onChange(() => this.rescope());
    this.rescope();
  }

  rescope(): void {
    const namespaces = this.#cache.namespaces.current();
    const { selector } = this.#share;
    if (this.split) this.resources.rescope(selector && { namespaces, selector });
    for (const store of this.#children.values()) this.#scopeChildren(store);
  }

  get deferredCount(): number {
    return this.#deferred.size;
  }

  /** Whether the resource's children are not in scope yet. If so, it is queued once they are. */
  defers(key: string, priority: Priority): boolean {
    const resource = this.split && this.resources.get(key);
    if (!resource || this.#intake.admits(resource.metadata.labels)) return false;
    this.#deferred.set(key, moreUrgent(priority, this.#deferred.get(key)));
    return true;
  }

  *waiting(): Iterable<Arrival> {
    for (const [key, priority] of this.#deferred) yield { labels: this.resources.get(key)?.metadata.labels, priority };
  }

  async load(): Promise<void> {
    this.rescope();
    await this.resources.listed();
    if (this.#deferred.size > 0) for (const kind of await this.#servedChildKinds()) this.childrenOf(kind);
    await Promise.all([...this.#children.values()].map((store) => store.listed()));
  }

  release(): void {
    this.rescope();
    for (const [key, priority] of this.#deferred) {
      if (this.defers(key, priority)) continue;
      this.#deferred.delete(key);
      this.#queue(key, priority);
    }
  }

  /** The store starts on first use, so a controller with no resources watches no children. */
  readonly childrenOf = (kind: Kind): ChildStore =>
    getOrCreate(this.#children, groupKind(kind), () => {
      const { resource, owns } = this.#controller;
      const owned = owns?.find((candidate) => groupKind(candidate) === groupKind(kind));
      if (!owned)
        throw new Error(`The ${resource.kind} controller asks for a child of kind ${kind.kind}, which it does not own`);
      const kindCache = this.#cache.of(owned);
      const store = new ChildStore(this.#cache.context, owned, {
        ownerOf: (child) => ownerKeyOf(resource, child),
        changed: (key, owners, origin) => {
          kindCache.changed(key);
          // A pass that needs a child which is listed for the first time waits for that list, so it needs no waking.
          if (origin === "own" || (origin === "list" && store.isLoading() && owners[0] === undefined)) return;
          for (const owner of owners) if (owner !== undefined) this.#enqueue(owner, "change");
        },
      });
      kindCache.addPartial(store);
      this.#scopeChildren(store);
      return store;
    });

  #enqueue(key: string, priority: Priority): void {
    if (!this.defers(key, priority)) this.#queue(key, priority);
  }

  /** None if that cannot be found out, which each pass will then report. */
  #servedChildKinds(): Promise<Kind[]> {
    const { owns = [] } = this.#controller;
    return this.#cache
      .readOnce(accessOf(this.#controller), (view) => owns.filter((kind) => view.serves(kind)))
      .catch(() => []);
  }

  #scopeChildren(store: ChildStore): void {
    const { resource } = this.#controller;
    const share = this.split ? this.#intake.scope : this.#share.selector;
    const selector: Selector = [...fromLabels({ [OWNER_KIND]: resource.kind }), ...((this.split && share) || [])];
    const watched = this.#cache.namespaces.current();
    // A cluster-scoped resource may put its children in any namespace.
    store.rescope(share && { namespaces: resource.namespaced ? watched : undefined, selector });
  }
}

export function isSplit({ sharding }: Controller, share: Share): boolean {
  return share.keys.length > 0 && !(sharding && "whole" in sharding);
}
