// The admin namespace is trusted: it has no macros and no prohibitions, and comes before every tenant.
import { sha256 } from "../../../kube/json.ts";
import { ConfigError, excerpt } from "../syntax/errors.ts";
import { printConfig, printSections } from "../syntax/print.ts";
import { descendants, INCLUDE, routers, type Section, typeOf } from "../syntax/tree.ts";
import { labelReferences } from "./routing-labels.ts";
import { type Compilation, claimsOf, typesOf } from "./unit.ts";

/** Its rules get what no tenant's `<match>` took, after the tenants' filters. */
const AFTER_TENANTS = "after_tenants";

function pluginsOf(definitions: readonly Section[]): Map<string, Section> {
  for (const definition of definitions) {
    if (definition.arg.text && typeOf(definition)) continue;
    throw new ConfigError(definition.at, "a <plugin> needs a name and a @type", "Write <plugin NAME> with a @type.");
  }
  return new Map(definitions.map((definition) => [definition.arg.text, definition]));
}

function checkLabels(whole: Section): void {
  // An include or a <worker> may define labels that cannot be seen from here.
  if (descendants(whole).some(({ name }) => name === INCLUDE || name === "worker")) return;
  const defined = new Set(["@ROOT", ...routers(whole).map(({ arg }) => arg.text)]);
  for (const [, { value, at }] of labelReferences(whole)) {
    if (value.form === "ruby" || defined.has(value.text)) continue;
    throw new ConfigError(at, `this namespace has no label ${excerpt(value.text)}`, "Add a <label> of that name.");
  }
}

/** @throws ConfigError */
export function compileAdmin(root: Section): Compilation {
  const named = (name: string): Section[] => root.children.filter((child) => child.name === name);
  const [system] = named("system");
  if (system) throw new ConfigError(system.at, "the base configuration already has a <system>", "Remove this one.");
  const first = { ...root, children: root.children.filter(({ name }) => name !== "plugin" && name !== AFTER_TENANTS) };
  const last = named(AFTER_TENANTS).flatMap(({ children }) => children);
  const whole = { ...root, children: [...first.children, ...last] };
  checkLabels(whole);
  const definitions = named("plugin");
  const admin = {
    plugins: pluginsOf(definitions),
    pluginsText: printSections(definitions),
    afterTenants: printSections(last),
  };
  const unit = {
    digest: sha256(printConfig(root)),
    text: printConfig(first),
    producers: [],
    mountedFiles: [],
    claims: claimsOf(whole),
    types: typesOf(whole),
    admin,
  };
  return { unit, trial: whole, warnings: [], sealed: [] };
}
