// `detect_exceptions` is an output that emits again. Tenants write it as a filter; what it emits is tagged `_proc.<tag>`.
import { ConfigError } from "../syntax/errors.ts";
import { type Section, section, textOf, typeOf } from "../syntax/tree.ts";
import { nameHash } from "./names.ts";
import { prefixed } from "./patterns.ts";
import { retagAll } from "./retag.ts";
import type { Context } from "./settings.ts";
import { warnOfOthers } from "./shape.ts";

export const PROCESSED = "_proc";
const LONGEST_VALUE = 256;
const CARRIED = ["languages", "multiline_flush_interval", "max_lines", "max_bytes", "message", "force_line_breaks"];

export function detectsExceptions(rule: Section): boolean {
  return rule.name === "filter" && typeOf(rule) === "detect_exceptions";
}

export function exceptionRules(filter: Section, patterns: readonly string[], context: Context): Section[] {
  warnOfOthers(filter, [...CARRIED, "language"], context);
  const carried = [...filter.parameters].filter(([key]) => CARRIED.includes(key));
  // They are repeated for each pattern.
  const long = [...filter.parameters.values()].find(({ value }) => value.text.length > LONGEST_VALUE);
  if (long) throw new ConfigError(long.at, `the value is over ${LONGEST_VALUE} characters long`, "Shorten it.");
  return patterns.flatMap((pattern) => {
    const detour = nameHash("detexc", pattern);
    const prefix = `${detour}.${PROCESSED}.`;
    const parameters = {
      "@type": "detect_exceptions",
      remove_tag_prefix: detour,
      stream: "container_info",
      languages: textOf(filter, "language"),
    };
    const detector = section("match", prefixed(prefix, pattern), parameters, [], filter.at);
    for (const [key, parameter] of carried) detector.parameters.set(key, parameter);
    return [retagAll(pattern, `${prefix}\${tag}`), detector];
  });
}
