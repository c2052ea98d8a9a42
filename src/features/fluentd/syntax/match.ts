import { RE2JS } from "re2js";

const WILDCARDS: Readonly<Record<string, string>> = { ".**": "(?:\\..*)?", "**": ".*", "*": "[^.]*" };

/** Whether a compiled rule's patterns take a tag. They have no braces, and a regular expression only if we made it. */
export function matchesTag(patterns: string, tag: string): boolean {
  return patterns.split(" ").some((pattern) => {
    const source = pattern.startsWith("/")
      ? pattern.slice(1, -1)
      : pattern.replace(/\.$/, "").replace(/\.\*\*(?=\.|$)|\*\*|[*.+]/g, (token) => WILDCARDS[token] ?? `\\${token}`);
    return RE2JS.matches(source, tag);
  });
}
