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

/** Quoted text, an escape, a class, a counted repetition or a character. What is left open runs to the end. */
const TOKEN =
  /\\Q(.*?)(?:\\E|$)|\\[pPx]\{[^}]{0,40}\}|\\.|\[\^?\]?(?:\[:\^?[a-z]{1,9}:\]|\\.|[^\]\\])*(?:\]|\\?$)|\{(\d+)(?:,(\d*))?\}|./gs;

/** What takes far longer to compile than its length says, in characters' worth. */
const UNICODE_CLASS_SIZE = 50;
const FOLDED_RANGE_SIZE = 2000;

function surcharge(source: string): number {
  const count = (pattern: RegExp): number => source.match(pattern)?.length ?? 0;
  // Ignoring case visits every code point of a range.
  const folded = /\(\?[msU]*i/.test(source) ? count(/-(?:\\x\{|[\u0800-\uffff])/g) : 0;
  return count(/\\p/gi) * UNICODE_CLASS_SIZE + folded * FOLDED_RANGE_SIZE;
}

/** About how long the pattern is once counted repetitions are written out, which is what compiling it does. */
export function expandedSize(source: string): number {
  if (source.length > LARGEST_PATTERN) return source.length;
  const enclosing: number[] = [];
  let [size, last] = [0, 0];
  for (const [token, quoted, least, most] of source.matchAll(TOKEN)) {
    if (token === "(") {
      enclosing.push(size);
      size = 0;
    } else if (token === ")") [size, last] = [size + (enclosing.pop() ?? 0), size];
    else if (quoted !== undefined) [size, last] = [size + quoted.length, quoted ? 1 : last];
    else if (least === undefined) [size, last] = [size + 1, 1];
    else size += last * Math.min(Number(most || least), 1000);
  }
  return Math.max(
    source.length,
    enclosing.reduce((sum, part) => sum + part, size + surcharge(source)),
  );
}

/** Scripts that are newer than Go's Unicode 15, or whose names have several words, which some releases of Go miss. */
const UNSAFE_SCRIPT = /^(Unknown|Garay|Sunuwar|Todhri|Sidetic)$|.[A-Z_]/;

/** Our engine knows more Unicode classes than Go, and a collector that meets one of those takes no job at all. */
function isGoClass(name: string): boolean {
  if (/^([A-Z][a-z]?|Any)$/.test(name)) return true;
  try {
    new RegExp(`\\p{Script=${name}}`, "u");
    return !UNSAFE_SCRIPT.test(name);
  } catch {
    return false;
  }
}

/** The pattern on the RE2 engine, with no short cut. @throws if it is not valid, or too large. */
export function generalPattern(source: string): Pattern {
  if (expandedSize(source) > LARGEST_PATTERN) {
    throw new Error(`it is longer than ${LARGEST_PATTERN} characters with its repetitions written out`);
  }
  for (const [, name] of source.matchAll(/\\(?:[pP]\{\^?(\w+)\}|.)/gs)) {
    if (name && !isGoClass(name)) throw new Error(`collectors do not know the Unicode class ${name}`);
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

/** Weak, since a short pattern can compile to megabytes, which must go with the last job that uses it. */
const slotOf = memoize(5000, (): { held?: WeakRef<Pattern> } => ({}));

/** Jobs share their patterns. @throws if the pattern is not valid, or too large. */
export function compilePattern(source: string): Pattern {
  const slot = slotOf(source);
  const known = slot.held?.deref();
  if (known) return known;
  const pattern = (source.length <= LONGEST_SIMPLE && (affixed(source) ?? choice(source))) || generalPattern(source);
  slot.held = new WeakRef(pattern);
  return pattern;
}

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
