// What Signalbox would change in a live cluster. Nothing here writes.
import type { Client } from "../../kube/client.ts";
import { hasCode, tolerate } from "../../kube/errors.ts";
import { sameJson } from "../../kube/json.ts";
import { describe, isKind, type KubeObject } from "../../kube/objects.ts";
import type { Custom, Resource } from "../../runtime/api/resource.ts";
import { whenLoaded } from "../../runtime/cache/loading.ts";
import type { Controller } from "../../runtime/controller.ts";
import type { Feature } from "../../runtime/feature.ts";
import { OWNER_KIND } from "../../runtime/keys.ts";
import { isPrunable } from "../../runtime/reconcile/ownership.ts";
import { isIgnored, isPaused } from "../../runtime/reconcile/pass.ts";
import type { Diagnostic, Manifests } from "../../runtime/render/manifests.ts";
import { ExistingChildren, type Prospect, preview } from "../../runtime/render/preview.ts";
import { diagnosticsOf } from "../../runtime/render/render.ts";
import { clusterBacking, Snapshot } from "../../runtime/render/snapshot.ts";
import { servedAmong } from "../inventory.ts";
import { type Change, changeTo, deletionOf } from "./changes.ts";
import { changeToResource, edited } from "./edits.ts";
import { hazardsOf } from "./hazards.ts";

export interface Diff {
  readonly changes: readonly Change[];
  /** Resources that would be refused, and fields in use that are not supported. */
  readonly diagnostics: readonly Diagnostic[];
  readonly hazards: readonly string[];
}

export interface DiffOptions {
  readonly client: Client;
  readonly features: readonly Feature[];
  /** Every namespace if absent. */
  readonly namespace?: string;
  /** Preview these, as if they had been applied, and leave out whatever they do not affect. */
  readonly edits?: Manifests;
  readonly now: number;
}

async function changesOf(
  client: Client,
  existing: ExistingChildren,
  { owner, children, keep, failure }: Prospect,
): Promise<Change[]> {
  if (failure && children.length === 0) return [];
  const changes = (await Promise.all(children.map((child) => changeTo(client, owner, child)))).flatMap(
    (change) => change ?? [],
  );
  const wanted = new Set([...children.map(({ object }) => object), ...keep].map(describe));
  for (const kind of owner.controller.owns ?? []) {
    for (const live of (await whenLoaded(() => existing.of(owner, kind)).catch(tolerate(403))) ?? []) {
      if (live.metadata.labels?.[OWNER_KIND] && isPrunable(live) && !wanted.has(describe(live)))
        changes.push(await deletionOf(client, owner, live));
    }
  }
  return changes;
}

async function liveResources(client: Client, resources: readonly Resource[], namespace?: string): Promise<Custom[]> {
  const lists: Custom[][] = [];
  try {
    for (const resource of await servedAmong(client, resources)) lists.push(await client.list(resource, { namespace }));
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    throw new Error(`${error.message}. Narrow the comparison with -n and --controllers.`, { cause: error });
  }
  return lists.flat();
}

export async function diff({ client, features, namespace, edits, now }: DiffOptions): Promise<Diff> {
  const resources = features.flatMap((feature) => feature.resources);
  const resourceOf = (object: KubeObject): Resource | undefined =>
    resources.find((resource): boolean => isKind(resource, object));
  const strays = edits?.objects.some(
    (object) => resourceOf(object)?.namespaced && object.metadata.namespace !== namespace,
  );
  const current = await liveResources(client, resources, strays ? undefined : namespace);
  const backing = clusterBacking(client);
  const skips = (controller: Controller, object: Custom): boolean =>
    isPaused(object) || isIgnored(controller, object) || Boolean(object.metadata.deletionTimestamp);
  const controllers = features.flatMap((feature) => feature.controllers);
  const plan = (objects: readonly KubeObject[]): Promise<Prospect[]> =>
    preview({ controllers, objects, backing, now, skips });

  const changes: Change[] = [];
  let prospects = await plan(current);
  if (edits) {
    const gist = ({ children, failure }: Prospect): unknown => [children.map(({ object }) => object), failure];
    const unedited = new Map(prospects.map((prospect) => [describe(prospect.owner.object), gist(prospect)]));
    const objects = new Map(current.map((object) => [describe(object), object]));
    for (const edit of edits.objects as Custom[]) {
      const [id, resource] = [describe(edit), resourceOf(edit)];
      const wanted = edited(objects.get(id), edit);
      const change = resource && (await changeToResource(client, resource, objects.get(id), wanted));
      if (change) changes.push(change);
      objects.set(id, wanted);
      unedited.delete(id);
    }
    prospects = (await plan([...objects.values()])).filter(
      (prospect) => !sameJson(gist(prospect), unedited.get(describe(prospect.owner.object))),
    );
  }

  const existing = new ExistingChildren(new Snapshot([], backing, now));
  for (const prospect of prospects) changes.push(...(await changesOf(client, existing, prospect)));
  const unchecked = ["CRDs and webhooks were not checked, since this user may not read them."];
  return {
    changes,
    diagnostics: [
      ...(edits?.diagnostics ?? []),
      ...prospects.flatMap((prospect) => diagnosticsOf(prospect, edits?.placeOf ?? (() => undefined))),
    ],
    hazards: edits ? [] : ((await hazardsOf(client, resources).catch(tolerate(403))) ?? unchecked),
  };
}
