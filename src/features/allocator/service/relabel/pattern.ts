// Users' patterns, with RE2's meaning and linear time. None is ever handed to the engine's own RegExp.
import { RE2JS } from "re2js";
import { memoize } from "../memo.ts";

export const LARGEST_PATTERN = 100_000;
const MOST_LITERALS = 256;

/** The whole text, then each group. A group that took no part is empty. */
export type Captures = readonly string[];

/** A pattern that must match the whole text, in which a dot matches a line break too. */
export interface Pattern {
  /** Every text that it matches, where those are few. */
  readonly literals?: ReadonlySet<string>;
  /** The most steps that one character of text can take. */
  readonly cost: number;
  test(text: string): boolean;
  match(text: string): Captures | undefined;
  groupNumber(name: string): number | undefined;
}

const LITERAL = String.raw`(?:[\w;:/=@, -]|\\[./-])`;
const AFFIXED = new RegExp(String.raw`^(${LITERAL}*)(?:\(\.([*+])\)|\.([*+]))(${LITERAL}*)$`);
const CHOICE = new RegExp(String.raw`^(?:\(((?:${LITERAL}|\|)*)\)(${LITERAL}*)|((?:${LITERAL}|\|)*))$`);
const LONGEST_SIMPLE = 4096;

const unescaped = (literal: string): string => literal.replaceAll("\\", "");

/** `prefix(.*)suffix` and its kin, which most rules are. */
function affixed(source: string): Pattern | undefined {
  const [matched, before = "", captured, bare, after = ""] = AFFIXED.exec(source) ?? [];
  if (matched === undefined) return undefined;
  const [prefix, suffix] = [unescaped(before), unescaped(after)];
  const shortest = prefix.length + suffix.length + ((captured ?? bare) === "+" ? 1 : 0);
  const test = (text: string): boolean => text.length >= shortest && text.startsWith(prefix) && text.endsWith(suffix);
  return {
    cost: 1,
    test,
    match(text) {
      if (!test(text)) return undefined;
      return captured ? [text, text.slice(prefix.length, text.length - suffix.length)] : [text];
    },
    groupNumber: () => undefined,
  };
}

/** `a|b` and `(a|b)suffix`, which selectors become. */
function choice(source: string): Pattern | undefined {
  const [matched, grouped, after = "", bare = ""] = CHOICE.exec(source) ?? [];
  const options = (grouped ?? bare).split("|");
  if (matched === undefined || options.length > MOST_LITERALS) return undefined;
  const suffix = unescaped(after);
  const literals = new Set(options.map((option) => unescaped(option) + suffix));
  return {
    literals,
    cost: 1,
    test: (text) => literals.has(text),
    match(text) {
      if (!literals.has(text)) return undefined;
      return grouped === undefined ? [text] : [text, text.slice(0, text.length - suffix.length)];
    },
    groupNumber: () => undefined,
  };
}

/** About how long the pattern is once counted repetitions are written out, which is what compiling it does. */
export function expandedSize(source: string): number {
  const enclosing: number[] = [];
  let [size, last] = [0, 0];
  for (const [token, least, most] of source.matchAll(/\\.|\[(?:\\.|[^\]\\]){1,200}\]|\{(\d+)(?:,(\d*))?\}|./gs)) {
    if (token === "(") {
      enclosing.push(size);
      size = 0;
    } else if (token === ")") [size, last] = [size + (enclosing.pop() ?? 0), size];
    else if (least === undefined) [size, last] = [size + 1, 1];
    else size += last * Math.min(Number(most || least), 1000);
  }
  return enclosing.reduce((sum, part) => sum + part, size);
}

/** The pattern on the RE2 engine, with no short cut. @throws if it is not valid, or too large. */
export function generalPattern(source: string): Pattern {
  if (source.length > LARGEST_PATTERN || expandedSize(source) > LARGEST_PATTERN) {
    throw new Error(`it is longer than ${LARGEST_PATTERN} characters with its repetitions written out`);
  }
  const engine = RE2JS.compile(`^(?s:${source})$`);
  const names = new Map(Object.entries(engine.namedGroups()));
  // Label values repeat from target to target, and names even more so.
  const remembered = memoize(256, (text): Captures | null => engine.exec(text)?.map((group) => group ?? "") ?? null);
  return {
    cost: engine.programSize(),
    test: (text) => remembered(text) !== null,
    match: (text) => remembered(text) ?? undefined,
    groupNumber: (name) => names.get(name),
  };
}

/** Jobs share their patterns. @throws if the pattern is not valid, or too large. */
export const compilePattern: (source: string) => Pattern = memoize(
  5000,
  (source) => (source.length <= LONGEST_SIMPLE && (affixed(source) ?? choice(source))) || generalPattern(source),
);

/** Text, or the number of the group that goes in its place. */
export type Template = readonly (string | number)[];

/** Reads `$1`, `${name}` and `$$` as Go does: a name runs as far as it can, and an unknown one stands for nothing. */
export function compileTemplate(text: string, pattern: Pattern): Template {
  const parts = text.split(/(\$\$|\$[\p{L}\p{Nd}_]+|\$\{[\p{L}\p{Nd}_]+\})/u).map((part, i) => {
    if (i % 2 === 0) return part;
    if (part === "$$") return "$";
    const name = part.replace(/[${}]/g, "");
    return /^(0|[1-9]\d{0,8})$/.test(name) ? Number(name) : (pattern.groupNumber(name) ?? "");
  });
  return parts.filter((part) => part !== "");
}
