// How `uninstall` can tell that an operator is running.
import type { Client } from "../kube/client.ts";
import { tolerate } from "../kube/errors.ts";
import { Lease } from "../kube/kinds.ts";
import { ROLE } from "../runtime/keys.ts";

/** By this machine's clock, which is good enough for a report. */
export function isFresh({ spec }: Lease, now: number): boolean {
  return (
    Boolean(spec?.holderIdentity) && now < Date.parse(spec?.renewTime ?? "") + (spec?.leaseDurationSeconds ?? 0) * 1000
  );
}

/** Who renewed one of our Leases a moment ago: in any namespace, or in the given one if this user may see no more. */
export async function runningOperators(client: Client, namespace: string, now: number): Promise<string[]> {
  const leases =
    (await client.list(Lease, { labelSelector: ROLE }).catch(tolerate(403))) ??
    (await client.list(Lease, { labelSelector: ROLE, namespace }));
  return leases
    .filter((lease) => isFresh(lease, now))
    .map(({ metadata, spec }) => `${spec?.holderIdentity} in ${metadata.namespace}`);
}
