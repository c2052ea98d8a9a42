import type { Pod } from "../kube/kinds.ts";
import { keyOf } from "../kube/objects.ts";
import { whenLoaded } from "../runtime/cache/loading.ts";
import type { Feature, Finding } from "../runtime/feature.ts";
import type { View } from "../runtime/view.ts";
import { printable } from "./text.ts";

const SIGNALS = ["traces", "metrics", "logs"] as const;

export type Explanation = Record<(typeof SIGNALS)[number], Finding[]>;

/** What every feature knows about a Pod's telemetry, by signal, with what flows first. */
export async function explain(pod: Pod, features: readonly Feature[], view: View): Promise<Explanation> {
  const findings: Finding[] = [];
  for (const feature of features) findings.push(...(await whenLoaded(() => feature.explainPod?.(pod, view) ?? [])));
  findings.sort((a, b) => Number(b.flows) - Number(a.flows));
  const about = (wanted: string): Finding[] => findings.filter(({ signal }) => signal === wanted || signal === "all");
  return { traces: about("traces"), metrics: about("metrics"), logs: about("logs") };
}

export function formatExplanation(pod: Pod, explanation: Explanation): string {
  const sections = SIGNALS.map((signal) => {
    const lines = explanation[signal].map(
      ({ flows, through, text }) =>
        `  ${flows ? "yes" : "no "}  ${printable(through ? `${through}: ${text}` : text)}\n`,
    );
    return `${signal}\n${lines.join("") || `  no   No route, collector or rule that Signalbox manages takes this Pod's ${signal}.\n`}`;
  });
  return `Pod ${keyOf(pod.metadata)}\n\n${sections.join("\n")}`;
}
