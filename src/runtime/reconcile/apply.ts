// Makes one resource's children what its plan says.
import type { Client } from "../../kube/client.ts";
import { ApiError, hasCode } from "../../kube/errors.ts";
import { Secret } from "../../kube/kinds.ts";
import { describe, type Kind, type KubeObject, keyOf, parseKey } from "../../kube/objects.ts";
import { formatSelector, fromLabels, labelOf } from "../../kube/selectors.ts";
import type { ChildStore } from "../cache/child-store.ts";
import { whenLoaded } from "../cache/loading.ts";
import { Unreadable, unlessForbidden } from "../cache/watches.ts";
import type { ChildSpec, Plan } from "../controller.ts";
import { ISSUER, LIFETIME, OWNER, OWNER_KIND } from "../keys.ts";
import type { Logger } from "../log.ts";
import { NotHeld } from "../shards/share.ts";
import { belongsTo, controllerIsAlive, objectionTo, takeoverPatch } from "./adoption.ts";
import { isIntact } from "./drift.ts";
import type { FamilyView } from "./family.ts";
import { digestOf, isPrunable, marked, type Owner, ownedKind, sealed, specOf } from "./ownership.ts";
import type { Repairs } from "./repairs.ts";
import { fill } from "./secrets.ts";

/** Applying with this version creates the object, or fails if it exists. */
const MUST_NOT_EXIST = "1";
const IMMUTABLE = /immutable|updates to statefulset spec|may not change once set/;

/** An object that a plan needs is somebody else's. */
export class Occupied extends Error {}

export interface ApplyContext {
  readonly client: Client;
  readonly log: Logger;
  readonly owner: Owner;
  readonly view: FamilyView;
  repairs(): Repairs;
}

interface Step {
  readonly spec: ChildSpec;
  readonly kind: Kind;
  readonly key: string;
  readonly object: KubeObject;
}

/** One that is marked as a child, yet lies outside the cache, was made in another shard. */
function isMarked(object: KubeObject | undefined): boolean {
  return Boolean(object?.metadata.labels?.[OWNER_KIND]);
}

export class Applier {
  readonly #context: ApplyContext;
  /** When a certificate is next due, in milliseconds since the epoch. */
  renewAt = Number.POSITIVE_INFINITY;
  #planIsStale = false;

  constructor(context: ApplyContext) {
    this.#context = context;
  }

  /** Resolves to false if the plan rests on reads of children that are now out of date, and must be made again. */
  async apply({ children = [], keep = [], final = false }: Plan<unknown, unknown>): Promise<boolean> {
    const { owner } = this.#context;
    this.#planIsStale = false;
    const steps = children.map(specOf).map((spec): Step => {
      const object = marked(owner, spec);
      return { spec, object, kind: ownedKind(owner.controller, object), key: keyOf(object.metadata) };
    });
    for (const step of steps) {
      if (await this.#settle(step)) continue;
      await this.#discover(steps);
      return false;
    }
    await this.#prune([...steps.map(({ object }) => object), ...keep]);
    return final || !this.#planIsStale;
  }

  /** Deletes the children that the garbage collector would not, because they have no owner reference. */
  async deleteUnreferenced(): Promise<void> {
    const { owner, view } = this.#context;
    // A resource can be deleted before its new shard has relabelled its children.
    const clusterWide = owner.shardKeys.length > 0 ? owner.controller.owns?.filter((kind) => !kind.namespaced) : [];
    for (const kind of clusterWide ?? []) {
      if (await whenLoaded(() => view.serves(kind) && unlessForbidden(() => view.store(kind, ""))))
        await this.#gatherStrays(kind);
    }
    for (const [store, child] of await this.#childrenExcept([])) {
      const { annotations } = child.metadata;
      if (annotations?.[OWNER] && annotations[LIFETIME] !== "retained") await this.#delete(store, child);
    }
  }

  /** Resolves to false if the object proved to exist outside the cache. */
  async #settle(step: Step): Promise<boolean> {
    const { owner, view, repairs } = this.#context;
    const { spec, kind, key } = step;
    const store = await this.#loadedStore(kind, step.object.metadata.namespace ?? "");
    const held = store.get(key);
    const cached = held && belongsTo(owner, held) ? held : undefined;
    if (held && !cached) {
      const objection = objectionTo(owner, spec, held);
      if (objection || spec.ifUnowned === "respect") return this.#stepAside(step, objection);
      // An orphan, as a restore from backup leaves them. The plan must see it before it is adopted.
      if (!view.discovered(kind).has(key)) return false;
    }
    if (!cached && spec.ifUnowned === "respect") {
      const supplied = await whenLoaded(() => view.get(kind, parseKey(key)));
      if (supplied && !belongsTo(owner, supplied)) return true;
    }
    const found = cached ? undefined : view.discovered(kind).get(key);
    const live = cached ?? found;
    if (live?.metadata.deletionTimestamp) return true;
    const wanted = sealed(await this.#filled(step, live));
    if (live && digestOf(live) === digestOf(wanted)) {
      if (isIntact(wanted, live) || repairs().isAccepted(wanted, live)) return true;
      repairs().count(wanted, performance.now());
    }
    try {
      await this.#write(store, step, wanted, live, found !== undefined);
      return true;
    } catch (error) {
      if (!live && hasCode(error, 409)) return false;
      if (!(error instanceof ApiError)) throw error;
      throw new ApiError(error.code, `${describe(wanted)} was refused: ${error.message}`, error.reason);
    }
  }

  #loadedStore(kind: Kind, namespace: string | undefined): Promise<ChildStore> {
    return whenLoaded(() => this.#context.view.store(kind, namespace));
  }

  #stepAside({ spec, object }: Step, objection = "belongs to another resource"): true {
    if (spec.ifUnowned === "respect") return true;
    throw new Occupied(
      `${describe(object)} ${objection}, so it is left alone. Delete it, or give this resource another name.`,
    );
  }

  async #write(
    store: ChildStore,
    { spec, kind, key }: Step,
    wanted: KubeObject,
    live: KubeObject | undefined,
    adopting: boolean,
  ): Promise<void> {
    const { client, view, log, repairs } = this.#context;
    const create = (): Promise<KubeObject> =>
      client.apply(kind, { ...wanted, metadata: { ...wanted.metadata, resourceVersion: MUST_NOT_EXIST } });
    const update = async (current: KubeObject): Promise<KubeObject> => {
      const patch = adopting && takeoverPatch(current, wanted);
      if (patch) await client.patch(kind, current.metadata, patch, { type: "json" });
      try {
        // The uid keeps this from landing on somebody else's object of the same name.
        return await client.apply(kind, { ...wanted, metadata: { ...wanted.metadata, uid: current.metadata.uid } });
      } catch (error) {
        if (!spec.recreate || !hasCode(error, 422) || !IMMUTABLE.test(error.message)) throw error;
        // A conflict here means that the new object is valid. Only then may the old one go.
        await client.create(kind, wanted, { dryRun: true }).catch((refusal: unknown) => {
          if (!hasCode(refusal, 409)) throw refusal;
        });
        log.info({ child: describe(wanted) }, "recreating, since an immutable field changed");
        await client.delete(kind, current.metadata, { preconditions: { uid: current.metadata.uid } });
        return create();
      }
    };
    const answer = await store.write(key, () => (live ? update(live) : create()));
    log.debug({ child: describe(wanted) }, live ? "updated" : "created");
    // An answer that the store does not hold, such as one in an unwatched namespace, must still be visible to this pass.
    if (store.covers(answer.metadata.namespace)) view.discovered(kind).delete(key);
    else view.discovered(kind).set(key, answer);
    if (!isIntact(wanted, answer)) repairs().accept(wanted, answer);
    this.#planIsStale ||= view.hasRead(kind, key);
  }

  async #filled({ spec: { material }, object }: Step, live: KubeObject | undefined): Promise<KubeObject> {
    if (!material) return object;
    const { view, owner } = this.#context;
    const { name, namespace } = object.metadata;
    const secrets = await this.#loadedStore(Secret, namespace);
    const { data, renewAt = Number.POSITIVE_INFINITY } = await fill(material, {
      name,
      live: live as Secret | undefined,
      issuer: (issuer) => whenLoaded(() => view.get(Secret, { namespace, name: issuer })),
      hasIssued: () =>
        secrets
          .keysOf(keyOf(owner.object.metadata))
          .some((key) => secrets.get(key)?.metadata.annotations?.[ISSUER] === name),
    });
    this.renewAt = Math.min(this.renewAt, renewAt);
    return { ...object, data: { ...data, ...(object as Secret).data } } as Secret;
  }

  /** One child lies outside the cache, so its siblings probably do too. Loads all that the plan makes or has read. */
  async #discover(steps: readonly Step[]): Promise<void> {
    const { client, view, owner } = this.#context;
    const wanted = [...steps.map(({ kind, key }): [Kind, string] => [kind, key]), ...view.namedReads()];
    const fetched = new Set<string>();
    for (const [kind, key] of wanted) {
      const cached = (await this.#loadedStore(kind, "")).get(key);
      if (fetched.has(`${kind.kind} ${key}`) || (cached && belongsTo(owner, cached))) continue;
      fetched.add(`${kind.kind} ${key}`);
      const live = await client.get(kind, parseKey(key));
      const step = steps.find((candidate) => candidate.kind === kind && candidate.key === key);
      if (!live || !step) {
        view.discovered(kind).set(key, live && belongsTo(owner, live) ? live : undefined);
        continue;
      }
      if (step.spec.ifUnowned === "respect" && !belongsTo(owner, live)) continue;
      const isAlive = belongsTo(owner, live) || (await controllerIsAlive(client, owner.controller.resource, live));
      const objection = objectionTo(owner, step.spec, live, isAlive);
      if (objection) this.#stepAside(step, objection);
      view.discovered(kind).set(key, live);
    }
    if (steps.some(({ kind, key }) => isMarked(view.discovered(kind).get(key)))) await this.#confirmShard();
    for (const kind of view.listedKinds()) {
      if ([...view.discovered(kind).values()].some(isMarked)) await this.#gatherStrays(kind);
    }
  }

  /** The shard that a resource has left may see its children go first, and must not take them back. */
  async #confirmShard(): Promise<void> {
    const { client, owner } = this.#context;
    if (owner.shardKeys.length === 0) return;
    const live = await client.get(owner.controller.resource, owner.object.metadata);
    const differs = (key: string): boolean => labelOf(live?.metadata.labels, key) !== labelOf(owner.shardLabels, key);
    if (!live || owner.shardKeys.some(differs)) throw new NotHeld();
  }

  /** After a move between shards, relabels the children that this pass has not come across, so that they stay in sight. */
  async #gatherStrays(kind: Kind): Promise<void> {
    const { client, view, owner } = this.#context;
    const store = await this.#loadedStore(kind, "");
    const labelSelector = formatSelector(fromLabels({ [OWNER_KIND]: owner.object.kind }));
    const options = { namespace: owner.object.metadata.namespace, labelSelector, metadataOnly: true };
    const labels = { ...Object.fromEntries(owner.shardKeys.map((key) => [key, null])), ...owner.shardLabels };
    for (const stray of await client.list(kind, options)) {
      const key = keyOf(stray.metadata);
      if (!belongsTo(owner, stray) || store.get(key) || view.discovered(kind).has(key)) continue;
      await store.write(key, () =>
        client.patch(kind, stray.metadata, { metadata: { labels, uid: stray.metadata.uid } }),
      );
    }
  }

  async #childrenExcept(spared: readonly KubeObject[]): Promise<[ChildStore, KubeObject][]> {
    const { owner, view } = this.#context;
    const names = new Set(spared.map(describe));
    const { metadata } = owner.object;
    return whenLoaded(() =>
      (owner.controller.owns ?? []).flatMap((kind) => {
        try {
          if (!view.serves(kind)) return [];
          const store = view.store(kind, metadata.namespace);
          const keys = store.keysOf(keyOf(metadata)).filter((key) => !names.has(`${kind.kind} ${key}`));
          return keys.map((key): [ChildStore, KubeObject] => [store, store.get(key) as KubeObject]);
        } catch (error) {
          // A kind that we may not list is one of which we have made nothing.
          if (error instanceof Unreadable && error.forbidden) return [];
          throw error;
        }
      }),
    );
  }

  async #prune(wanted: readonly KubeObject[]): Promise<void> {
    for (const [store, child] of await this.#childrenExcept(wanted)) {
      if (isPrunable(child)) await this.#delete(store, child);
    }
  }

  async #delete(store: ChildStore, { metadata }: KubeObject): Promise<void> {
    const { client, view, log } = this.#context;
    const key = keyOf(metadata);
    await store.write(
      key,
      async () => void (await client.delete(store.kind, metadata, { preconditions: { uid: metadata.uid } })),
    );
    log.debug({ child: `${store.kind.kind} ${key}` }, "deleted");
    this.#planIsStale ||= view.hasRead(store.kind, key);
  }
}
