// Fluentd hands an event on by recursion, so a loop of retags or shares would overflow the stack and end the worker for
// all tenants. Whether rules loop depends on the records and on other namespaces, so it is caught as it happens.
import { descendants, routers, type Section, section, textOf, typeOf } from "../syntax/tree.ts";
import { PROCESSED } from "./exceptions.ts";
import { retagPrefix } from "./patterns.ts";
import type { Context } from "./settings.ts";

const FIELD = "signalbox_loop";
/** Ruby's stack holds about ten times as many, and the longest chain of labels that is allowed takes fewer. */
const MOST_FRAMES = 1000;
const LONGEST_TAG = 4096;

/** Drops, with a warning in Fluentd's log, each event that has been handed on too often. */
function loopGuard(pattern: string): Section {
  const looping = `tag.bytesize > ${LONGEST_TAG} || ::Kernel.caller_locations(${MOST_FRAMES}, 1)`;
  const check = `\${::Kernel.raise('retags or shares go in a loop') if ${looping}}`;
  return section("filter", pattern, { "@type": "record_transformer", enable_ruby: "true", remove_keys: FIELD }, [
    section("record", "", { [FIELD]: check }),
  ]);
}

/** One serves all tenants, since an event comes back to the top level only through a retag. */
export function topLevelLoopGuard(): Section {
  return loopGuard("kube.*._retag.**");
}

/** Circles of relabels alone are refused, so every loop through labels passes one that retags or shares. */
export function guardLabels(root: Section, { namespace }: Context): void {
  const isRetag = (rule: Section): boolean => textOf(rule, "tag")?.startsWith(retagPrefix(namespace)) ?? false;
  for (const label of routers(root).slice(1)) {
    if (!descendants(label).some((inner) => isRetag(inner) || typeOf(inner) === "share")) continue;
    label.children.unshift(loopGuard(`kube.${namespace}.** ${PROCESSED}.kube.${namespace}.**`));
  }
}
