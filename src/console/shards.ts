import type { Lease } from "../kube/kinds.ts";
import { claimsIn, remitIn } from "../runtime/shards/group.ts";
import { PARTITION_COUNT } from "../runtime/shards/partitions.ts";
import type { ShardRow } from "./api.ts";

/** Who holds what, from the operator's Leases. */
export function shardRows(leases: readonly Lease[]): ShardRow[] {
  return leases.flatMap((lease) => {
    const remit = remitIn(lease);
    if (!remit) return [];
    const selector = remit.selector || "all resources";
    if (lease.spec?.holderIdentity) return [{ selector, replica: lease.spec.holderIdentity, holds: "everything" }];
    const members = Object.entries(claimsIn(lease)).flatMap(([member, partitions]) => {
      const replica = leases.find(({ metadata }) => metadata.name === member)?.spec?.holderIdentity;
      return replica ? [{ selector, replica, holds: `${partitions.length} of ${PARTITION_COUNT} partitions` }] : [];
    });
    return members.length > 0 ? members : [{ selector, replica: "none", holds: "nothing" }];
  });
}
