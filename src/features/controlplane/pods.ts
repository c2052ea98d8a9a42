// Tenants' Pods and volumes, which StatefulSets make, and so are nobody's planned children.
import { PersistentVolumeClaim, Pod } from "../../kube/kinds.ts";
import { narrow } from "../../kube/objects.ts";
import { fromLabels } from "../../kube/selectors.ts";
import type { View } from "../../runtime/view.ts";
import {
  isMemberClaim,
  ordinalOf,
  PART_OF,
  PART_OF_LABEL,
  type Role,
  roleLabels,
  type Tenant,
  workloadName,
} from "./api/names.ts";

const OF_TENANTS = { name: PART_OF, labelSelector: `${PART_OF_LABEL}=${PART_OF}` };

export const TenantPod = narrow(Pod, OF_TENANTS, ({ spec: _, ...rest }) => rest);
export const TenantClaim = narrow(PersistentVolumeClaim, OF_TENANTS);

/** Those of the component's StatefulSet. A copy made for debugging may have their labels, but not their names. */
export function podsOf(tenant: Tenant, role: Role, view: View): readonly Pod[] {
  return view
    .list(TenantPod, { namespace: tenant.namespace, selector: fromLabels(roleLabels(tenant, role)) })
    .filter(({ metadata: { name } }) => name === `${workloadName(tenant, role)}-${ordinalOf(name) || 0}`);
}

export function claimsOf(tenant: Tenant, view: View): readonly PersistentVolumeClaim[] {
  return view
    .list(TenantClaim, { namespace: tenant.namespace, selector: fromLabels(roleLabels(tenant, "etcd")) })
    .filter((claim) => isMemberClaim(tenant, claim));
}

export function isReady({ metadata, status }: Pod): boolean {
  const ready = status?.conditions?.some((condition) => condition.type === "Ready" && condition.status === "True");
  return ready === true && !metadata.deletionTimestamp;
}

/** Why a Pod is not ready, as a sentence. */
export function troubleOf({ metadata, status }: Pod): string {
  const say = (what: string): string => `Pod ${metadata.name} ${what.replace(/\.$/, "")}.`;
  if (metadata.deletionTimestamp) return say("is stopping");
  const unscheduled = status?.conditions?.find(({ type, status }) => type === "PodScheduled" && status === "False");
  if (unscheduled) return say(`cannot be scheduled: ${unscheduled.message}`);
  const container = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])].find(
    ({ ready }) => !ready,
  );
  const ended = container?.state?.terminated ?? container?.lastState?.terminated;
  const last = ended ? ` after exit code ${ended.exitCode} (${ended.reason}). See its log` : "";
  if (container?.state?.running) return say(`runs but is not ready${last}`);
  return say(`is in ${container?.state?.waiting?.reason ?? status?.phase ?? "Pending"}${last}`);
}
