import { hash } from "node:crypto";
import { compareText } from "../../../../kube/json.ts";
import type { Labels } from "../../../../kube/objects.ts";
import { ADDRESS, Layer, type Target } from "../labels.ts";
import { Draft, TooCostly } from "./draft.ts";
import { type Captures, compilePattern, compileTemplate, type Pattern, type Template } from "./pattern.ts";
import { type Action, RULE_DEFAULTS, type Rule, regexOf } from "./rule.ts";

/** False drops the target. */
type Step = (draft: Draft) => boolean;

export type Verdict =
  | { readonly kept: true; readonly labels: Draft }
  /** `labels` are as that rule saw them. */
  | { readonly kept: false; readonly why: "rule" | "too costly"; readonly rule: number; readonly labels: Draft }
  | { readonly kept: false; readonly why: "no address" };

export type Relabeller = (target: Target) => Verdict;

/** The text that a rule's pattern is matched against. */
function inputOf(rule: Rule, draft: Draft): string {
  const { source_labels: names = [], separator = RULE_DEFAULTS.separator } = rule;
  let text = "";
  for (let i = 0; i < names.length; i += 1) {
    const value = draft.get(names[i] as string);
    draft.spend(value.length + separator.length + 1);
    text += i === 0 ? value : separator + value;
  }
  return text;
}

function charged(draft: Draft, pattern: Pattern, text: string): string {
  draft.spend(pattern.cost * (text.length + 1));
  return text;
}

function expand(draft: Draft, template: Template, captures: Captures): string {
  let text = "";
  for (const part of template) {
    const piece = typeof part === "string" ? part : (captures[part] ?? "");
    draft.spend(piece.length + 1);
    text += piece;
  }
  return text;
}

function filterTargets(keep: boolean): (rule: Rule, pattern: Pattern) => Step {
  return (rule, pattern) => (draft) => pattern.test(charged(draft, pattern, inputOf(rule, draft))) === keep;
}

function compareLabels(keep: boolean): (rule: Rule) => Step {
  return (rule) => (draft) => (inputOf(rule, draft) === draft.get(rule.target_label ?? "")) === keep;
}

function filterLabels(keep: boolean): (rule: Rule, pattern: Pattern) => Step {
  return (_, pattern) => (draft) => {
    const unwanted: string[] = [];
    draft.forEach((name) => {
      if (pattern.test(charged(draft, pattern, name)) !== keep) unwanted.push(name);
    });
    for (const name of unwanted) draft.set(name, "");
    return true;
  };
}

function derive(convert: (text: string, rule: Rule) => string): (rule: Rule) => Step {
  return (rule) => (draft) => {
    draft.set(rule.target_label ?? "", convert(inputOf(rule, draft), rule));
    return true;
  };
}

/** Go maps one character to one, whatever its neighbours: `ß` has no upper case. */
function changeCase(convert: (text: string) => string): (text: string) => string {
  const one = (character: string): string => ([...convert(character)].length === 1 ? convert(character) : character);
  return (text) => (/^[ -~]*$/.test(text) ? convert(text) : Array.from(text, one).join(""));
}

const STEPS: Record<Action, (rule: Rule, pattern: Pattern) => Step> = {
  keep: filterTargets(true),
  drop: filterTargets(false),
  keepequal: compareLabels(true),
  dropequal: compareLabels(false),
  labelkeep: filterLabels(true),
  labeldrop: filterLabels(false),
  lowercase: derive(changeCase((text) => text.toLowerCase())),
  uppercase: derive(changeCase((text) => text.toUpperCase())),
  hashmod: derive((text, { modulus = 1 }) => String(hash("md5", text, "buffer").readBigUInt64BE(8) % BigInt(modulus))),
  replace(rule, pattern) {
    const name = compileTemplate(rule.target_label ?? "", pattern);
    const value = compileTemplate(rule.replacement ?? RULE_DEFAULTS.replacement, pattern);
    return (draft) => {
      const captures = pattern.match(charged(draft, pattern, inputOf(rule, draft)));
      const label = captures && expand(draft, name, captures);
      if (captures && label) draft.set(label, expand(draft, value, captures));
      return true;
    };
  },
  labelmap(rule, pattern) {
    const template = compileTemplate(rule.replacement ?? RULE_DEFAULTS.replacement, pattern);
    return (draft) => {
      const copies: [from: string, to: string, value: string][] = [];
      draft.forEach((name, value) => {
        const captures = pattern.match(charged(draft, pattern, name));
        if (captures) copies.push([name, expand(draft, template, captures), value]);
      });
      // Where two labels map to one name, the later in name order wins.
      for (const [, to, value] of copies.sort((a, b) => compareText(a[0], b[0]))) draft.set(to, value);
      return true;
    };
  },
};

/** Runs valid rules as Prometheus does. `seeds` are the labels that a target gets beforehand unless it has them. */
export function compileRules(rules: readonly Rule[], seeds: Labels): Relabeller {
  const steps = rules.map((rule) => STEPS[rule.action](rule, compilePattern(regexOf(rule))));
  const seeded = new Layer(Object.entries(seeds));
  return (target) => {
    const labels = new Draft(target, seeded);
    let rule = 0;
    try {
      for (; rule < steps.length; rule += 1) {
        if (!(steps[rule] as Step)(labels)) return { kept: false, why: "rule", rule, labels };
      }
    } catch (error) {
      if (!(error instanceof TooCostly)) throw error;
      return { kept: false, why: "too costly", rule, labels };
    }
    const address = labels.get(ADDRESS);
    if (address === "") return { kept: false, why: "no address" };
    if (labels.get("instance") === "") labels.set("instance", address);
    return { kept: true, labels };
  };
}
