// How one resource stands, from its status and its metadata.
import { compareText } from "../kube/json.ts";
import { type Custom, conditionOf } from "../runtime/api/resource.ts";
import { MANAGE } from "../runtime/keys.ts";

/** Worst first. */
export const STATES = [
  "Stalled",
  "NotReady",
  "Degraded",
  "Pending",
  "Warning",
  "Paused",
  "Unmanaged",
  "Ready",
] as const;
export type State = (typeof STATES)[number];

export interface Standing {
  readonly kind: string;
  readonly namespace?: string;
  readonly name: string;
  readonly state: State;
  readonly reason: string;
  /** What is wrong, and the remedy. */
  readonly message: string;
  readonly conditions: readonly {
    readonly type: string;
    readonly status: string;
    readonly reason: string;
    readonly message: string;
  }[];
}

type Verdict = Pick<Standing, "state" | "reason" | "message">;

const UNSEEN =
  "No operator has reported on this version. Check that one runs, that its --controllers and selectors take this resource, and that the CRD is Signalbox's (--install-crds=adopt).";

const UNMANAGED: Verdict = {
  state: "Unmanaged",
  reason: "Unmanaged",
  message: `It is marked for another operator, or for none. The label ${MANAGE}=true hands it to Signalbox.`,
};

/** Who is meant to report on a resource: we are, another operator is, or nobody, as for a template. */
export type Reporter = "signalbox" | "other" | "nobody";

function verdictOn(object: Custom, reporter: Reporter): Verdict {
  if (reporter === "other") return UNMANAGED;
  if (reporter === "nobody") return { state: "Ready", reason: "Stored", message: "" };
  const isTrue = (type: string): boolean => conditionOf(object, type)?.status === "True";
  const from = (state: State, type: string): Verdict => {
    const { reason = "", message = "" } = conditionOf(object, type) ?? {};
    return { state, reason, message };
  };
  if (isTrue("Paused")) return from("Paused", "Paused");
  const ready = conditionOf(object, "Ready");
  const { generation, deletionTimestamp, finalizers = [] } = object.metadata;
  const isCurrent = ready && (ready.observedGeneration ?? generation) === generation;
  // A clean-up that fails says why in its own status.
  if (deletionTimestamp && !(isCurrent && ready.status !== "True")) {
    const message = `Its deletion waits for ${finalizers.join(" and ")}. Check that an operator runs; if Signalbox is gone for good, run signalbox uninstall.`;
    return { state: "Pending", reason: "Deleting", message };
  }
  if (!isCurrent) return { state: "Pending", reason: "NotReconciled", message: UNSEEN };
  if (ready.status !== "True") return from(isTrue("Stalled") ? "Stalled" : "NotReady", "Ready");
  // Only a condition whose name says that true is good can be judged here.
  const unhealthy = object.status?.conditions?.find(
    ({ type, status }) => status === "False" && /(Healthy|Flowing|Synchronized)$/.test(type),
  );
  if (unhealthy) return from("Degraded", unhealthy.type);
  return isTrue("Warning") ? from("Warning", "Warning") : from("Ready", "Ready");
}

export function standingOf(object: Custom, reporter: Reporter = "signalbox"): Standing {
  const { namespace, name } = object.metadata;
  const conditions = (object.status?.conditions ?? []).map(({ type, status, reason = "", message = "" }) => ({
    type,
    status,
    reason,
    message,
  }));
  return { kind: object.kind, namespace, name, ...verdictOn(object, reporter), conditions };
}

export function problemsFirst(a: Standing, b: Standing): number {
  return (
    STATES.indexOf(a.state) - STATES.indexOf(b.state) ||
    compareText(a.kind, b.kind) ||
    compareText(a.namespace ?? "", b.namespace ?? "") ||
    compareText(a.name, b.name)
  );
}
