// How content says where it stands, in grafana-operator's conditions.
import type { ConditionSpec, Failure, Readiness, Report } from "../../../runtime/controller.ts";
import type { Extras } from "./kind.ts";
import type { Receipt } from "./ledger.ts";

const MOST_INSTANCES_SHOWN = 5;

/** How a pass went for one instance. */
export interface Outcome {
  readonly instance: string;
  /** What is there now, whether or not this pass put it there. */
  readonly receipt: Receipt | undefined;
  readonly trouble?: Readiness;
  readonly extras?: Extras<unknown>;
  readonly dueInMs?: number;
}

/** The worst comes first. */
const STATES = ["failing", "stalled", "waiting"];

export const synchronizedType = (noun: string): string => `${noun}Synchronized`;

export function outcomeReport(noun: string, outcomes: readonly Outcome[]): Report<unknown> {
  const type = synchronizedType(noun);
  const troubles = outcomes
    .flatMap(({ instance, trouble }) => (trouble ? [{ ...trouble, instance }] : []))
    .sort((a, b) => STATES.indexOf(a.state) - STATES.indexOf(b.state));
  const extras = outcomes.flatMap((outcome) => outcome.extras ?? []);
  const soonest = outcomes.reduce((least, { dueInMs }) => Math.min(least, dueInMs ?? least), Number.POSITIVE_INFINITY);
  const report = {
    status: Object.assign({}, ...extras.map(({ status }) => status)),
    conditions: extras.flatMap(({ conditions }) => conditions ?? []),
    warnings: extras.flatMap(({ warnings }) => warnings ?? []),
    recheckInMs: Number.isFinite(soonest) ? soonest : undefined,
  };
  const [worst] = troubles;
  if (!worst) {
    const message = `${noun} was successfully applied to ${outcomes.length} instances`;
    return {
      ...report,
      conditions: [...report.conditions, { type, status: "True", reason: "ApplySuccessful", message }],
    };
  }
  const shown = troubles
    .slice(0, MOST_INSTANCES_SHOWN)
    .map(({ instance, message }) => `${instance}: ${message.replace(/\.?$/, ".")}`);
  const message = `Not applied to ${troubles.length} of ${outcomes.length} instances. ${shown.join(" ")}`;
  return {
    ...report,
    readiness: { state: worst.state, reason: worst.reason, message },
    conditions: [...report.conditions, { type, status: "False", reason: "ApplyFailed", message }],
  };
}

export function noMatchReport(barred: number): { readiness: Readiness; conditions: ConditionSpec[] } {
  const message =
    barred > 0
      ? "Only instances in other namespaces match, and spec.instanceNamespaces here or spec.contentNamespaces there does not allow it."
      : "No Grafana matches. Check its labels or name, and spec.allowCrossNamespaceImport if it is in another namespace.";
  return {
    readiness: { state: "waiting", reason: "NoMatchingInstance", message },
    conditions: [{ type: "NoMatchingInstance", status: "True", reason: "EmptyAPIReply", message }],
  };
}

export function failureCondition(noun: string, { state, reason, message }: Failure): ConditionSpec {
  if (reason === "NoMatchingFolder") return { type: reason, status: "True", reason: "NotFound", message };
  if (state === "stalled") return { type: "InvalidSpec", status: "True", reason, message };
  return { type: synchronizedType(noun), status: "False", reason: "ApplyFailed", message };
}
