// Which data a pipeline takes.
import { isDnsLabel } from "../../../kube/objects.ts";
import { likelyMeant } from "../../../runtime/api/admit.ts";
import { Refusal } from "../../../runtime/problems.ts";
import { type Selection, SYSTEM_NAMESPACES } from "../api/pipeline-fields.ts";
import { type PipelineSpec, RUNTIME_RESOURCES } from "../api/pipelines.ts";
import { all, CONTAINER, cameFrom, isMatch, isOneOf, leftOutBy, NAMESPACE, resourceAttribute } from "../config/ottl.ts";
import { RUNTIME_METRICS, standardMetricsOf } from "../config/runtime-metrics.ts";
import type { Destination, Input } from "../destination.ts";
import type { Pipeline } from "./kinds.ts";

const DIAGNOSTIC_METRICS =
  "^(up|scrape_(duration_seconds|samples_scraped|samples_post_metric_relabeling|series_added))$";

function checkSelection(selection: Selection | undefined, field: string): void {
  const { include = [], exclude = [] } = selection ?? {};
  if (include.length > 0 && exclude.length > 0)
    throw new Refusal({ field, problem: "has both include and exclude", remedy: "Keep one." });
  const odd = [...include, ...exclude].find((name) => !isDnsLabel(name));
  if (odd !== undefined)
    throw new Refusal({
      field,
      problem: `lists ${JSON.stringify(odd)}, which is not a name`,
      remedy: "List whole names. There are no wildcards.",
    });
}

/** @throws Refusal */
export function checkInputs({ input = {} }: PipelineSpec): void {
  for (const name of ["otlp", "prometheus", "runtime"] as const)
    checkSelection(input[name]?.namespaces, `spec.input.${name}.namespaces`);
  checkSelection(input.runtime?.containers, "spec.input.runtime.containers");
  for (const [i, name] of (input.runtime?.additionalMetrics ?? []).entries()) {
    if (RUNTIME_METRICS.includes(name)) continue;
    const meant = likelyMeant(name, RUNTIME_METRICS);
    const field = `spec.input.runtime.additionalMetrics[${i}]`;
    const remedy = meant ? `Did you mean "${meant}"?` : "Remove it.";
    throw new Refusal(
      { field, problem: "is no metric of kubelet_stats or k8s_cluster", remedy },
      "RuntimeAdditionalMetricInvalid",
    );
  }
}

export function wantedInputs({ signal, spec: { input = {} } }: Pipeline): Destination["wants"] {
  const collected = (
    settings: { enabled?: boolean; namespaces?: Selection } | undefined,
    byDefault: boolean,
  ): Selection | undefined =>
    (settings?.enabled ?? byDefault) ? (settings?.namespaces ?? { exclude: SYSTEM_NAMESPACES }) : undefined;
  const otlp = input.otlp?.enabled === false ? undefined : (input.otlp?.namespaces ?? {});
  if (signal === "traces") return { otlp };
  if (signal === "metrics")
    return { otlp, prometheus: collected(input.prometheus, false), runtime: collected(input.runtime, false) };
  const logs = collected(input.runtime, true);
  return { otlp, logs, forward: otlp ?? logs };
}

function unwantedRuntimeMetrics({ input }: PipelineSpec): string[] {
  const { resources, additionalMetrics = [] } = input?.runtime ?? {};
  const reported = RUNTIME_RESOURCES.filter((resource) => resources?.[resource]?.enabled !== false);
  const interfaceName = 'datapoint.attributes["interface"]';
  return [
    `not ${isOneOf("metric.name", [...reported.flatMap(standardMetricsOf), ...additionalMetrics])}`,
    isOneOf(resourceAttribute("k8s.volume.type"), ["configMap", "secret", "downwardAPI", "emptyDir", "projected"]),
    all([isMatch("metric.name", "^k8s[.]node[.]network[.]"), `not ${isMatch(interfaceName, "^(eth|en)")}`]),
  ];
}

/** Conditions, any of which means that the data is not for this pipeline. */
export function unwantedData(pipeline: Pipeline): string[] {
  const { spec } = pipeline;
  const further: Partial<Record<Input, string[]>> = {
    logs: leftOutBy(spec.input?.runtime?.containers ?? {}, CONTAINER),
    prometheus: spec.input?.prometheus?.diagnosticMetrics?.enabled ? [] : [isMatch("metric.name", DIAGNOSTIC_METRICS)],
    runtime: unwantedRuntimeMetrics(spec),
  };
  return (Object.entries(wantedInputs(pipeline)) as [Input, Selection | undefined][]).flatMap(([input, namespaces]) =>
    namespaces
      ? [...leftOutBy(namespaces, NAMESPACE), ...(further[input] ?? [])].map((condition) =>
          all([cameFrom(input), condition]),
        )
      : [cameFrom(input)],
  );
}
