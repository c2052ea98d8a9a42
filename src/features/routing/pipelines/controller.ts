import { Job } from "../../../kube/kinds.ts";
import { type Custom, conditionOf } from "../../../runtime/api/resource.ts";
import {
  type ConditionSpec,
  type Controller,
  defineController,
  type Plan,
  type Readiness,
} from "../../../runtime/controller.ts";
import { formatProblem, formatProblems, type Problem } from "../../../runtime/problems.ts";
import type { View } from "../../../runtime/view.ts";
import type { Fleet } from "../api/gateway.ts";
import type { Role, Signal } from "../api/names.ts";
import { type Catalog, READS, SHARDING } from "../catalog.ts";
import { accepted, type Destination } from "../destination.ts";
import { type Health, healthOf } from "../fleet/observed.ts";
import { type FlowBoard, pipelineFlowCondition } from "../flow/conditions.ts";
import { watchExpiry } from "../outputs/tls.ts";
import { PIPELINE_KINDS, pipelineName } from "./kinds.ts";
import { UNSUPPORTED_OUTPUT } from "./resolve.ts";
import { hasPassed, validationJob } from "./validation.ts";

const FLOW = "TelemetryFlowHealthy";

function condition(type: string, holds: boolean, reason: string, message: string): ConditionSpec {
  return { type, status: holds ? "True" : "False", reason, message };
}

function healthCondition(
  view: View,
  part: "Gateway" | "Agent",
  { namespace }: Fleet,
  roles: readonly Role[],
): ConditionSpec {
  const states = roles.map((role) => view.derive(healthOf, namespace, role));
  const worst: Health = (["down", "rolling"] as const).find((state) => states.includes(state)) ?? "ready";
  const [reason, message] = {
    ready: [`${part}Ready`, "The collectors are ready."],
    rolling: ["RolloutInProgress", "The collectors are being replaced."],
    down: [`${part}NotReady`, `Some collectors in the namespace ${namespace} are not ready.`],
  }[worst] as [string, string];
  return condition(`${part}Healthy`, worst !== "down", reason, message);
}

const NO_AGENT = condition("AgentHealthy", true, "AgentNotRequired", "No input needs an agent.");

function configured(
  view: View,
  signal: Signal,
  fleet: Fleet,
  { wants }: Destination,
  expiring: Problem | undefined,
): ConditionSpec[] {
  const agents: Role[] = fleet.inputs.otlp || fleet.inputs.fluentForward ? ["agent"] : [];
  const readers: Role[] = wants.runtime ? ["reader", "cluster"] : ["reader"];
  const agent =
    (wants.logs ?? wants.prometheus ?? wants.runtime) ? healthCondition(view, "Agent", fleet, readers) : NO_AGENT;
  return [
    expiring
      ? condition("ConfigurationGenerated", true, "TLSCertificateAboutToExpire", formatProblem(expiring))
      : condition(
          "ConfigurationGenerated",
          true,
          "GatewayConfigured",
          "The pipeline is part of the collectors' config.",
        ),
    healthCondition(view, "Gateway", fleet, fleet.gateway ? [...agents, "gateway"] : agents),
    ...(signal === "traces" ? [] : [agent]),
  ];
}

function notConfigured(signal: Signal, { reason, message }: Readiness): ConditionSpec[] {
  const see = "See the ConfigurationGenerated condition.";
  return [
    condition("ConfigurationGenerated", false, reason, message),
    condition("GatewayHealthy", false, "GatewayConfigurationNotGenerated", see),
    ...(signal === "traces" ? [] : [NO_AGENT]),
    condition(FLOW, false, "ConfigurationNotGenerated", see),
  ];
}

/** The validation Job is the pipeline's child and not the gateway's, so that a refused one holds up nobody else. */
export function pipelineController(signal: Signal, catalog: Catalog, flows: FlowBoard, image: string): Controller {
  const leftOut = (readiness: Readiness): Plan<never> => ({ readiness, conditions: notConfigured(signal, readiness) });
  return defineController({
    resource: PIPELINE_KINDS[signal],
    reads: READS,
    owns: [Job],
    sharding: SHARDING,
    plan(resource, view) {
      const { spec, metadata } = resource;
      const pipeline = { signal, name: metadata.name, spec };
      const fleet = catalog.requireFleet(view);
      const resolution = catalog.resolvePipeline(view, pipeline);
      if (!resolution.destination && resolution.reason === UNSUPPORTED_OUTPUT) {
        const unsupportedMode = spec.output.custom !== undefined || Boolean(spec.filters?.length);
        const readiness = {
          state: "stalled",
          reason: resolution.reason,
          message: formatProblems(resolution.problems),
        } as const;
        return { ...leftOut(readiness), status: { unsupportedMode } };
      }
      const { destination, warnings } = accepted(resolution);
      const { warning, recheckInMs } = watchExpiry(destination.expiry, view.now());
      const job = validationJob(pipeline, fleet, image);
      const common = {
        children: job ? [job] : [],
        warnings: [...warnings, ...(warning ? [warning] : [])],
        recheckInMs,
      };
      if (job && view.live && !hasPassed(view, job)) {
        const message = `The Job ${fleet.namespace}/${job.metadata.name} is checking the OTTL. Any earlier version runs until then.`;
        return { ...common, ...leftOut({ state: "waiting", reason: "ValidationPending", message }) };
      }
      const flow = pipelineFlowCondition(
        view.posted(flows, pipelineName(pipeline)),
        conditionOf(resource as Custom, FLOW),
      );
      return {
        ...common,
        readiness: catalog.readinessOf(view, destination),
        conditions: [...configured(view, signal, fleet, destination, warning), flow],
      };
    },
    onFailure: (_, failure) => ({
      conditions: notConfigured(
        signal,
        failure.state === "failing" ? { ...failure, reason: "ValidationFailed" } : failure,
      ),
    }),
  });
}
