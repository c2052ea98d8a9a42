// The relabelling rules that a monitor's selectors and label fields stand for.
import type { LabelSelector } from "../../../../kube/generated/types.ts";
import { compareText } from "../../../../kube/json.ts";
import { fromLabelSelector } from "../../../../kube/selectors.ts";
import { sanitize } from "../labels.ts";
import type { Rule } from "../relabel/rule.ts";

export const meta = (name: string): string => `__meta_kubernetes_${name}`;

const quote = (text: string): string => text.replace(/[\\.+*?()|[\]{}^$]/g, "\\$&");

export function keep(label: string, regex: string | number): Rule {
  return { action: "keep", source_labels: [label], regex: String(regex) };
}

export function copy(from: string, to: string): Rule {
  return { action: "replace", source_labels: [from], target_label: to };
}

export function assign(label: string, value: string): Rule {
  return { action: "replace", target_label: label, replacement: value };
}

/** Copies a label of the Kubernetes object, if it has that label. */
export function copyObjectLabel(object: string, key: string, to = sanitize(key)): Rule {
  return { ...copy(meta(`${object}_label_${sanitize(key)}`), to), regex: "(.+)", replacement: "${1}" };
}

/** Every job starts with this, so that later rules can still read the job's own name. */
export const REMEMBER_JOB = copy("job", "__tmp_prometheus_job_name");

export const DROP_FINISHED: Rule = { action: "drop", source_labels: [meta("pod_phase")], regex: "(Failed|Succeeded)" };

export function selectorRules(object: string, { matchLabels, matchExpressions }: LabelSelector): Rule[] {
  const byLabel = fromLabelSelector({ matchLabels }).toSorted((a, b) => compareText(a.key, b.key));
  return [...byLabel, ...fromLabelSelector({ matchExpressions })].map(({ key, operator, values }) => {
    const action = operator === "in" || operator === "exists" ? "keep" : "drop";
    const [value, present] = [
      meta(`${object}_label_${sanitize(key)}`),
      meta(`${object}_labelpresent_${sanitize(key)}`),
    ];
    return values.length > 0
      ? { action, source_labels: [value, present], regex: `(${values.map(quote).join("|")});true` }
      : { action, source_labels: [present], regex: "true" };
  });
}

/** Keeps the container port of that name or number. */
export function containerPortRule(port: string | number): Rule {
  return keep(meta(typeof port === "number" ? "pod_container_port_number" : "pod_container_port_name"), port);
}
