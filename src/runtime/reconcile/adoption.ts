// Taking over an object that exists but is not in the cache: the old operator's, or another shard's until a moment ago.
import { type Client, FIELD_MANAGER } from "../../kube/client.ts";
import type { ManagedFieldsEntry } from "../../kube/generated/types.ts";
import { isRecord, type JsonObject } from "../../kube/json.ts";
import { controllerOf, groupKind, type Kind, type KubeObject, keyOf } from "../../kube/objects.ts";
import { fromLabels, matches } from "../../kube/selectors.ts";
import type { ChildSpec } from "../controller.ts";
import { OWNER, OWNER_KIND, withoutOurKeys } from "../keys.ts";
import { type Owner, ownerKeyOf } from "./ownership.ts";

/** These name a release, so they differ between an operator and the one that replaces it. */
const VOLATILE_LABELS = ["app.kubernetes.io/version"];

export function belongsTo({ controller, object: owner }: Owner, live: KubeObject): boolean {
  const { uid } = owner.metadata;
  const referenced = uid !== undefined && live.metadata.ownerReferences?.some((reference) => reference.uid === uid);
  return (
    (referenced && !controllerOf(live)) ||
    controllerOf(live)?.uid === (uid ?? "") ||
    ownerKeyOf(controller.resource, live) === keyOf(owner.metadata)
  );
}

/**
 * Why an existing object may not become this owner's child; undefined if it may.
 * @param isAlive Whether a controller of the owner's own kind still exists. Any other is assumed to.
 */
export function objectionTo(owner: Owner, child: ChildSpec, live: KubeObject, isAlive = true): string | undefined {
  if (belongsTo(owner, live)) return undefined;
  const { labels, annotations } = live.metadata;
  const controller = controllerOf(live);
  if (controller && isAlive) return `belongs to ${controller.kind} ${controller.name}`;
  if (labels?.[OWNER_KIND] && annotations?.[OWNER]) return `belongs to ${labels[OWNER_KIND]} ${annotations[OWNER]}`;
  if (child.ifUnowned === "adopt") return undefined;
  const required = fromLabels(withoutOurKeys(child.object.metadata.labels)).filter(
    ({ key }) => !VOLATILE_LABELS.includes(key),
  );
  return required.length > 0 && matches(required, labels) ? undefined : "was made by someone else";
}

export async function controllerIsAlive(client: Client, ownerKind: Kind, live: KubeObject): Promise<boolean> {
  const controller = controllerOf(live);
  if (!controller || groupKind(controller) !== groupKind(ownerKind)) return true;
  const holder = await client.get(ownerKind, { namespace: live.metadata.namespace, name: controller.name });
  return holder?.metadata.uid === controller.uid;
}

function union(a: JsonObject, b: JsonObject): JsonObject {
  const merged = { ...a };
  for (const [key, value] of Object.entries(b)) {
    const other = merged[key];
    merged[key] = isRecord(other) && isRecord(value) ? union(other, value) : value;
  }
  return merged;
}

/** The operator that made an object is the manager that wrote its owner reference, or else its managed-by label. */
function wroteProvenance({ fieldsV1, subresource }: ManagedFieldsEntry): boolean {
  const metadata = fieldsV1?.["f:metadata"];
  if (subresource || !isRecord(metadata)) return false;
  const labels = metadata["f:labels"];
  return "f:ownerReferences" in metadata || (isRecord(labels) && "f:app.kubernetes.io/managed-by" in labels);
}

function isOurs({ manager, operation }: ManagedFieldsEntry): boolean {
  return manager === FIELD_MANAGER && operation === "Apply";
}

function formerEntries({ metadata }: KubeObject): ManagedFieldsEntry[] {
  return metadata.managedFields?.filter((entry) => entry.manager !== FIELD_MANAGER && wroteProvenance(entry)) ?? [];
}

function fieldsOf(entries: readonly ManagedFieldsEntry[]): JsonObject {
  return entries.reduce<JsonObject>((fields, entry) => union(fields, entry.fieldsV1 ?? {}), {});
}

/** The fields that the old operator manages, as a managed-fields set. Undefined if it manages none. */
export function formerFields(live: KubeObject): JsonObject | undefined {
  const former = formerEntries(live);
  return former.length > 0 ? fieldsOf(former) : undefined;
}

/**
 * The JSON patch that makes the old operator's fields ours, without which an apply could never remove one, and that
 * drops a former controller's reference. Undefined if there is nothing to take over.
 */
export function takeoverPatch(live: KubeObject, wanted: KubeObject): JsonObject[] | undefined {
  const { managedFields = [], resourceVersion, ownerReferences = [] } = live.metadata;
  const former = formerEntries(live);
  const references = ownerReferences.filter(({ controller, uid }) => !controller || uid === controllerOf(wanted)?.uid);
  const patch: JsonObject[] = [];
  if (former.length > 0) {
    const taken = [...former, ...managedFields.filter(isOurs)];
    const fieldsV1 = fieldsOf(taken);
    const ours = {
      manager: FIELD_MANAGER,
      operation: "Apply",
      apiVersion: wanted.apiVersion,
      fieldsType: "FieldsV1",
      fieldsV1,
    };
    const value = [...managedFields.filter((entry) => !taken.includes(entry)), ours];
    patch.push({ op: "replace", path: "/metadata/managedFields", value });
  }
  if (references.length < ownerReferences.length)
    patch.push({ op: "replace", path: "/metadata/ownerReferences", value: references });
  return patch.length > 0
    ? [{ op: "replace", path: "/metadata/resourceVersion", value: resourceVersion }, ...patch]
    : undefined;
}
