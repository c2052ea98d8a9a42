// A flow in the words of a status. No message holds a count, so a status is written only when the state changes.
import type { Condition } from "../../../runtime/api/resource.ts";
import type { Board } from "../../../runtime/board.ts";
import type { ConditionSpec } from "../../../runtime/controller.ts";
import type { Flow } from "./tracker.ts";

export type FlowBoard = Board<Flow>;

/** The key of the flow from the agents to the gateway. */
export const FORWARDING = "_gateway";

type Wording = Readonly<Record<Flow["state"], readonly [status: Condition["status"], reason: string]>>;

const MESSAGES: Record<Flow["state"], (output: string) => string> = {
  flowing: () => "Data is being delivered.",
  idle: () => "No data has been seen lately.",
  stalled: (output) => `Data is waiting for ${output}, and none is getting through.`,
  "dropping-some": (output) =>
    `Some data for ${output} is being dropped: the backend refuses it, or its queue is full.`,
  "dropping-all": (output) => `All data for ${output} is being dropped: the backend refuses it, or its queue is full.`,
  throttled: () => "The collectors are refusing data, most likely for lack of memory.",
  unreachable: () => "The operator cannot read the collectors' metrics on port 8888.",
};

const OURS: Wording = {
  flowing: ["True", "Flowing"],
  idle: ["Unknown", "NoData"],
  stalled: ["False", "Stalled"],
  "dropping-some": ["False", "Dropping"],
  "dropping-all": ["False", "Dropping"],
  throttled: ["False", "Throttled"],
  unreachable: ["Unknown", "ProbingFailed"],
};

const KYMAS: Wording = {
  flowing: ["True", "FlowHealthy"],
  idle: ["True", "FlowHealthy"],
  stalled: ["False", "GatewayBufferFillingUp"],
  "dropping-some": ["False", "GatewaySomeTelemetryDataDropped"],
  "dropping-all": ["False", "GatewayAllTelemetryDataDropped"],
  throttled: ["False", "GatewayThrottling"],
  unreachable: ["Unknown", "GatewayProbingFailed"],
};

/** Until something is known, what the status said of the flow stands. */
function conditionFor(
  type: string,
  wording: Wording,
  flow: Flow | undefined,
  current: Condition | undefined,
): ConditionSpec {
  if (!flow && current && Object.values(wording).some(([, reason]) => reason === current.reason))
    return { type, status: current.status, reason: current.reason, message: current.message };
  const { state, outputs = [] } = flow ?? { state: "idle" };
  const [status, reason] = wording[state];
  const named = outputs.filter(Boolean);
  return {
    type,
    status,
    reason,
    message: MESSAGES[state](named.length > 0 ? `the output ${named.join(" and ")}` : "the backend"),
  };
}

export function flowCondition(flow: Flow | undefined, current: Condition | undefined): ConditionSpec {
  return conditionFor("Flowing", OURS, flow, current);
}

export function pipelineFlowCondition(flow: Flow | undefined, current: Condition | undefined): ConditionSpec {
  return conditionFor("TelemetryFlowHealthy", KYMAS, flow, current);
}
