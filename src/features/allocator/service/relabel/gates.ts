// Keep rules that can be looked up, so that a job never sees the objects that its selector rules out.
import { getOrCreate } from "../../../../kube/json.ts";
import { type Layer, labelIn } from "../labels.ts";
import { compilePattern } from "./pattern.ts";
import { RULE_DEFAULTS, type Rule, regexOf } from "./rule.ts";

/** The job drops every target whose discovered labels of these names, joined, are not among the values. */
export interface Gate {
  readonly names: readonly string[];
  readonly separator: string;
  readonly values: ReadonlySet<string>;
}

/** The keep rules with literal patterns that read labels which no earlier rule can have changed. */
export function gatesOf(rules: readonly Rule[]): Gate[] {
  const gates: Gate[] = [];
  const written = new Set<string | undefined>();
  for (const rule of rules) {
    const { action, source_labels: names = [], separator = RULE_DEFAULTS.separator, target_label: target } = rule;
    if (action.startsWith("label") || target?.includes("$")) break;
    const values = action === "keep" ? compilePattern(regexOf(rule)).literals : undefined;
    if (values && !names.some((name) => written.has(name))) gates.push({ names, separator, values });
    written.add(target);
  }
  return gates;
}

/** Finds the items whose gates let some labels through, in time that does not grow with the number of items. */
export class GateIndex<T> {
  readonly #ungated: T[] = [];
  readonly #byInput = new Map<string, { readonly gate: Gate; readonly items: Map<string, T[]> }>();

  add(item: T, gate: Gate | undefined): void {
    if (!gate) {
      this.#ungated.push(item);
      return;
    }
    const input = JSON.stringify([gate.names, gate.separator]);
    const { items } = getOrCreate(this.#byInput, input, () => ({ gate, items: new Map() }));
    for (const value of gate.values) getOrCreate(items, value, () => []).push(item);
  }

  admitting(layers: readonly Layer[]): T[] {
    const found = [...this.#ungated];
    for (const { gate, items } of this.#byInput.values()) {
      found.push(...(items.get(gate.names.map((name) => labelIn(layers, name) ?? "").join(gate.separator)) ?? []));
    }
    return found;
  }
}
