// From a Kyma pipeline to a destination.
import { Namespace } from "../../../kube/kinds.ts";
import { type Problem, Refusal } from "../../../runtime/problems.ts";
import type { View } from "../../../runtime/view.ts";
import { enabledInputs } from "../config/compile.ts";
import { type Accepted, type Destination, withinSizeLimit } from "../destination.ts";
import type { Surroundings } from "../surroundings.ts";
import { checkInputs, wantedInputs } from "./inputs.ts";
import { type Pipeline, pipelineKey, pipelineName } from "./kinds.ts";
import { resolveOutput } from "./output.ts";
import { pipelineProcessors } from "./processors.ts";

export const UNSUPPORTED_OUTPUT = "OutputNotSupported";

/** An input of ours, with its names in a pipeline and in the TelemetryGateway. */
const SWITCHES = [
  ["otlp", "otlp", "otlp"],
  ["logs", "runtime", "containerLogs"],
  ["prometheus", "prometheus", "prometheusAnnotations"],
] as const;

const ISTIO: Problem = {
  field: "spec.input.istio",
  problem: "is not supported",
  remedy: "Annotate the Pods for the prometheus input instead.",
};

function clusterUid(view: View): string | undefined {
  return view.get(Namespace, { name: "kube-system" })?.metadata.uid;
}

function switchedOff({ fleet }: Surroundings, wants: Destination["wants"]): Problem[] {
  return SWITCHES.filter(([input]) => wants[input] && !enabledInputs(fleet)[input]).map(([, here, there]) => ({
    field: `spec.input.${here}`,
    problem: "gets no data",
    remedy: `Turn on spec.inputs.${there} of the TelemetryGateway.`,
  }));
}

/** @throws Refusal */
export function resolvePipeline(surroundings: Surroundings, pipeline: Pipeline): Accepted {
  const { signal, spec } = pipeline;
  const { otlp, http, custom } = spec.output;
  if ([otlp, http, custom].filter((output) => output !== undefined).length !== 1)
    throw new Refusal({ field: "spec.output", problem: "must have exactly one output", remedy: "Set otlp." });
  if (!otlp) {
    const field = `spec.output.${http ? "http" : "custom"}`;
    throw new Refusal(
      { field, problem: "is a Fluent Bit output, which is not supported", remedy: "Use output.otlp." },
      UNSUPPORTED_OUTPUT,
    );
  }
  const { exporter, extension, expiry, warnings } = resolveOutput(surroundings, pipeline, otlp);
  checkInputs(spec);
  const wants = wantedInputs(pipeline);
  const processors = pipelineProcessors(pipeline, surroundings.view.derive(clusterUid));
  return {
    destination: withinSizeLimit({
      key: pipelineKey(pipeline),
      wants,
      takesUnknown: true,
      branches: [{ signal, name: pipelineName(pipeline), processors, exporters: [exporter] }],
      extensions: extension && [extension],
      additionalMetrics: wants.runtime && spec.input?.runtime?.additionalMetrics,
      expiry,
    }),
    warnings: [...warnings, ...(spec.input?.istio?.enabled ? [ISTIO] : []), ...switchedOff(surroundings, wants)],
  };
}
