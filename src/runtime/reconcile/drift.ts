import { isRecord, type JsonObject } from "../../kube/json.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { parseQuantity } from "../../kube/quantity.ts";
import { type CoreSchema, coreSchema, memberSchema } from "../../kube/schema.ts";

/** The API server leaves out many zero values, and never tells an empty map or list from none. */
function isEmpty(value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return isRecord(value) ? Object.values(value).every(isEmpty) : !value;
}

function listHolds(schema: CoreSchema | undefined, wanted: unknown[], live: unknown[]): boolean {
  const keys = schema?.mapKeys;
  if (!keys) return wanted.length === live.length && wanted.every((item, i) => holds(schema?.items, item, live[i]));
  return (wanted as JsonObject[]).every((item) =>
    (live as JsonObject[]).some(
      (other) =>
        keys.every((key) => item[key] === undefined || item[key] === other[key]) && holds(schema.items, item, other),
    ),
  );
}

function holds(schema: CoreSchema | undefined, wanted: unknown, live: unknown): boolean {
  if (wanted === live || wanted === undefined || wanted === null) return true;
  if (live === undefined || live === null) return isEmpty(wanted);
  if (Array.isArray(wanted)) return Array.isArray(live) && listHolds(schema, wanted, live);
  if (isRecord(wanted)) {
    if (!isRecord(live)) return false;
    for (const key in wanted) {
      if (wanted[key] !== live[key] && !holds(memberSchema(schema, key), wanted[key], live[key])) return false;
    }
    return true;
  }
  // An empty text asks for the server's default.
  if (wanted === "" && schema?.type === "string" && schema.default !== undefined) return true;
  const amount = schema?.ref === "Quantity" ? parseQuantity(wanted as string) : undefined;
  return amount !== undefined && amount === parseQuantity(live as string);
}

const CUSTOM_OBJECT: CoreSchema = { properties: { metadata: { ref: "ObjectMeta" } } };

/**
 * Whether every value that we set is in the live object. Whatever others added beside it does not count: keyed lists
 * match by key, quantities by value, and empty as absent.
 */
export function isIntact(wanted: KubeObject, live: KubeObject): boolean {
  return holds(coreSchema(wanted.kind) ?? CUSTOM_OBJECT, wanted, live);
}
