import { ConfigError } from "../syntax/errors.ts";
import { rules, type Section, section, setText, setType, typeOf } from "../syntax/tree.ts";
import { retagPrefix } from "./patterns.ts";
import type { Context } from "./settings.ts";
import { fixedText, required } from "./shape.ts";

/** A rule that gives every event that it takes a new tag. */
export function retagAll(pattern: string, tag: string, removePrefix?: string): Section {
  const always = section("rule", "", { key: "_dummy", pattern: "/(?!)/", invert: "true", tag });
  return section("match", pattern, { "@type": "rewrite_tag_filter", remove_tag_prefix: removePrefix }, [always]);
}

/** `@type retag` is `rewrite_tag_filter`, with every new tag inside the namespace. */
export function expandRetags(root: Section, { namespace }: Context): void {
  for (const match of rules(root).filter((rule) => typeOf(rule) === "retag")) {
    setType(match, "rewrite_tag_filter");
    const inner = match.children.filter(({ name }) => name === "rule");
    if (inner.length === 0) throw new ConfigError(match.at, "retag has no <rule>", "Add one.");
    for (const rule of inner) {
      const tag = required(rule, "tag", "a retag rule");
      if (/\$\{tag_parts\[|__TAG_PARTS\[/.test(fixedText(tag))) {
        throw new ConfigError(tag.at, "retag does not support tag_parts", "Use ${tag}, or a group such as $1.");
      }
      setText(rule, "tag", retagPrefix(namespace) + tag.value.text);
    }
  }
}
