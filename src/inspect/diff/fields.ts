// The differences between two versions of an object, field by field.

import { isRecord, type JsonObject, sameJson } from "../../kube/json.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { LAST_APPLIED } from "../../kube/watch.ts";
import type { Path } from "../../kube/yaml.ts";
import { withoutOurKeys } from "../../runtime/keys.ts";
import { fieldName } from "../../runtime/problems.ts";

export interface FieldChange {
  readonly field: string;
  readonly before?: unknown;
  readonly after?: unknown;
}

function between(before: unknown, after: unknown, path: Path): FieldChange[] {
  if (sameJson(before, after)) return [];
  if (isRecord(before) && isRecord(after)) {
    return [...new Set([...Object.keys(before), ...Object.keys(after)])].flatMap((key) =>
      between(before[key], after[key], [...path, key]),
    );
  }
  if (Array.isArray(before) && Array.isArray(after) && before.length === after.length) {
    return before.flatMap((item, i) => between(item, after[i], [...path, i]));
  }
  return [{ field: fieldName(path), before, after }];
}

/** Without what the server keeps for itself, and without our own bookkeeping. */
function substance(object: KubeObject): JsonObject {
  const { labels, annotations } = object.metadata;
  const { [LAST_APPLIED]: _, ...ownAnnotations } = withoutOurKeys(annotations);
  const data = object.kind === "Secret" ? { data: (object as { data?: object }).data ?? {} } : {};
  return {
    ...object,
    ...data,
    status: undefined,
    metadata: { labels: withoutOurKeys(labels), annotations: ownAnnotations },
  };
}

/** A Secret's values are masked. */
export function fieldChanges(before: KubeObject, after: KubeObject): FieldChange[] {
  const masked = (value: unknown): unknown => (value === undefined ? undefined : "***");
  return between(substance(before), substance(after), []).map((change) =>
    before.kind === "Secret" && change.field.startsWith("data")
      ? { ...change, before: masked(change.before), after: masked(change.after) }
      : change,
  );
}

/** Removes from a value each field that a managed-fields set names and that `kept` lacks. */
export function withoutAbandoned(value: unknown, owned: unknown, kept: unknown): unknown {
  if (!isRecord(owned)) return value;
  const survives = (fields: unknown, item: unknown, counterpart: unknown): unknown[] => {
    if (fields === undefined) return [item];
    if (counterpart !== undefined) return [withoutAbandoned(item, fields, counterpart)];
    // A map goes only if nothing of anyone else's is left in it.
    const rest =
      isRecord(item) && Object.keys(fields as object).some((key) => key.startsWith("f:"))
        ? withoutAbandoned(item, fields, {})
        : {};
    return Object.keys(rest as object).length > 0 ? [rest] : [];
  };
  if (Array.isArray(value)) {
    const identities = Object.keys(owned).filter((key) => key.startsWith("k:"));
    const has = (identity: string) => (item: JsonObject) =>
      Object.entries(JSON.parse(identity.slice(2))).every(([key, wanted]) => item[key] === wanted);
    return value.flatMap((item) => {
      const identity = identities.find((candidate) => has(candidate)(item));
      return identity
        ? survives(owned[identity], item, Array.isArray(kept) ? kept.find(has(identity)) : undefined)
        : [item];
    });
  }
  if (!isRecord(value)) return value;
  const counterparts = isRecord(kept) ? kept : {};
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, item]) =>
      survives(owned[`f:${key}`], item, counterparts[key]).map((left) => [key, left]),
    ),
  );
}
