// The record of the latest rollout. It lives in the cluster, so that a restarted operator carries on where it was.
import { canonicalJson } from "../../../kube/json.ts";
import { Secret } from "../../../kube/kinds.ts";
import { manifest } from "../../../kube/objects.ts";
import { secretData, secretText } from "../../../kube/secrets.ts";
import type { Readiness } from "../../../runtime/controller.ts";
import type { View } from "../../../runtime/view.ts";
import type { PipelineSpec } from "../api/pipelines.ts";
import { labelsOf } from "./observed.ts";

/** A Secret, since its digests are of credentials and a pipeline's spec may hold some. */
export const LEDGER_NAME = "telemetry-rollout";
const KEY = "v1.json";

/** A digest of each destination, by its key. */
export type Members = Readonly<Record<string, string>>;

/** One version of all the collectors. */
export interface Release {
  /** A digest of the Pod templates. */
  readonly revision: string;
  readonly members: Members;
  readonly pipelines: Readonly<Record<string, PipelineSpec>>;
  /** The names of the Secrets that hold its configs. */
  readonly configs: readonly string[];
}

export interface Ledger extends Release {
  readonly phase: "rolling" | "stalled" | "complete";
  readonly startedAt: number;
  /** Versions with which a collector could not start. */
  readonly refused: Members;
  /** Since when a different release has been wanted. */
  readonly pendingSince?: number;
  /** Until this one is complete: the last that was, which some Pods still run. */
  readonly previous?: Pick<Release, "members" | "configs">;
}

export function ledgerSecret(namespace: string, ledger: Ledger): Secret {
  const metadata = { name: LEDGER_NAME, namespace, labels: labelsOf("rollout") };
  return manifest(Secret, { metadata, data: secretData({ [KEY]: canonicalJson(ledger) }) });
}

export const BLANK_LEDGER: Ledger = {
  revision: "",
  members: {},
  pipelines: {},
  configs: [],
  refused: {},
  phase: "complete",
  startedAt: 0,
};

/** A missing or damaged one is blank, which costs at most one rollout that does not wait its turn. */
export function readLedger(secret: Secret | undefined): Ledger {
  try {
    return { ...BLANK_LEDGER, ...JSON.parse(secretText(secret, KEY) ?? "{}") };
  } catch {
    return BLANK_LEDGER;
  }
}

export function ledgerIn(view: View, namespace: string): Ledger {
  return readLedger(view.get(Secret, { namespace, name: LEDGER_NAME }));
}

/** What was added, edited or removed since the last complete rollout. */
export function changedMembers({ members, previous }: Ledger): string[] {
  const before = previous?.members ?? {};
  return Object.keys({ ...before, ...members })
    .filter((key) => before[key] !== members[key])
    .sort();
}

export function memberReadiness(view: View, namespace: string, key: string, digest: string): Readiness {
  const ledger = view.derive(ledgerIn, namespace);
  if (ledger.refused[key] === digest) {
    const message =
      "A collector could not start an exporter of this version, so it is left out. Most likely it cannot read a certificate that an output's tls names: issue that again.";
    return { state: "stalled", reason: "RefusedByCollector", message };
  }
  const carried = ledger.members[key] === digest;
  if (carried && (ledger.phase === "complete" || ledger.previous?.members[key] === digest))
    return { state: "ready", reason: "Reconciled", message: "Every collector runs this version." };
  if (carried && ledger.phase === "stalled") {
    const message = `The collectors with this version, in the namespace ${namespace}, did not become ready. Those before them carry on.`;
    return { state: "stalled", reason: "RolloutStalled", message };
  }
  return { state: "waiting", reason: "RollingOut", message: "This version is on its way to the collectors." };
}
