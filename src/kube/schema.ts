import { SCHEMA_TEXTS } from "./generated/schemas.ts";
import { getOrCreate } from "./json.ts";

/** What the API server's OpenAPI says about a built-in type or one of its fields. */
export interface CoreSchema {
  ref?: string;
  type?: "object" | "array" | "string" | "integer" | "number" | "boolean" | "int-or-string";
  format?: string;
  default?: unknown;
  required?: string[];
  items?: CoreSchema;
  /** The schema of a map's values. */
  values?: CoreSchema;
  properties?: Record<string, CoreSchema>;
  /** The fields that identify a list's items in server-side apply. */
  mapKeys?: string[];
  /** The field that identifies a list's items in a strategic merge. */
  mergeKey?: string;
  patchStrategy?: string;
}

const parsed = new Map<string, CoreSchema | undefined>();

export function coreSchema(name: string): CoreSchema | undefined {
  return getOrCreate(parsed, name, () =>
    Object.hasOwn(SCHEMA_TEXTS, name) ? JSON.parse(SCHEMA_TEXTS[name] ?? "") : undefined,
  );
}

export function resolve(schema: CoreSchema | undefined): CoreSchema | undefined {
  return schema?.ref ? coreSchema(schema.ref) : schema;
}

/** The schema of one member of an object or a map. */
export function memberSchema(schema: CoreSchema | undefined, key: string): CoreSchema | undefined {
  const resolved = resolve(schema);
  return resolved?.properties?.[key] ?? resolved?.values;
}
