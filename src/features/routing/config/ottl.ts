// Writing OTTL. Text from a resource enters only through `literal`.
import type { Signal } from "../api/names.ts";
import type { Selection } from "../api/pipeline-fields.ts";
import type { Component, Input } from "../destination.ts";

const codeOf = (character: string): string => (character.codePointAt(0) ?? 0).toString(16);

export function literal(text: string): string {
  const escaped = Buffer.from(text)
    .toString()
    .replace(/[^\w ./-]/gu, (character) => `\\U${codeOf(character).padStart(8, "0")}`);
  return `"${escaped}"`;
}

/** An RE2 pattern that matches exactly these texts. */
export function exactly(texts: readonly string[]): string {
  const quoted = texts.map((text) => text.replace(/[^\w-]/gu, (character) => `\\x{${codeOf(character)}}`));
  return `^(?:${quoted.join("|")})$`;
}

export function resourceAttribute(key: string): string {
  return `resource.attributes[${literal(key)}]`;
}

export function isMatch(target: string, pattern: string): string {
  return `IsMatch(${target}, ${literal(pattern)})`;
}

export const all = (conditions: readonly string[]): string => `(${conditions.join(" and ")})`;
export const any = (conditions: readonly string[]): string => `(${conditions.join(" or ")})`;

export function isOneOf(target: string, values: readonly string[]): string {
  const [only] = values;
  return only !== undefined && values.length === 1
    ? `(${target} == ${literal(only)})`
    : isMatch(target, exactly(values));
}

/** Holds where a selection leaves the value out. As in Kyma, data without the value is never left out. */
export function leftOutBy({ include, exclude }: Selection, target: string): string[] {
  if (include?.length) return [all([`${target} != nil`, `not ${isOneOf(target, include)}`])];
  return exclude?.length ? [isOneOf(target, exclude)] : [];
}

export const NAMESPACE = resourceAttribute("k8s.namespace.name");
export const CONTAINER = resourceAttribute("k8s.container.name");

/** Resource attributes under this prefix are ours. Senders' are removed on arrival, and ours before export. */
export const INTERNAL = "signalbox.";
export const INPUT_KEY = `${INTERNAL}input`;
export const LABEL_PREFIX = `${INTERNAL}label.`;

export function cameFrom(input: Input): string {
  return isOneOf(resourceAttribute(INPUT_KEY), [input]);
}

export function podLabel(key: string): string {
  return resourceAttribute(LABEL_PREFIX + key);
}

export const REMOVE_INTERNAL: Component = {
  id: "resource/_internal",
  config: { attributes: [{ action: "delete", pattern: "^signalbox[.]" }] },
};

const SINGULAR: Record<Signal, string> = { traces: "trace", metrics: "metric", logs: "log" };

/** `propagate` fails the request if a condition cannot be evaluated. The other two keep the data. */
type ErrorMode = "propagate" | "ignore" | "silent";

/** Drops data for which any condition holds. */
export function filter(name: string, signal: Signal, mode: ErrorMode, conditions: readonly string[]): Component {
  return {
    id: `filter/${name}_${signal}`,
    config: { error_mode: mode, [`${SINGULAR[signal]}_conditions`]: conditions },
  };
}

export interface StatementGroup {
  readonly conditions?: readonly string[];
  readonly statements?: readonly string[];
}

export function transform(name: string, signal: Signal, mode: ErrorMode, groups: readonly StatementGroup[]): Component {
  return {
    id: `transform/${name}_${signal}`,
    config: { error_mode: mode, [`${SINGULAR[signal]}_statements`]: groups },
  };
}
