import { ConfigError } from "../syntax/errors.ts";
import { isRule, plain, routers, rules, type Section } from "../syntax/tree.ts";
import { detectsExceptions, exceptionRules, PROCESSED } from "./exceptions.ts";
import { type Pattern, patternsOf, prefixed } from "./patterns.ts";
import { keysOf, labelPreamble, MOST_LABEL_KEYS, type PodSelector, selectorPatterns } from "./pod-labels.ts";
import type { Context } from "./settings.ts";
import { producerOf } from "./share.ts";

const MOST_PATTERNS_IN_ALL = 10_000;
const MOST_CHARACTERS = 1 << 21;

function readPatterns(root: Section, context: Context): Map<Section, Pattern[]> {
  const byRule = new Map<Section, Pattern[]>();
  let [count, characters] = [0, 0];
  for (const rule of rules(root)) {
    const patterns = patternsOf(rule, context);
    count += patterns.length;
    if (count > MOST_PATTERNS_IN_ALL) {
      throw new ConfigError(rule.at, `the config has more than ${MOST_PATTERNS_IN_ALL} patterns`, "Use wildcards.");
    }
    characters += patterns.length * rule.arg.text.length;
    if (characters > MOST_CHARACTERS) throw new ConfigError(rule.at, "the patterns grow too long", "Use wildcards.");
    byRule.set(rule, patterns);
  }
  return byRule;
}

/**
 * Turns each rule's macros into Fluentd's patterns, and adds the rules that those rely on.
 * @returns the label keys whose values the namespace's tags now carry; undefined if it does not use `$labels`.
 */
export function confineRules(root: Section, mountedFiles: boolean, context: Context): string[] | undefined {
  const { namespace } = context;
  const patterns = readPatterns(root, context);
  const selectorsOf = (some: readonly Section[]): PodSelector[] =>
    some.flatMap((rule) => patterns.get(rule) ?? []).flatMap((one) => ("selector" in one ? [one.selector] : []));
  const selectors = selectorsOf([...patterns.keys()]);
  const keys = keysOf(selectors);
  if (keys.length > MOST_LABEL_KEYS) {
    throw new ConfigError(undefined, `$labels uses more than ${MOST_LABEL_KEYS} different keys`, "Use fewer.");
  }
  const detecting = [...patterns.keys()].some(detectsExceptions);
  const expand = (pattern: Pattern): string[] =>
    "glob" in pattern ? [pattern.glob] : selectorPatterns(namespace, pattern.selector, keys, mountedFiles);
  const processed = (pattern: Pattern): string[] =>
    detecting && !("glob" in pattern && pattern.spelledOut)
      ? expand(pattern).map((text) => prefixed(`${PROCESSED}.`, text))
      : [];

  for (const router of routers(root)) {
    // Events enter the namespace at its root and through the labels that other namespaces share with.
    const entering = router === root ? selectors : producerOf(router) ? selectorsOf(router.children) : [];
    router.children = router.children.flatMap((rule) => {
      if (!isRule(rule)) return [rule];
      const own = patterns.get(rule) ?? [];
      if (detectsExceptions(rule)) return exceptionRules(rule, own.flatMap(expand), context);
      rule.arg = plain([...own.flatMap(expand), ...own.flatMap(processed)].join(" "));
      return [rule];
    });
    if (entering.length > 0) router.children.unshift(...labelPreamble(namespace, keys));
  }
  return selectors.length > 0 ? keys : undefined;
}
