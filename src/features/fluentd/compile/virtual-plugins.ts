import { ConfigError } from "../syntax/errors.ts";
import { descendants, type Parameter, reserved, rules, type Section, setType, textOf, typeOf } from "../syntax/tree.ts";
import type { Context, Plugins } from "./settings.ts";

/** In a `<plugin>`: the parameters that a tenant may set under the strict policy. */
const OPEN_PARAMETERS = "tenant_parameters";

export function definitionOf(use: Section, plugins: Plugins): Section | undefined {
  return use.name === "match" || use.name === "store" ? plugins.get(typeOf(use)) : undefined;
}

export function openParameters(definition: Section): string[] {
  return textOf(definition, OPEN_PARAMETERS)?.match(/[\w@]+/g) ?? [];
}

/** The places of the rules that use a plugin whose definition has the value of a Secret. */
export function rulesWithAdminSecrets(root: Section, plugins: Plugins): number[] {
  const within = (owner: Section): Section[] => [owner, ...descendants(owner)];
  const hasSecret = ({ parameters }: Section): boolean => [...parameters.values()].some(({ value }) => value.secret);
  const secretive = new Set<Section | undefined>([...plugins.values()].filter((one) => within(one).some(hasSecret)));
  return rules(root)
    .filter((rule) => within(rule).some((use) => secretive.has(definitionOf(use, plugins))))
    .map(({ at }) => at);
}

/** A copy whose every part points at the place of use, since errors are reported in the tenant's text. */
function transplant({ name, arg, parameters, children }: Section, at: number): Section {
  const moved = [...parameters].map(([key, parameter]): [string, Parameter] => [key, { ...parameter, at }]);
  return { name, arg, parameters: new Map(moved), children: children.map((child) => transplant(child, at)), at };
}

/** Where a tenant names one of the admin's plugins, the definition fills the gaps and supplies the inner sections. */
export function expandVirtualPlugins(root: Section, { plugins, warnings }: Context): void {
  for (const use of descendants(root)) {
    const definition = definitionOf(use, plugins);
    if (!definition) continue;
    const [dropped] = use.children;
    if (dropped) {
      const problem = `${typeOf(use)} is an administrator's plugin, so the sections inside it have no effect`;
      warnings.push(new ConfigError(dropped.at, problem, "Remove them."));
    }
    const { parameters, children } = transplant(definition, use.at);
    parameters.delete(OPEN_PARAMETERS);
    use.parameters.delete(reserved(use, "type")?.key.text ?? "");
    for (const [key, parameter] of parameters) {
      if (!use.parameters.has(key)) use.parameters.set(key, parameter);
    }
    setType(use, typeOf(definition));
    use.children = children;
  }
}
