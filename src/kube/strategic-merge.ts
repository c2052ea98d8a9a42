import type { CoreTypes } from "./generated/types.ts";
import { isRecord, type JsonObject } from "./json.ts";
import { canonicalQuantity } from "./quantity.ts";
import { type CoreSchema, memberSchema } from "./schema.ts";

/** The patch cannot be merged. `path` is relative to the patch. */
export class MergeError extends Error {
  readonly path: string;

  constructor(path: string, message: string) {
    super(message);
    this.path = path;
  }
}

/**
 * Lays `patch` over `base` as Kubernetes does: maps merge, `null` removes, lists with a merge key merge by it, other
 * lists are replaced, and a union such as a volume keeps only the keys that the patch gives. `$patch: delete` and
 * `$patch: replace` are honoured. Neither argument is changed.
 */
export function strategicMerge<T>(type: keyof CoreTypes, base: T, patch: unknown): T {
  return merge({ ref: type }, base, patch, "") as T;
}

function merge(schema: CoreSchema | undefined, base: unknown, patch: unknown, path: string): unknown {
  if (patch === undefined) return base;
  if (Array.isArray(patch)) {
    if (schema?.mergeKey) return mergeList(schema, schema.mergeKey, Array.isArray(base) ? base : [], patch, path);
    return patch.map((item, i) => merge(schema?.items, undefined, item, `${path}[${i}]`));
  }
  if (isRecord(patch)) return mergeMap(schema, isRecord(base) ? base : {}, patch, path);
  return schema?.ref === "Quantity" ? canonicalQuantity(String(patch)) : patch;
}

function mergeMap(schema: CoreSchema | undefined, base: JsonObject, patch: JsonObject, path: string): JsonObject {
  const merged = new Map(patch.$patch === "replace" ? [] : Object.entries(base));
  if (schema?.patchStrategy?.includes("retainKeys")) {
    for (const key of merged.keys()) if (patch[key] === undefined) merged.delete(key);
  }
  for (const [key, value] of Object.entries(patch)) {
    if (key === "$patch" || value === undefined) continue;
    if (value === null || (isRecord(value) && value.$patch === "delete")) merged.delete(key);
    else merged.set(key, merge(memberSchema(schema, key), merged.get(key), value, path ? `${path}.${key}` : key));
  }
  return Object.fromEntries(merged);
}

/**
 * The patch's items keep their order. An item of the base that the patch does not mention goes just before the first
 * patched item that it preceded, or else last.
 */
function mergeList(schema: CoreSchema, key: string, base: JsonObject[], patch: unknown[], path: string): unknown[] {
  const itemSchema = { ...schema.items, patchStrategy: schema.patchStrategy };
  const items = patch.map((item, i) => {
    if (isRecord(item) && item[key] !== undefined) return item;
    throw new MergeError(`${path}[${i}]`, `has no "${key}", by which this list is merged`);
  });
  const mentioned = new Set(items.map((item) => item[key]));
  let waiting = base.filter((item) => !mentioned.has(item[key]));
  const merged: unknown[] = [];
  for (const [i, item] of items.entries()) {
    if (item.$patch === "delete") continue;
    const position = base.findIndex((other) => other[key] === item[key]);
    merged.push(...waiting.filter((other) => base.indexOf(other) < position));
    waiting = waiting.filter((other) => base.indexOf(other) > position);
    merged.push(merge(itemSchema, base[position], item, `${path}[${i}]`));
  }
  return [...merged, ...waiting];
}
