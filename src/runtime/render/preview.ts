// Plans resources without writing anything, following those that they produce to the end.
import { getOrCreate, groupBy, sameJson } from "../../kube/json.ts";
import { describe, groupKind, isKind, type Kind, type KubeObject, keyOf, manifest } from "../../kube/objects.ts";
import { accessOf } from "../access.ts";
import { parseResource } from "../api/parse.ts";
import type { Custom } from "../api/resource.ts";
import { NotLoaded, whenLoaded } from "../cache/loading.ts";
import type { ChildSpec, Controller, Failure, Readiness } from "../controller.ts";
import { type Problem, Refusal } from "../problems.ts";
import { belongsTo } from "../reconcile/adoption.ts";
import { failureOf } from "../reconcile/failures.ts";
import { marked, type Owner, ownerKeyOf, specOf } from "../reconcile/ownership.ts";
import type { OwnerView } from "../view.ts";
import { type Backing, Snapshot } from "./snapshot.ts";

const MOST_ROUNDS = 10;

/** What one resource would lead to. */
export interface Prospect {
  readonly owner: Owner;
  /** Each `object` is as it would be sent, but for generated secrets and the digest. */
  readonly children: readonly ChildSpec[];
  readonly keep: readonly KubeObject[];
  readonly warnings: readonly Problem[];
  readonly status?: object;
  /** Set if the plan failed, or if it says that the resource is stalled. */
  readonly failure?: Failure;
}

export interface PreviewInput {
  readonly controllers: readonly Controller[];
  /** Those that a controller handles are planned. The rest are context. */
  readonly objects: readonly KubeObject[];
  readonly backing: Backing;
  readonly now: number;
  /** Leaves out a resource for which nothing would be written. */
  skips(controller: Controller, object: Custom): boolean;
}

/** The children that exist now, by kind and owner. */
export class ExistingChildren {
  readonly #existing: Snapshot;
  readonly #byOwner = new Map<string, Map<string | undefined, KubeObject[]>>();

  constructor(existing: Snapshot) {
    this.#existing = existing;
  }

  of({ controller, object }: Owner, kind: Kind): readonly KubeObject[] {
    const { namespace } = object.metadata;
    const grouped = getOrCreate(this.#byOwner, `${controller.resource.kind} ${groupKind(kind)} ${namespace}`, () =>
      groupBy(this.#existing.view(() => {}).list(kind, kind.namespaced ? { namespace } : {}), (child) =>
        ownerKeyOf(controller.resource, child),
      ),
    );
    return grouped.get(keyOf(object.metadata)) ?? [];
  }
}

function ownerView(snapshot: Snapshot, existing: Snapshot, children: ExistingChildren, owner: Owner): OwnerView {
  const access = accessOf(owner.controller);
  return {
    ...snapshot.view(access),
    child(kind, name, namespace = owner.object.metadata.namespace) {
      const live = existing.view(access).get(kind, { namespace, name });
      return live && belongsTo(owner, live) ? live : undefined;
    },
    children: <T extends KubeObject>(kind: Kind<T>) => children.of(owner, kind) as readonly T[],
  };
}

function stalled(readiness: Readiness | undefined): Failure | undefined {
  return readiness?.state === "stalled" ? { ...readiness, problems: [] } : undefined;
}

function prospectOf(owner: Owner, view: OwnerView): Prospect {
  try {
    const parsing = parseResource(owner.controller.resource, owner.object);
    if (!parsing.ok) throw new Refusal(parsing.problems);
    const plan = owner.controller.plan(parsing.value, view, undefined);
    return {
      owner,
      children: (plan.children ?? []).map(specOf).map((spec) => ({ ...spec, object: marked(owner, spec) })),
      keep: plan.keep ?? [],
      warnings: [...parsing.warnings, ...(plan.warnings ?? [])],
      status: plan.status,
      failure: stalled(plan.readiness),
    };
  } catch (error) {
    if (error instanceof NotLoaded) throw error;
    return { owner, children: [], keep: [], warnings: [], failure: failureOf(error) };
  }
}

/** The objects of the next round: what was given, then what was produced, each with the status that its plan gave it. */
function nextObjects(given: readonly KubeObject[], prospects: readonly Prospect[], existing: Snapshot): KubeObject[] {
  const objects = new Map(given.map((object) => [describe(object), object]));
  for (const { object, ifUnowned, material } of prospects.flatMap(({ children }) => children)) {
    const before = objects.get(describe(object));
    // A Secret that is yet to be generated says less than any that exists.
    if ((before && ifUnowned === "respect") || (material && (before || existing.backing.isLive))) continue;
    objects.set(describe(object), { ...before, ...object, metadata: { ...before?.metadata, ...object.metadata } });
  }
  for (const { owner, status } of prospects) {
    const object = objects.get(describe(owner.object)) as Custom | undefined;
    if (object && status)
      objects.set(describe(object), { ...object, status: { ...object.status, ...status } } as Custom);
  }
  return [...objects.values()];
}

export async function preview({ controllers, objects: given, backing, now, skips }: PreviewInput): Promise<Prospect[]> {
  const existing = new Snapshot(given, backing, now);
  const children = new ExistingChildren(existing);
  let objects = given;
  let prospects: Prospect[] = [];
  for (let round = 0; round < MOST_ROUNDS; round += 1) {
    const snapshot = new Snapshot(objects, backing, now);
    prospects = [];
    for (const controller of controllers) {
      const { resource, impliedName } = controller;
      const subjects = objects
        .filter((object): boolean => isKind(resource, object))
        .map((object) => snapshot.asCached(resource, object));
      if (impliedName && !subjects.some(({ metadata }) => metadata.name === impliedName)) {
        subjects.push(manifest(resource, { metadata: { name: impliedName }, spec: {} }));
      }
      for (const object of subjects.filter((subject) => !skips(controller, subject))) {
        const owner = { controller, object, shardKeys: [], shardLabels: {} };
        prospects.push(await whenLoaded(() => prospectOf(owner, ownerView(snapshot, existing, children, owner))));
      }
    }
    const next = nextObjects(given, prospects, existing);
    if (sameJson(next, objects)) break;
    objects = next;
  }
  return prospects;
}
