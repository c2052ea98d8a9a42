// A label's name is global in Fluentd, so each of a tenant's gets a suffix that only its namespace can produce.
import { ConfigError, excerpt } from "../syntax/errors.ts";
import { descendants, type Parameter, plain, routers, type Section, setText, textOf, typeOf } from "../syntax/tree.ts";
import { nameHash, safeName } from "./names.ts";
import type { Context } from "./settings.ts";
import { fixedText } from "./shape.ts";
import { producerOf } from "./share.ts";

const LONGEST_CHAIN = 32;
const FLUENTDS_OWN = new Set(["@ERROR", "@FLUENT_LOG", "@ROOT"]);

function privateName(name: string, namespace: string, at: number): string {
  if (!/^@[^$]/.test(name)) throw new ConfigError(at, `${excerpt(name)} is not a label's name`, "Write it as @NAME.");
  return `@${safeName(name)}-${nameHash(namespace, name)}`;
}

/** The parameters that name a label, each with the section that has it. */
export function labelReferences(root: Section): [Section, Parameter][] {
  const named = (owner: Section, key: string): [Section, Parameter][] => {
    const parameter = owner.parameters.get(key);
    return parameter ? [[owner, parameter]] : [];
  };
  return descendants(root).flatMap((owner) => [
    ...(owner.name === "record" ? [] : [...named(owner, "@label"), ...named(owner, "timeout_label")]),
    ...(typeOf(owner) === "rewrite_tag_filter" ? owner.children.flatMap((rule) => named(rule, "label")) : []),
  ]);
}

/** Fluentd relabels by recursion, so a circle would overflow the stack of the thread that reads everybody's logs. */
function checkForCircles(root: Section): void {
  const labels = new Map(routers(root).map((router) => [router.arg.text, router]));
  const lengths = new Map<Section, number>();
  const chainFrom = (label: Section, depth: number): number => {
    const length = lengths.get(label) ?? (depth > LONGEST_CHAIN ? 0 : longestAfter(label, depth));
    if (depth + length > LONGEST_CHAIN) {
      const problem = `relabelling goes in a circle, or through more than ${LONGEST_CHAIN} labels`;
      throw new ConfigError(label.at, problem, "End the chain at an output.");
    }
    lengths.set(label, length);
    return length;
  };
  const longestAfter = (label: Section, depth: number): number => {
    const relabels = descendants(label).filter((output) => typeOf(output) === "relabel");
    const next = relabels.flatMap((output) => labels.get(textOf(output, "@label") ?? "@") ?? []);
    return Math.max(0, ...next.map((one) => 1 + chainFrom(one, depth + 1)));
  };
  for (const label of routers(root).slice(1)) chainFrom(label, 1);
}

export function confineLabels(root: Section, { namespace, warnings }: Context): void {
  const defined = new Set<string>();
  for (const label of routers(root).slice(1)) {
    const [written, producer] = [label.arg.text, producerOf(label)];
    const name = producer === undefined ? privateName(written, namespace, label.at) : `from ${producer}`;
    if (defined.has(name)) throw new ConfigError(label.at, `${excerpt(written)} is defined twice`, "Merge the two.");
    if (!label.children.some((rule) => rule.name === "match")) {
      throw new ConfigError(label.at, `the label ${excerpt(written)} has no <match>`, "Add one.");
    }
    if (FLUENTDS_OWN.has(written)) {
      const problem = `a tenant's ${written} is an ordinary label, which gets only what the tenant sends to it`;
      warnings.push(new ConfigError(label.at, problem, "Rename or remove it."));
    }
    defined.add(name);
    if (producer === undefined) label.arg = plain(name);
  }
  for (const [owner, parameter] of labelReferences(root)) {
    const name = privateName(fixedText(parameter), namespace, parameter.at);
    if (!defined.has(name)) {
      const problem = `this namespace has no label ${excerpt(parameter.value.text)}`;
      throw new ConfigError(parameter.at, problem, "Add a <label> of that name.");
    }
    setText(owner, parameter.key.text, name);
  }
  checkForCircles(root);
}
