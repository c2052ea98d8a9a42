// A component's `patches`, laid over its StatefulSet and its Service.
import { isRecord, type JsonObject, sameJson } from "../../../kube/json.ts";
import type { Service, StatefulSet } from "../../../kube/kinds.ts";
import { MergeError, strategicMerge } from "../../../kube/strategic-merge.ts";
import { admit } from "../../../runtime/api/admit.ts";
import { core } from "../../../runtime/api/fields.ts";
import { structural } from "../../../runtime/api/structural.ts";
import { Refusal } from "../../../runtime/problems.ts";
import { ASK_FOR_TRUST } from "../../../workloads/node-access.ts";

/** The fields that the operator depends on. Where one is a map, a patch may add to it. */
const PROTECTED = {
  StatefulSet: [
    "metadata.name",
    "metadata.namespace",
    "metadata.labels",
    "spec.replicas",
    "spec.ordinals",
    "spec.selector",
    "spec.serviceName",
    "spec.podManagementPolicy",
    "spec.updateStrategy.type",
    "spec.volumeClaimTemplates",
    "spec.persistentVolumeClaimRetentionPolicy",
    "spec.template.metadata.labels",
  ],
  Service: ["metadata.name", "metadata.namespace", "metadata.labels", "spec.selector", "spec.type"],
} as const;

const SPECS = { StatefulSet: core("StatefulSetSpec"), Service: core("ServiceSpec") };

export type PatchedKind = keyof typeof PROTECTED;

function valueAt(object: unknown, path: string): unknown {
  return path.split(".").reduce((value, key) => (isRecord(value) ? value[key] : undefined), object);
}

function isKept(path: string, before: unknown, after: unknown): boolean {
  if (!path.endsWith(".labels") || !isRecord(before) || !isRecord(after)) return sameJson(before, after);
  return Object.entries(before).every(([key, value]) => after[key] === value);
}

function applyOne<T>(kind: PatchedKind, object: T, patch: JsonObject, index: number): T {
  const at = `spec.patches[${index}]`;
  const { apiVersion: _, kind: __, ...body } = patch;
  const stray = Object.keys(body).find((key) => key !== "metadata" && key !== "spec");
  if (stray)
    throw new Refusal({
      field: `${at}.${stray}`,
      problem: `is not part of a ${kind}`,
      remedy: "Start at metadata or spec.",
    });
  let result: T;
  try {
    result = strategicMerge(kind, object, body);
  } catch (error) {
    if (!(error instanceof MergeError)) throw error;
    throw new Refusal({ field: `${at}.${error.path}`, problem: error.message, remedy: "Add it." });
  }
  const changed = PROTECTED[kind].find((path) => !isKept(path, valueAt(object, path), valueAt(result, path)));
  if (changed)
    throw new Refusal({
      field: `${at}.${changed}`,
      problem: "is managed by the operator",
      remedy: "Leave it out of the patch.",
    });
  const { invalid, unknown } = admit(structural(SPECS[kind]), valueAt(result, "spec"), [
    "spec",
    "patches",
    index,
    "spec",
  ]);
  if (invalid.length + unknown.length > 0) throw new Refusal([...unknown, ...invalid]);
  return result;
}

const kindOf = (patch: JsonObject): unknown => patch.kind ?? "StatefulSet";

/** @throws Refusal if a patch is for a kind that the component does not have. */
export function checkPatchKinds(patches: readonly JsonObject[] = [], kinds: readonly PatchedKind[]): void {
  const index = patches.findIndex((patch) => !kinds.some((kind) => kind === kindOf(patch)));
  if (index < 0) return;
  throw new Refusal({
    field: `spec.patches[${index}].kind`,
    problem: "is not a kind that can be patched in this component",
    remedy: `Use ${kinds.join(" or ")}.`,
  });
}

export function patched<T extends StatefulSet | Service>(object: T, patches: readonly JsonObject[] = []): T {
  const kind = object.kind as PatchedKind;
  return patches.reduce<T>(
    (result, patch, i) => (kindOf(patch) === kind ? applyOne(kind, result, patch, i) : result),
    object,
  );
}

export function patchedService(
  service: Service,
  patches: readonly JsonObject[] | undefined,
  trusted: boolean,
): Service {
  const result = patched(service, patches);
  if (trusted || !result.spec?.externalIPs?.length) return result;
  throw new Refusal({
    field: "spec.patches[].spec.externalIPs",
    problem: "takes every node's traffic to those addresses, which the tenant policy forbids",
    remedy: ASK_FOR_TRUST,
  });
}
