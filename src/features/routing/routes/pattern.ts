import { RE2JS } from "re2js";
import { messageOf } from "../../../kube/errors.ts";
import { Refusal } from "../../../runtime/problems.ts";

/** The collectors are shared, and the cost of a match grows with the compiled pattern. */
const MOST_INSTRUCTIONS = 2000;

/** Classes that every version of Unicode has. A newer one might be known here and stop the collector. */
const CLASSIC_CLASS =
  /^([CLMNPSZ][a-z]?|Any|Latin|Greek|Cyrillic|Han|Hiragana|Katakana|Hangul|Arabic|Hebrew|Thai|Devanagari)$/;

function objectionTo(pattern: string): string | undefined {
  const exotic = [...pattern.matchAll(/\\[pP]\{\^?([^}]*)\}/g)].find(([, name = ""]) => !CLASSIC_CLASS.test(name));
  if (exotic) return `${exotic[0]} is not supported`;
  try {
    return RE2JS.compile(pattern).programSize() > MOST_INSTRUCTIONS ? "it repeats too much" : undefined;
  } catch (error) {
    return messageOf(error);
  }
}

/** @throws Refusal */
export function checkPattern(pattern: string | undefined, field: string): void {
  const objection = pattern === undefined ? undefined : objectionTo(pattern);
  if (objection)
    throw new Refusal({
      field,
      problem: `is not a usable pattern (${objection})`,
      remedy: "Use RE2, which has no look-around or back-references.",
    });
}
