// What applying some files would do to the objects in them.
import type { Client } from "../../kube/client.ts";
import { hasCode } from "../../kube/errors.ts";
import { describe, type KubeObject, type Labels, type Metadata } from "../../kube/objects.ts";
import { LAST_APPLIED } from "../../kube/watch.ts";
import type { Custom, Resource } from "../../runtime/api/resource.ts";
import type { Change } from "./changes.ts";
import { fieldChanges } from "./fields.ts";

function lastApplied({ annotations }: Metadata): Partial<Metadata> {
  try {
    return JSON.parse(annotations?.[LAST_APPLIED] ?? "").metadata ?? {};
  } catch {
    return {};
  }
}

/** As with `kubectl apply`, a label or annotation that the edit lacks goes only if an earlier apply set it. */
export function edited(before: Custom | undefined, edit: Custom): Custom {
  const merged = (field: "labels" | "annotations"): Labels | undefined => {
    if (!before?.metadata[field]) return edit.metadata[field];
    const applied = lastApplied(before.metadata)[field] ?? {};
    const others = Object.entries(before.metadata[field]).filter(([key]) => !Object.hasOwn(applied, key));
    return { ...Object.fromEntries(others), ...edit.metadata[field] };
  };
  const metadata = {
    ...before?.metadata,
    ...edit.metadata,
    labels: merged("labels"),
    annotations: merged("annotations"),
    generation: (before?.metadata.generation ?? 0) + 1,
  };
  return { ...edit, metadata, status: before?.status };
}

async function outcomeOf(client: Client, resource: Resource, wanted: Custom): Promise<KubeObject> {
  const { labels = {}, annotations = {} } = wanted.metadata;
  const parts = { "/spec": wanted.spec, "/metadata/labels": labels, "/metadata/annotations": annotations };
  const patch = Object.entries(parts).map(([path, value]) => ({ op: "add", path, value: value ?? null }));
  return client.patch(resource, wanted.metadata, patch, { type: "json", dryRun: true });
}

/**
 * The change to an edited resource itself, which the API server may refuse by rules that only it runs.
 * Fields are named without their values, since a spec can hold credentials.
 */
export async function changeToResource(
  client: Client,
  resource: Resource,
  before: Custom | undefined,
  wanted: Custom,
): Promise<Change | undefined> {
  const object = describe(wanted);
  try {
    if (before) {
      const fields = fieldChanges(before, await outcomeOf(client, resource, wanted)).map(({ field }) => ({ field }));
      return fields.length > 0 ? { action: "update", object, fields } : undefined;
    }
    await client.create(
      resource,
      { ...wanted, metadata: { ...wanted.metadata, resourceVersion: "" } },
      { dryRun: true },
    );
  } catch (error) {
    if (hasCode(error, 400, 403, 422)) return { action: "refused", object, why: error.message };
    // Its namespace or its CRD may be about to come with it.
    if (!hasCode(error, 404)) throw error;
  }
  return { action: "create", object };
}
