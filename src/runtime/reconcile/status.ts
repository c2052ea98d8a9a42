// From the reports of a pass to the status that should be stored.
import { type JsonObject, sameJson } from "../../kube/json.ts";
import { timestamp } from "../../kube/objects.ts";
import { admit } from "../api/admit.ts";
import type { CommonStatus, Condition, Custom } from "../api/resource.ts";
import type { Structural } from "../api/structural.ts";
import type { ConditionSpec, Readiness, Report } from "../controller.ts";
import { PAUSED } from "../keys.ts";
import { formatProblems, type Problem } from "../problems.ts";

const LONGEST_MESSAGE = 4000;
const RUNTIME_CONDITIONS = new Set(["Ready", "Reconciling", "Stalled", "Paused", "Warning"]);
const RECONCILED: Readiness = { state: "ready", reason: "Reconciled", message: "Everything is as the spec asks." };

export type Status = CommonStatus & JsonObject;

export interface Summary {
  readonly readiness: Readiness;
  readonly status: JsonObject;
  readonly conditions: readonly ConditionSpec[];
  readonly warnings: readonly Problem[];
  readonly recheckInMs: number;
}

export function summarize(reports: readonly Report<unknown>[]): Summary {
  const conditions = new Map(
    reports.flatMap((report) => report.conditions ?? []).map((condition) => [condition.type, condition]),
  );
  return {
    readiness: reports.findLast((report) => report.readiness)?.readiness ?? RECONCILED,
    status: Object.assign({}, ...reports.map((report) => report.status)),
    conditions: [...conditions.values()],
    warnings: reports.flatMap((report) => report.warnings ?? []),
    recheckInMs: Math.min(...reports.map((report) => report.recheckInMs ?? Number.POSITIVE_INFINITY)),
  };
}

/** What a failed pass starts from: the stored fields, and the kind's own conditions. */
export function carriedOver({ status }: Custom): Required<Pick<Report<unknown>, "status" | "conditions">> {
  const { conditions = [], observedGeneration: _, ...fields } = status ?? {};
  return { status: fields, conditions: conditions.filter(({ type }) => !RUNTIME_CONDITIONS.has(type)) };
}

const ABNORMAL: Record<Readiness["state"], string | undefined> = {
  ready: undefined,
  waiting: "Reconciling",
  failing: "Reconciling",
  stalled: "Stalled",
};

function stamped(object: Custom, now: number, spec: ConditionSpec): Condition {
  const previous = object.status?.conditions?.find(({ type, status }) => type === spec.type && status === spec.status);
  const message =
    spec.message?.length > LONGEST_MESSAGE ? `${spec.message.slice(0, LONGEST_MESSAGE).toWellFormed()}…` : spec.message;
  return {
    ...spec,
    message,
    lastTransitionTime: previous?.lastTransitionTime ?? timestamp(now),
    observedGeneration: object.metadata.generation,
  };
}

/** The conditions follow kstatus: `Ready` always, and the abnormal ones only while they are true. */
export function statusFrom(object: Custom, { readiness, status, conditions, warnings }: Summary, now: number): Status {
  const { state, reason, message } = readiness;
  const specs = conditions.filter(({ type }) => type !== "Ready");
  specs.push({
    ...conditions.find(({ type }) => type === "Ready"),
    type: "Ready",
    status: state === "ready" ? "True" : "False",
    reason,
    message,
  });
  const abnormal = ABNORMAL[state];
  if (abnormal) specs.push({ type: abnormal, status: "True", reason, message });
  if (warnings.length > 0)
    specs.push({ type: "Warning", status: "True", reason: "NeedsAttention", message: formatProblems(warnings) });
  return {
    ...status,
    observedGeneration: object.metadata.generation,
    conditions: specs.map((spec) => stamped(object, now, spec)),
  };
}

export function pausedStatus(object: Custom, now: number): Status {
  const message = `Nothing is written for this resource while it has the annotation ${PAUSED}: "true".`;
  const others = object.status?.conditions?.filter(({ type }) => type !== "Paused") ?? [];
  return {
    ...object.status,
    conditions: [...others, stamped(object, now, { type: "Paused", status: "True", reason: "Paused", message })],
  };
}

export interface StatusRules {
  /** The schema of a CRD that may keep less than ours. */
  readonly servedSchema?: Structural;
  readonly stampField?: string;
}

/** The status to write; undefined if the stored one already says all of it that the CRD can keep. */
export function statusToWrite(
  stored: Status | undefined,
  wanted: Status,
  { servedSchema, stampField }: StatusRules,
  now: number,
): Status | undefined {
  const keepable = (status: Status): Status =>
    servedSchema ? (admit(servedSchema, status, []).value as Status) : status;
  const withStamp = (stamp: unknown): Status => keepable(stampField ? { ...wanted, [stampField]: stamp } : wanted);
  return sameJson(stored ?? {}, withStamp(stampField && stored?.[stampField])) ? undefined : withStamp(timestamp(now));
}
