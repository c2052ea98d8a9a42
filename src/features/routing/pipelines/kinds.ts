import type { Resource } from "../../../runtime/api/resource.ts";
import type { Signal } from "../api/names.ts";
import { LogPipeline, MetricPipeline, type PipelineSpec, TracePipeline } from "../api/pipelines.ts";

export type PipelineKind = Resource<PipelineSpec, { unsupportedMode?: boolean }>;

export const PIPELINE_KINDS: Readonly<Record<Signal, PipelineKind>> = {
  traces: TracePipeline,
  metrics: MetricPipeline,
  logs: LogPipeline,
};

export interface Pipeline {
  readonly signal: Signal;
  readonly name: string;
  readonly spec: PipelineSpec;
}

export function pipelineKey({ signal, name }: Omit<Pipeline, "spec">): string {
  return `${PIPELINE_KINDS[signal].kind} ${name}`;
}

/** Kyma's own spelling, on which dashboards of the collectors' metrics depend. */
export function pipelineName({ signal, name }: Omit<Pipeline, "spec">): string {
  return `${PIPELINE_KINDS[signal].kind.toLowerCase()}-${name}`;
}
