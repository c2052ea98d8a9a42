// The patterns of a tenant's rules. Each one that comes out starts with `kube.<namespace>.`, and so takes nobody else's tags.
import { ConfigError, excerpt } from "../syntax/errors.ts";
import type { Section } from "../syntax/tree.ts";
import { type PodSelector, parsePodSelector } from "./pod-labels.ts";
import type { Context } from "./settings.ts";

export const MOST_PATTERNS = 256;
const LONGEST_PATTERNS = 4096;
const GLOB = /^[\p{L}\p{N}_.*:/@+=-]*$/u;

export type Pattern =
  | { readonly selector: PodSelector }
  /** `spelledOut` if it was written as `kube.<namespace>...`, and not through a macro. */
  | { readonly glob: string; readonly spelledOut?: boolean };

export function retagPrefix(namespace: string): string {
  return `kube.${namespace}._retag.`;
}

/** Splits at the separators that are outside all brackets. Undefined if the brackets do not pair up. */
function splitOutside(text: string, separator: RegExp): string[] | undefined {
  const parts: string[] = [];
  let [depth, start] = [0, 0];
  for (let i = 0; i < text.length && depth >= 0; i += 1) {
    const char = text.charAt(i);
    depth += Number("({".includes(char)) - Number(")}".includes(char));
    if (depth > 0 || !separator.test(char)) continue;
    parts.push(text.slice(start, i));
    start = i + 1;
  }
  return depth === 0 ? [...parts, text.slice(start)] : undefined;
}

/** Expands the innermost braces first, and stops as soon as there is more work than the limit allows. */
function expandBraces(patterns: readonly string[], fail: (problem: string, remedy: string) => never): string[] {
  const done: string[] = [];
  const todo = patterns.toReversed();
  for (let pattern = todo.pop(); pattern !== undefined; pattern = todo.pop()) {
    const found = /\{([^{}]*)\}/.exec(pattern);
    if (!found) done.push(pattern);
    else {
      const [before, after] = [pattern.slice(0, found.index), pattern.slice(found.index + found[0].length)];
      const choices = (found[1] ?? "").split(",").map((choice) => choice.trim());
      if (choices.length === 1) fail(`${excerpt(found[0])} offers no choice`, "Write {a,b}, or remove the braces.");
      todo.push(...choices.reverse().map((choice) => before + choice + after));
    }
    if (done.length + todo.length > MOST_PATTERNS) {
      fail(`the pattern stands for more than ${MOST_PATTERNS} patterns`, "Use wildcards.");
    }
  }
  return [...new Set(done)];
}

function confine(text: string, namespace: string, at: number): Pattern {
  const own = `kube.${namespace}.`;
  const [, macro, inside = ""] = /^\$(labels|tag)\(([^()]*)\)$/.exec(text) ?? [];
  if (macro === "labels") return { selector: parsePodSelector(inside, at) };
  let pattern: Extract<Pattern, { glob: string }> | undefined;
  if (macro === "tag" && inside.trim()) pattern = { glob: retagPrefix(namespace) + inside.trim() };
  else if (text === "**" || text === "$thisns") pattern = { glob: `${own}**` };
  else if (text.startsWith("$thisns.")) pattern = { glob: own + text.slice("$thisns.".length) };
  else if (text.startsWith(own)) pattern = { glob: text, spelledOut: true };
  if (pattern && GLOB.test(pattern.glob)) return pattern;
  const remedy = `Use **, $labels(...), $tag(...), or one glob that starts with $thisns. or ${own}`;
  throw new ConfigError(at, `the pattern ${excerpt(text)} is not confined to this namespace`, remedy);
}

export function patternsOf({ arg, at }: Section, { namespace, settings }: Context): Pattern[] {
  const fail = (problem: string, remedy: string): never => {
    throw new ConfigError(at, problem, remedy);
  };
  if (arg.text.length > LONGEST_PATTERNS)
    fail(`the pattern is over ${LONGEST_PATTERNS} characters long`, "Shorten it.");
  if (arg.text.includes("{") && !settings.allowTagExpansion) {
    fail("patterns with {...} are switched off", "List each pattern, or ask for --allow-tag-expansion.");
  }
  const written = splitOutside(arg.text, /\s/)?.filter(Boolean);
  if (!written) return fail(`the brackets of ${excerpt(arg.text)} do not pair up`, "Close each one.");
  if (written.length === 0) fail("the rule has no pattern", "Use ** for all of this namespace's logs.");
  return expandBraces(written, fail).map((text) => confine(text, namespace, at));
}

/** A pattern for the same tags with a literal prefix. */
export function prefixed(prefix: string, pattern: string): string {
  return pattern.startsWith("/") ? `/${prefix.replaceAll(".", "\\.")}${pattern.slice(1)}` : prefix + pattern;
}
