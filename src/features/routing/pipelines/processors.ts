// What a pipeline does to its data.
import type { Signal } from "../api/names.ts";
import type { PipelineSpec } from "../api/pipelines.ts";
import {
  cameFrom,
  filter,
  isMatch,
  literal,
  podLabel,
  REMOVE_INTERNAL,
  resourceAttribute,
  type StatementGroup,
  transform,
} from "../config/ottl.ts";
import type { Component } from "../destination.ts";
import { unwantedData } from "./inputs.ts";
import { type Pipeline, pipelineName } from "./kinds.ts";

const SERVICE_NAME = resourceAttribute("service.name");

/** In order of preference. */
const SERVICE_NAME_SOURCES = [
  ...["app.kubernetes.io/name", "app"].map(podLabel),
  ...["deployment", "daemonset", "statefulset", "job", "pod"].map((kind) => resourceAttribute(`k8s.${kind}.name`)),
];

function resourceDefaults(clusterUid: string | undefined): StatementGroup {
  const unnamed = `(${SERVICE_NAME} == nil or ${isMatch(SERVICE_NAME, "^(unknown_service(:.*)?|app-pods|app-services)?$")})`;
  const cluster = resourceAttribute("k8s.cluster.uid");
  return {
    statements: [
      ...SERVICE_NAME_SOURCES.map((source) => `set(${SERVICE_NAME}, ${source}) where ${unnamed} and ${source} != nil`),
      `set(${SERVICE_NAME}, "unknown_service") where ${SERVICE_NAME} == nil`,
      ...(clusterUid ? [`set(${cluster}, ${literal(clusterUid)}) where ${cluster} == nil`] : []),
    ],
  };
}

/** A container's line of JSON becomes attributes, and its well-known members become the record's own fields. */
function parseJsonBody(keepOriginal: boolean): StatementGroup {
  const member = (key: string): string => `log.attributes[${literal(key)}]`;
  const consume = (key: string, test: string, ...statements: string[]): string[] =>
    [...statements, `delete_key(log.attributes, ${literal(key)})`].map((statement) => `${statement} where ${test}`);
  const hex = (key: string, target: string, digits: number): string[] =>
    consume(key, isMatch(member(key), `^[0-9a-f]{${digits}}$`), `set(${target}, ${member(key)})`);
  const parent = (start: number, length: number): string => `Substring(${member("traceparent")}, ${start}, ${length})`;
  const json = 'log.cache["json"]';
  return {
    conditions: [`${cameFrom("logs")} and ${isMatch("log.body", "^[{].*[}]\\s*$")}`],
    statements: [
      `set(${json}, ParseJSON(log.body))`,
      `merge_maps(log.attributes, ${json}, "upsert") where IsMap(${json})`,
      ...(keepOriginal ? [`set(${member("log.original")}, log.body) where IsMap(${json})`] : []),
      ...["msg", "message"].flatMap((key) => consume(key, `${member(key)} != nil`, `set(log.body, ${member(key)})`)),
      ...["log.level", "level"].flatMap((key) =>
        consume(key, `IsString(${member(key)})`, `set(log.severity_text, ${member(key)})`),
      ),
      ...consume(
        "traceparent",
        isMatch(member("traceparent"), "^00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$"),
        `set(log.trace_id.string, ${parent(3, 32)})`,
        `set(log.span_id.string, ${parent(36, 16)})`,
        `set(log.flags, ParseInt(${parent(53, 2)}, 16))`,
      ),
      ...hex("trace_id", "log.trace_id.string", 32),
      ...hex("span_id", "log.span_id.string", 16),
      ...consume(
        "trace_flags",
        isMatch(member("trace_flags"), "^[0-9a-f]{2}$"),
        `set(log.flags, ParseInt(${member("trace_flags")}, 16))`,
      ),
    ],
  };
}

function enrichment({ signal, spec }: Pipeline): StatementGroup[] {
  if (signal === "traces") return [];
  if (signal === "logs") {
    const observed = "set(log.observed_time, Now()) where log.observed_time_unix_nano == 0";
    return [{ statements: [observed] }, parseJsonBody(spec.input?.runtime?.keepOriginalBody ?? true)];
  }
  const scope = (input: "runtime" | "prometheus"): string =>
    `set(scope.name, "io.kyma-project.telemetry/${input}") where ${cameFrom(input)}`;
  return [{ statements: [scope("runtime"), scope("prometheus")] }];
}

/** The processors that hold the pipeline's own OTTL, which nothing here has checked. */
export function ownRules(name: string, signal: Signal, spec: PipelineSpec): Component[] {
  const groups = (spec.transform ?? []).filter(({ statements }) => statements?.length);
  const conditions = (spec.filter ?? []).flatMap((group) => group.conditions ?? []);
  return [
    ...(groups.length > 0 ? [transform(`_own_${name}`, signal, "ignore", groups)] : []),
    ...(conditions.length > 0 ? [filter(`_own_${name}`, signal, "ignore", conditions)] : []),
  ];
}

export function pipelineProcessors(pipeline: Pipeline, clusterUid: string | undefined): Component[] {
  const { signal, spec } = pipeline;
  const name = pipelineName(pipeline);
  const unwanted = unwantedData(pipeline);
  return [
    ...(unwanted.length > 0 ? [filter(`_inputs_${name}`, signal, "silent", unwanted)] : []),
    transform(`_defaults_${name}`, signal, "silent", [resourceDefaults(clusterUid), ...enrichment(pipeline)]),
    REMOVE_INTERNAL,
    ...ownRules(name, signal, spec),
    ...(spec.output.otlp?.temporality === "delta"
      ? [{ id: "cumulative_to_delta", config: { max_staleness: "1h" } }]
      : []),
  ];
}
