import { isFresh } from "../inspect/presence.ts";
import type { Lease } from "../kube/kinds.ts";
import { claimsIn, type Remit, remitIn } from "../runtime/shards/group.ts";
import { PARTITION_COUNT } from "../runtime/shards/partitions.ts";
import type { ShardRow } from "./api.ts";

/** @param kindsDiffer Whether groups differ in their kinds, as with a Deployment for each feature. */
function describeRemit({ kinds, namespaces, namespaceSelector, selector }: Remit, kindsDiffer: boolean): string {
  const parts = [
    kindsDiffer && `${kinds[0]}${kinds.length > 1 ? ` and ${kinds.length - 1} more` : ""}`,
    selector,
    namespaces.length > 0 && `in ${namespaces.join(", ")}`,
    namespaceSelector && `in namespaces with ${namespaceSelector}`,
  ];
  return parts.filter(Boolean).join("; ") || "all resources";
}

/** Who holds what, from the operator's Leases. A replica whose Lease has lapsed holds nothing. */
export function shardRows(leases: readonly Lease[], now: number): ShardRow[] {
  const holderOf = (lease: Lease | undefined): string | undefined =>
    lease && isFresh(lease, now) ? lease.spec?.holderIdentity : undefined;
  const kindsDiffer = new Set(leases.flatMap((lease) => remitIn(lease)?.kinds.join() ?? [])).size > 1;
  return leases.flatMap((lease) => {
    const remit = remitIn(lease);
    if (!remit) return [];
    const selector = describeRemit(remit, kindsDiffer);
    const leader = holderOf(lease);
    if (leader) return [{ selector, replica: leader, holds: "everything" }];
    const members = Object.entries(claimsIn(lease)).flatMap(([member, partitions]) => {
      const replica = holderOf(leases.find(({ metadata }) => metadata.name === member));
      return replica ? [{ selector, replica, holds: `${partitions.length} of ${PARTITION_COUNT} partitions` }] : [];
    });
    return members.length > 0 ? members : [{ selector, replica: "none", holds: "nothing" }];
  });
}
