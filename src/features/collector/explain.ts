// Where a Pod's telemetry goes, as far as collectors decide it.
import type { Pod } from "../../kube/kinds.ts";
import { describe, type KubeObject, keyOf } from "../../kube/objects.ts";
import type { Finding } from "../../runtime/feature.ts";
import { formatProblems } from "../../runtime/problems.ts";
import type { View } from "../../runtime/view.ts";
import { checkStored } from "./api/checks.ts";
import { type Config, typeOf } from "./api/config.ts";
import { OpenTelemetryCollector } from "./api/resource.ts";
import { collectorChildName } from "./blueprint.ts";
import { headlessName } from "./services.ts";
import type { CollectorSettings } from "./settings.ts";
import { choose } from "./sidecar/choice.ts";
import { hasSidecar } from "./sidecar/injection.ts";

const SIGNALS = ["traces", "metrics", "logs"] as const;
type Signal = (typeof SIGNALS)[number];

/** The exporters that a receiver's data of one signal reaches, through any connectors. */
function destinations(
  config: Config,
  accepts: (id: string) => boolean,
  signal?: Signal,
  seen = new Set<string>(),
): string[] {
  return Object.entries(config.service.pipelines).flatMap(([name, { receivers, exporters }]) => {
    if (seen.has(name) || (signal && typeOf(name) !== signal) || !receivers.some(accepts)) return [];
    seen.add(name);
    return exporters.flatMap((id) =>
      Object.hasOwn(config.connectors ?? {}, id) ? destinations(config, (each) => each === id, undefined, seen) : [id],
    );
  });
}

function through(
  stored: KubeObject,
  how: string,
  signals: readonly Signal[],
  { policy }: CollectorSettings,
): Finding[] {
  const about = { through: describe(stored) };
  const checked = checkStored(stored, policy);
  if (!checked.ok) {
    const text = `${how}, whose spec is refused, so only an earlier config can be running: ${formatProblems(checked.problems)}`;
    return [{ ...about, signal: "all", flows: false, text }];
  }
  return signals.map((signal) => {
    const exporters = [...new Set(destinations(checked.value.config, (id) => typeOf(id) === "otlp", signal))];
    const flows = exporters.length > 0;
    const end = flows ? `exports them to ${exporters.join(", ")}` : `has no ${signal} pipeline with an otlp receiver`;
    return { ...about, signal, flows, text: `${how}, which ${end}.` };
  });
}

function sidecarFindings(pod: Pod, view: View, settings: CollectorSettings): Finding[] {
  const choice = choose(pod.metadata, view, settings.policy);
  if (choice.outcome === "failed" && !hasSidecar(pod))
    return [{ signal: "all", flows: false, text: `The Pod asks for a sidecar, but ${choice.why}.` }];
  const stored = choice.outcome === "chosen" && view.get(OpenTelemetryCollector, choice.collector);
  if (!stored) return [];
  if (hasSidecar(pod)) return through(stored, "What it sends to localhost goes to its sidecar", SIGNALS, settings);
  const text = "The Pod asks for this sidecar but started without it. Delete the Pod, and its replacement gets it.";
  return [{ signal: "all", flows: false, through: describe(stored), text }];
}

function collectorAt(endpoint: string, ownNamespace: string | undefined, view: View): KubeObject | undefined {
  const [, service, namespace = ownNamespace] =
    /^(?:\w+:\/\/)?([\w-]+)(?:\.([\w-]+)(?:\.svc[\w.-]*)?)?(?:[:/]|$)/.exec(endpoint) ?? [];
  if (!service) return undefined;
  return view.list(OpenTelemetryCollector, { namespace }).find(({ metadata, spec }) => {
    const name = collectorChildName(metadata.name);
    return spec?.mode !== "sidecar" && (service === name || service === headlessName(name));
  });
}

/** Follows the standard OTLP variables of the Pod's containers to a collector's Service. */
function endpointFindings(pod: Pod, view: View, settings: CollectorSettings): Finding[] {
  return (pod.spec?.containers ?? []).flatMap(({ name, env = [] }) =>
    SIGNALS.flatMap((signal) => {
      const variable = (part: string): string | undefined =>
        env.find((each) => each.name === `OTEL_EXPORTER_OTLP_${part}`)?.value;
      const endpoint = variable(`${signal.toUpperCase()}_ENDPOINT`) ?? variable("ENDPOINT") ?? "";
      const stored = collectorAt(endpoint, pod.metadata.namespace, view);
      if (!stored) return [];
      return through(
        stored,
        `Container ${name} sends ${signal} to the collector ${keyOf(stored.metadata)}`,
        [signal],
        settings,
      );
    }),
  );
}

export function explainPod(pod: Pod, view: View, settings: CollectorSettings): Finding[] {
  return [...sidecarFindings(pod, view, settings), ...endpointFindings(pod, view, settings)];
}
