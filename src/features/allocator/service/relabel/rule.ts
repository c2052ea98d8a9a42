// A relabelling rule as Prometheus writes it, and what makes one valid.
import { messageOf } from "../../../../kube/errors.ts";
import { compilePattern } from "./pattern.ts";

export const ACTIONS = [
  "replace",
  "keep",
  "drop",
  "keepequal",
  "dropequal",
  "hashmod",
  "labelmap",
  "labeldrop",
  "labelkeep",
  "lowercase",
  "uppercase",
] as const;

export type Action = (typeof ACTIONS)[number];

export interface Rule {
  readonly action: Action;
  readonly source_labels?: readonly string[];
  readonly separator?: string;
  readonly regex?: string;
  readonly modulus?: number;
  readonly target_label?: string;
  readonly replacement?: string;
}

export const RULE_DEFAULTS = { separator: ";", regex: "(.*)", replacement: "$1" } as const;

type Field = Exclude<keyof Rule, "action">;

const COMPARISON = { needs: ["target_label"], refuses: ["regex", "modulus", "separator", "replacement"] } as const;
const FILTER = { refuses: ["source_labels", "target_label", "modulus", "separator", "replacement"] } as const;
const CASE = { needs: ["target_label"], refuses: ["replacement"] } as const;

const FIELDS: Record<Action, { readonly needs?: readonly Field[]; readonly refuses?: readonly Field[] }> = {
  replace: { needs: ["target_label"] },
  keep: {},
  drop: {},
  keepequal: COMPARISON,
  dropequal: COMPARISON,
  hashmod: { needs: ["target_label", "modulus"] },
  labelmap: {},
  labeldrop: FILTER,
  labelkeep: FILTER,
  lowercase: CASE,
  uppercase: CASE,
};

function isSet(rule: Rule, field: Field): boolean {
  const value = rule[field];
  if (Object.hasOwn(RULE_DEFAULTS, field))
    return value !== undefined && value !== RULE_DEFAULTS[field as keyof typeof RULE_DEFAULTS];
  return Array.isArray(value) ? value.length > 0 : Boolean(value);
}

/** The pattern as collectors run it: they fill in `$(SHARD)`, and behind an allocator all are shard 0. */
export function regexOf(rule: Rule): string {
  return (rule.regex ?? RULE_DEFAULTS.regex).replaceAll("$(SHARD)", "0");
}

/** The first field for which Prometheus would refuse the rule, and why. */
export function ruleFault(rule: Rule): { field: Field; message: string } | undefined {
  const { needs = [], refuses = [] } = FIELDS[rule.action];
  const missing = needs.find((field) => !isSet(rule, field));
  if (missing) return { field: missing, message: `must be set for the action ${rule.action}` };
  const surplus = refuses.find((field) => isSet(rule, field));
  if (surplus) return { field: surplus, message: `must not be set for the action ${rule.action}` };
  if (rule.source_labels?.includes("")) return { field: "source_labels", message: "must not hold an empty name" };
  if (rule.action === "labelmap" && rule.replacement === "")
    return { field: "replacement", message: "must not be empty for the action labelmap" };
  try {
    compilePattern(regexOf(rule));
    return undefined;
  } catch (error) {
    return { field: "regex", message: `is not a usable RE2 pattern (${messageOf(error).slice(0, 200)})` };
  }
}

/** The rule as it is served. Collectors refuse a field that the action does not take, even at its default. */
export function completeRule(rule: Rule): Rule {
  const { refuses = [] } = FIELDS[rule.action];
  const fields = Object.entries({ ...RULE_DEFAULTS, ...rule }).filter(([field]) => !refuses.includes(field as Field));
  return { ...Object.fromEntries(fields), action: rule.action };
}
