import type { Client } from "../kube/client.ts";
import { hasCode } from "../kube/errors.ts";
import { Namespace, type Pod } from "../kube/kinds.ts";
import { keyOf } from "../kube/objects.ts";
import { whenLoaded } from "../runtime/cache/loading.ts";
import type { Feature, Finding } from "../runtime/feature.ts";
import { type Backing, clusterBacking, Snapshot } from "../runtime/render/snapshot.ts";
import type { View } from "../runtime/view.ts";
import { printable } from "./text.ts";

const SIGNALS = ["traces", "metrics", "logs"] as const;

export interface Explanation extends Record<(typeof SIGNALS)[number], Finding[]> {
  /** The reads that this user was refused. Each leaves one feature's findings out. */
  readonly forbidden: readonly string[];
}

/** It asks for a Namespace by name, since a team may get its own, but may not list them. */
export function viewForExplaining(client: Client, now: number): View {
  const backing = clusterBacking(client);
  const get: Backing["get"] = (kind, key) => backing.get(kind.kind === Namespace.kind ? Namespace : kind, key);
  return new Snapshot([], { ...backing, get }, now).view(() => {});
}

/** What every feature knows about a Pod's telemetry, by signal, with what flows first. */
export async function explain(pod: Pod, features: readonly Feature[], view: View): Promise<Explanation> {
  const findings: Finding[] = [];
  const forbidden: string[] = [];
  for (const feature of features) {
    try {
      findings.push(...(await whenLoaded(() => feature.explainPod?.(pod, view) ?? [])));
    } catch (error) {
      if (!hasCode(error, 403)) throw error;
      forbidden.push(error.message);
    }
  }
  findings.sort((a, b) => Number(b.flows) - Number(a.flows));
  const about = (wanted: string): Finding[] => findings.filter(({ signal }) => signal === wanted || signal === "all");
  return { traces: about("traces"), metrics: about("metrics"), logs: about("logs"), forbidden };
}

export function formatExplanation(pod: Pod, explanation: Explanation): string {
  const nothing =
    explanation.forbidden.length > 0
      ? "?    Nothing that you may read"
      : "no   No route, collector or rule that Signalbox manages";
  const gaps = explanation.forbidden.map((refusal) => `\nPart of the answer is missing: ${printable(refusal)}\n`);
  const sections = SIGNALS.map((signal) => {
    const lines = explanation[signal].map(
      ({ flows, through, text }) =>
        `  ${flows ? "yes" : "no "}  ${printable(through ? `${through}: ${text}` : text)}\n`,
    );
    return `${signal}\n${lines.join("") || `  ${nothing} takes this Pod's ${signal}.\n`}`;
  });
  return `Pod ${keyOf(pod.metadata)}\n\n${sections.join("\n")}${gaps.join("")}`;
}
