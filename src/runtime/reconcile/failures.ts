import { hasCode, messageOf } from "../../kube/errors.ts";
import type { Failure } from "../controller.ts";
import { Refusal, Waiting } from "../problems.ts";
import { Occupied } from "./apply.ts";
import { Contested } from "./repairs.ts";

function reasonFor(error: unknown): string {
  if (error instanceof Occupied) return "ChildOwnedElsewhere";
  if (error instanceof Contested) return "ChildContested";
  return hasCode(error, 403) ? "Forbidden" : "ReconcileError";
}

/** Sorts an error into "fix your spec", "waiting for something" and "will retry". */
export function failureOf(error: unknown): Failure {
  const message = messageOf(error);
  if (error instanceof Refusal) return { state: "stalled", reason: error.reason, message, problems: error.problems };
  if (error instanceof Waiting) return { state: "waiting", reason: error.reason, message, problems: [] };
  return { state: "failing", reason: reasonFor(error), message, problems: [] };
}
