import { timestamp } from "../../../kube/objects.ts";
import type { Condition } from "../../../runtime/api/resource.ts";
import type { FluentdConfigObject } from "../api/names.ts";
import { type Complaint, formatComplaint } from "../compile/draft.ts";
import type { Verdict } from "./source.ts";

/** The whole status that a verdict gives one FluentdConfig. It holds nothing that could differ from node to node. */
export function statusFor(
  object: FluentdConfigObject,
  { error, warnings }: Verdict,
  now: number,
): NonNullable<FluentdConfigObject["status"]> {
  const { name, generation: observedGeneration } = object.metadata;
  const isOwn = ({ place }: Complaint): boolean =>
    !place || (place.document.kind === "FluentdConfig" && place.document.name === name);
  const condition = (type: string, status: Condition["status"], reason: string, message: string): Condition => {
    const before = object.status?.conditions?.find((one) => one.type === type);
    const lastTransitionTime = before?.status === status ? before.lastTransitionTime : timestamp(now);
    return { type, status, reason, message, observedGeneration, lastTransitionTime };
  };
  if (error) {
    const [reason, message] = [isOwn(error) ? "InvalidSpec" : "OtherConfigInvalid", formatComplaint(error)];
    return {
      observedGeneration,
      conditions: [condition("Ready", "False", reason, message), condition("Stalled", "True", reason, message)],
      error: isOwn(error)
        ? { message: error.message, line: error.place?.line, column: error.place?.column }
        : undefined,
    };
  }
  const shown = warnings.filter(isOwn).map(formatComplaint).join(" ");
  const ready = condition("Ready", "True", "Reconciled", "The config is valid.");
  return { observedGeneration, conditions: shown ? [ready, condition("Warning", "True", "NoEffect", shown)] : [ready] };
}
