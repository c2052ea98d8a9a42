// `detect_exceptions` is an output that emits again. Tenants write it as a filter; what it emits is tagged `_proc.<tag>`.
import { type Section, section, textOf, typeOf } from "../syntax/tree.ts";
import { nameHash } from "./names.ts";
import { prefixed } from "./patterns.ts";
import { retagAll } from "./retag.ts";
import type { Context } from "./settings.ts";
import { warnOfOthers } from "./shape.ts";

export const PROCESSED = "_proc";
const CARRIED = ["languages", "multiline_flush_interval", "max_lines", "max_bytes", "message", "force_line_breaks"];

export function detectsExceptions(rule: Section): boolean {
  return rule.name === "filter" && typeOf(rule) === "detect_exceptions";
}

export function exceptionRules(filter: Section, patterns: readonly string[], context: Context): Section[] {
  warnOfOthers(filter, [...CARRIED, "language"], context);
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
    for (const [key, parameter] of filter.parameters)
      if (CARRIED.includes(key)) detector.parameters.set(key, parameter);
    return [retagAll(pattern, `${prefix}\${tag}`), detector];
  });
}
