import type { LabelSelector } from "./generated/types.ts";
import { compareText, sameJson } from "./json.ts";
import { isDnsSubdomain, type Labels } from "./objects.ts";

export type Operator = "in" | "notin" | "exists" | "absent" | ">" | "<";

export interface Requirement {
  readonly key: string;
  readonly operator: Operator;
  readonly values: readonly string[];
}

/** Requirements that must all hold. The empty list selects everything. */
export type Selector = readonly Requirement[];

export class SelectorError extends Error {}

export function isLabelValue(text: string): boolean {
  return text.length <= 63 && /^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$/.test(text);
}

export function isLabelKey(text: string): boolean {
  const slash = text.indexOf("/");
  const name = text.slice(slash + 1);
  return name !== "" && isLabelValue(name) && (slash < 0 || isDnsSubdomain(text.slice(0, slash)));
}

/** The value as a 64-bit integer, which is what `>` and `<` compare. */
export function labelInteger(text: string | undefined): bigint | undefined {
  if (text === undefined || !/^[+-]?\d+$/.test(text)) return undefined;
  const value = BigInt(text);
  return BigInt.asIntN(64, value) === value ? value : undefined;
}

function isGreater(a: string | undefined, b: string | undefined): boolean {
  const [left, right] = [labelInteger(a), labelInteger(b)];
  return left !== undefined && right !== undefined && left > right;
}

const TESTS: Record<Operator, (value: string | undefined, values: readonly string[]) => boolean> = {
  in: (value, values) => value !== undefined && values.includes(value),
  notin: (value, values) => value === undefined || !values.includes(value),
  exists: (value) => value !== undefined,
  absent: (value) => value === undefined,
  ">": (value, [bound]) => isGreater(value, bound),
  "<": (value, [bound]) => isGreater(bound, value),
};

export function labelOf(labels: Labels | undefined, key: string): string | undefined {
  return labels && Object.hasOwn(labels, key) ? labels[key] : undefined;
}

export function matches(selector: Selector, labels: Labels | undefined): boolean {
  return selector.every(({ key, operator, values }) => TESTS[operator](labelOf(labels, key), values));
}

/**
 * If two selectors differ only in the values of one `in`, that requirement with the values that `after` adds, which may
 * be none. Undefined if they differ in any other way, or not at all.
 */
export function addedValues(before: Selector, after: Selector): Requirement | undefined {
  const changed = after.flatMap((term, i) => (sameJson(term, before[i]) ? [] : [[before[i], term] as const]));
  const [old, term] = changed[0] ?? [];
  if (before.length !== after.length || changed.length !== 1) return undefined;
  if (old?.operator !== "in" || term?.operator !== "in" || old.key !== term.key) return undefined;
  return { ...term, values: term.values.filter((value) => !old.values.includes(value)) };
}

export function fromLabels(labels: Labels = {}): Selector {
  return Object.entries(labels).map(([key, value]) => ({ key, operator: "in", values: [value] }));
}

const STRUCTURED = new Map<string, Operator>([
  ["In", "in"],
  ["NotIn", "notin"],
  ["Exists", "exists"],
  ["DoesNotExist", "absent"],
]);

/** @throws SelectorError if an expression has an unknown operator, or the wrong number of values. */
export function fromLabelSelector({ matchLabels, matchExpressions }: LabelSelector): Selector {
  const expressions = (matchExpressions ?? []).map(({ key, operator: name, values }, i): Requirement => {
    const operator = STRUCTURED.get(name);
    const at = `matchExpressions[${i}]`;
    if (!operator)
      throw new SelectorError(`${at}.operator is "${name}", not one of ${[...STRUCTURED.keys()].join(", ")}`);
    const takesValues = operator === "in" || operator === "notin";
    if (takesValues !== Boolean(values?.length)) {
      throw new SelectorError(`${at}.values must ${takesValues ? "not be" : "be"} empty for ${name}`);
    }
    return { key, operator, values: values ?? [] };
  });
  return [...fromLabels(matchLabels ?? {}), ...expressions];
}

function formatRequirement({ key, operator, values }: Requirement): string {
  if (operator === "exists") return key;
  if (operator === "absent") return `!${key}`;
  if (operator === ">" || operator === "<") return `${key}${operator}${values[0]}`;
  const unique = [...new Set(values)].sort(compareText);
  if (unique.length === 1) return `${key}${operator === "in" ? "=" : "!="}${unique[0]}`;
  return `${key} ${operator} (${unique.join(",")})`;
}

/** One spelling for all that differ only in order, spacing or repetition. */
export function formatSelector(selector: Selector): string {
  return [...new Set(selector.map(formatRequirement))].sort(compareText).join(",");
}
