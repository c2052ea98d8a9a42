import { specialRange } from "../../../runtime/addresses.ts";
import { ConfigError, excerpt } from "../syntax/errors.ts";
import { type Parameter, PLUGIN_SECTIONS, reserved, rules, type Section, typeOf } from "../syntax/tree.ts";
import type { Plugins } from "./settings.ts";
import {
  type Allowance,
  DESTINATIONS,
  FILTERS,
  INNER_SECTIONS,
  NEEDED_DESTINATIONS,
  OUTPUTS,
  VALUES,
} from "./strict-lists.ts";
import { definitionOf, openParameters } from "./virtual-plugins.ts";

const ON_EVERY_PLUGIN = ["@id", "@log_level"];
const ASK = "Remove it, or ask an administrator for a <plugin> or to trust this namespace.";

function refuse(at: number, what: string, remedy = ASK): never {
  throw new ConfigError(at, `the strict tenant policy does not allow ${what}`, remedy);
}

/** Through the URL parser, since resolvers also take spellings such as `0x7f.1`. */
function leadsOffTheNode(destination: string): boolean {
  const url = destination.includes("://") ? destination : `tcp://${destination}`;
  const host = /^\w+:\/\/(?:[\w.~%-]*(?::[\w.~%-]*)?@)?([\w.-]+|\[[\da-f:.]+\])(?::\d+)?(?:[/?]|$)/i.exec(url)?.[1];
  return host !== undefined && URL.canParse(`http://${host}`) && !specialRange(new URL(`http://${host}`).hostname);
}

function checkValue(owner: Section, key: string, { value, at }: Parameter): void {
  if (value.form === "ruby") refuse(at, "embedded Ruby", 'Write the value out, or use {{ secret "name" "key" }}.');
  const choices = VALUES.get(`${owner.name} ${key}`);
  if (choices && !choices.includes(value.text)) {
    refuse(at, `${key} ${excerpt(value.text)} in <${owner.name}>`, `Use one of ${choices.join(", ")}.`);
  }
  const connects = DESTINATIONS.has(key) && (owner.name === "server" || PLUGIN_SECTIONS.has(owner.name));
  if (connects && !value.text.split(",").every((one) => leadsOffTheNode(one.trim()))) {
    refuse(at, `this ${key}`, "Name a fixed host that is neither loopback nor link-local.");
  }
}

function allowanceOf(owner: Section, plugins: Plugins): Allowance | undefined {
  if (!PLUGIN_SECTIONS.has(owner.name)) return INNER_SECTIONS.get(owner.name);
  const definition = definitionOf(owner, plugins);
  if (definition) return { parameters: openParameters(definition), sections: [] };
  return (owner.name === "filter" ? FILTERS : OUTPUTS).get(typeOf(owner));
}

function checkSection(owner: Section, plugins: Plugins): void {
  const isPlugin = PLUGIN_SECTIONS.has(owner.name);
  const type = isPlugin ? reserved(owner, "type") : undefined;
  const where = isPlugin ? `@type ${excerpt(typeOf(owner))}` : `<${owner.name}>`;
  const { parameters, sections } = allowanceOf(owner, plugins) ?? refuse(type?.at ?? owner.at, where);
  for (const [key, parameter] of owner.parameters) {
    const common = parameter === type || (isPlugin && ON_EVERY_PLUGIN.includes(key));
    if (!common && parameters !== "any" && !parameters.includes(key))
      refuse(parameter.at, `${excerpt(key)} in ${where}`);
    checkValue(owner, key, parameter);
  }
  const needed = isPlugin && !definitionOf(owner, plugins) ? NEEDED_DESTINATIONS.get(typeOf(owner)) : undefined;
  if (needed && !needed.some((key) => owner.parameters.has(key))) {
    refuse(owner.at, `${where} to connect to loopback, as it does by default`, `Give it ${needed.join(" or ")}.`);
  }
  for (const child of owner.children) {
    if (!sections.includes(child.name)) refuse(child.at, `${excerpt(`<${child.name}>`)} in ${where}`);
    checkSection(child, plugins);
  }
}

/** Refuses whatever is not on the lists. @throws ConfigError */
export function checkStrict(root: Section, plugins: Plugins): void {
  for (const { name, at, parameters } of root.children) {
    // A Pod can make the file a link to any other file of the node, and Fluentd follows links.
    if (name === "source") refuse(at, "a <source>", "Write to standard output, or ask to have this namespace trusted.");
    const [stray] = name === "label" ? parameters.values() : [];
    if (stray) refuse(stray.at, "a parameter in <label>", "Remove it.");
  }
  for (const rule of rules(root)) checkSection(rule, plugins);
}
