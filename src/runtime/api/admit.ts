// What the API server does to a value before storing it, so that files and live objects are read alike.
import { closest, distance } from "fastest-levenshtein";
import { isRecord, type JsonObject } from "../../kube/json.ts";
import type { Path } from "../../kube/yaml.ts";
import { fieldName, type Problem } from "../problems.ts";
import type { Structural } from "./structural.ts";

export interface Admitted {
  /** With nulls and unknown fields removed, and defaults filled in. */
  readonly value: unknown;
  readonly invalid: Problem[];
  readonly unknown: Problem[];
  readonly unsupported: Problem[];
}

type Findings = Omit<Admitted, "value">;

const TYPES: Record<string, readonly [noun: string, test: (value: unknown) => boolean]> = {
  object: ["a map", isRecord],
  array: ["a list", Array.isArray],
  string: ["text", (value) => typeof value === "string"],
  integer: ["a whole number", Number.isInteger],
  number: ["a number", (value) => typeof value === "number"],
  boolean: ["true or false", (value) => typeof value === "boolean"],
  either: ["a number or text", (value) => typeof value === "number" || typeof value === "string"],
};

function nounFor(value: unknown): string {
  return (
    ["object", "array", "string", "number", "boolean"]
      .map((type) => TYPES[type])
      .find((type) => type?.[1](value))?.[0] ?? "null"
  );
}

/** The name that `word` is most likely a misspelling of, if any is near. */
export function likelyMeant(word: string, names: readonly string[]): string | undefined {
  if (names.length === 0 || word.length > 100) return undefined;
  const lower = names.map((name) => name.toLowerCase());
  const nearest = closest(word.toLowerCase(), lower);
  return distance(word.toLowerCase(), nearest) <= Math.max(2, word.length / 3)
    ? names[lower.indexOf(nearest)]
    : undefined;
}

function admitObject(schema: Structural, value: JsonObject, path: Path, findings: Findings): JsonObject {
  const { properties = {}, additionalProperties } = schema;
  const open = schema["x-kubernetes-preserve-unknown-fields"] || additionalProperties === true;
  if (open && !schema.properties) return value;
  const entries: [string, unknown][] = [];
  for (const [key, item] of Object.entries(value)) {
    const member = Object.hasOwn(properties, key) ? properties[key] : additionalProperties;
    if (typeof member === "object") {
      if (item !== undefined && (item !== null || member.nullable))
        entries.push([key, walk(member, item, [...path, key], findings)]);
    } else if (open) entries.push([key, item]);
    else {
      const meant = likelyMeant(key, Object.keys(properties));
      const remedy = meant ? `Did you mean "${meant}"?` : "Remove it.";
      findings.unknown.push({ field: fieldName([...path, key]), problem: "is not a known field", remedy });
    }
  }
  const result = Object.fromEntries(entries);
  for (const key in properties) {
    const member = properties[key];
    if (member?.default !== undefined && result[key] === undefined)
      result[key] = admit(member, member.default, path).value;
  }
  for (const key of schema.required ?? []) {
    if (result[key] === undefined)
      findings.invalid.push({ field: fieldName([...path, key]), problem: "is missing", remedy: "Set it." });
  }
  return result;
}

function walk(schema: Structural, value: unknown, path: Path, findings: Findings): unknown {
  const type = TYPES[schema["x-kubernetes-int-or-string"] ? "either" : (schema.type ?? "")];
  if (type && !type[1](value) && !(value === null && schema.nullable)) {
    const remedy = schema.type === "string" && typeof value !== "object" ? "Put it in quotes." : `Make it ${type[0]}.`;
    findings.invalid.push({ field: fieldName(path), problem: `must be ${type[0]}, not ${nounFor(value)}`, remedy });
    return value;
  }
  if (schema.unsupported && value !== schema.default) {
    findings.unsupported.push({ field: fieldName(path), problem: "has no effect", remedy: schema.unsupported });
  }
  const { items } = schema;
  if (items && Array.isArray(value)) return value.map((item, i) => walk(items, item, [...path, i], findings));
  return isRecord(value) ? admitObject(schema, value, path, findings) : value;
}

export function admit(schema: Structural, value: unknown, path: Path): Admitted {
  const findings: Findings = { invalid: [], unknown: [], unsupported: [] };
  return { value: walk(schema, value, path, findings), ...findings };
}
