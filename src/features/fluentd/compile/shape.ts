// What no tenant may write, under any policy.
import { ConfigError, excerpt } from "../syntax/errors.ts";
import {
  descendants,
  INCLUDE,
  isRule,
  type Parameter,
  PLUGIN_SECTIONS,
  reserved,
  routers,
  type Section,
  typeOf,
} from "../syntax/tree.ts";
import type { Context } from "./settings.ts";

const TOP_LEVEL = new Set(["match", "filter", "label", "source"]);
const RUNS_COMMANDS = "Tenants cannot run commands on the node.";
const FORBIDDEN_TYPES = new Map([
  ["exec", RUNS_COMMANDS],
  ["exec_filter", RUNS_COMMANDS],
  ["stdout", "Fluentd's own output is collected too, so send the logs elsewhere."],
  ["rewrite_tag_filter", "Use @type retag."],
]);

/** The text of a parameter that decides where events or files go, which must be known before Fluentd reads it. */
export function fixedText({ key, value, at }: Parameter): string {
  if (value.form !== "ruby") return value.text;
  throw new ConfigError(at, `${excerpt(key.text)} cannot hold embedded Ruby`, "Write its value out.");
}

export function required(owner: Section, key: string, what: string): Parameter {
  const parameter = owner.parameters.get(key);
  if (!parameter?.value.text) throw new ConfigError(owner.at, `${what} has no ${key}`, "Add one.");
  return parameter;
}

/** Warns of every parameter but the type and those listed. */
export function warnOfOthers(owner: Section, known: readonly string[], { warnings }: Context): void {
  for (const [key, parameter] of owner.parameters) {
    if (known.includes(key) || parameter === reserved(owner, "type")) continue;
    warnings.push(new ConfigError(parameter.at, `${excerpt(key)} has no effect on ${typeOf(owner)}`, "Remove it."));
  }
}

/** Only rules, labels and mounted files, whose structure does not depend on anything that Fluentd evaluates. */
export function checkShape(root: Section): void {
  for (const { name, arg, parameters, at } of descendants(root)) {
    if (name === INCLUDE) throw new ConfigError(at, "@include is not allowed", "Put the text in this config.");
    const dynamic = arg.form === "ruby" ? { at } : [...parameters.values()].find(({ key }) => key.form === "ruby");
    if (dynamic) throw new ConfigError(dynamic.at, "embedded Ruby is allowed only in values", "Write the text out.");
  }
  const [stray] = root.parameters.values();
  if (stray) throw new ConfigError(stray.at, `${excerpt(stray.key.text)} is outside any section`, "Move it into one.");
  for (const router of routers(root)) {
    const other = router.children.find((child) => (router === root ? !TOP_LEVEL.has(child.name) : !isRule(child)));
    if (!other) continue;
    const remedy = "Use <match> and <filter>, and at the top level also <label> and a mounted-file <source>.";
    throw new ConfigError(other.at, `${excerpt(`<${other.name}>`)} is not allowed here`, remedy);
  }
}

function refusalOf(plugin: Section, { settings }: Context): string | undefined {
  const type = typeOf(plugin);
  if (type === "file" && !settings.allowFile) return "An administrator can allow it with --allow-file.";
  if (type === "detect_exceptions" && plugin.name !== "filter") return "Use it in a <filter>.";
  if (type === "retag" && plugin.name !== "match") return "Use it in a <match>.";
  if (type === "share" && plugin.name !== "store") return "Use it in a <store> of a copy.";
  if (type === "fields_parser" && ["add_tag_prefix", "remove_tag_prefix"].some((key) => plugin.parameters.has(key))) {
    return "It may not change tags: remove add_tag_prefix and remove_tag_prefix.";
  }
  return FORBIDDEN_TYPES.get(type);
}

export function checkPlugins(root: Section, context: Context): void {
  for (const owner of descendants(root)) {
    if (!PLUGIN_SECTIONS.has(owner.name) && !(owner.name === "source" && root.children.includes(owner))) continue;
    const parameter = reserved(owner, "type");
    // A plugin may have a typeless section of its own that is called <match> or <filter>.
    if (!parameter && isRule(owner) && !routers(root).some(({ children }) => children.includes(owner))) continue;
    if (!parameter && owner.name === "secondary") continue;
    if (!parameter) throw new ConfigError(owner.at, `<${owner.name}> has no @type`, "Add one.");
    const type = fixedText(parameter);
    const refuse = (remedy: string): never => {
      throw new ConfigError(parameter.at, `@type ${excerpt(type)} cannot be used in <${owner.name}>`, remedy);
    };
    // Fluentd makes a file's path from the name.
    if (!/^[\w-]+$/.test(type)) refuse("A plugin's name has only letters, digits, - and _.");
    if (owner.name === "source" && type !== "mounted-file") refuse("A tenant's only source is mounted-file.");
    if (type === "copy" && !owner.children.some(({ name }) => name === "store")) refuse("Give it a <store>.");
    if (type === "relabel" && !owner.parameters.has("@label")) refuse("Give it a @label.");
    const refusal = refusalOf(owner, context);
    if (refusal) refuse(refusal);
  }
}
