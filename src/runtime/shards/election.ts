import { fenceExpired, type Group, type Strategy, standingClaims, withClaims } from "./group.ts";
import { swap, Tenure } from "./leases.ts";

/** One replica holds the group's Lease and does all of its work; the others stand by. */
export function election(group: Group, identity: string): Strategy {
  const { context, leases, name, settings, share, selector } = group;
  const tenure = new Tenure(context.client, settings, identity);
  share.isSecure = () => tenure.isSecure();

  const stand = async (): Promise<void> => {
    const lease = leases.get(name);
    if (lease && leases.isLive(lease) && lease.spec?.holderIdentity !== identity) return;
    // Replicas that ran with automatic sharding must have let go as well.
    await fenceExpired(group);
    if (Object.keys(await standingClaims(group, lease)).length === 0)
      await tenure.acquire(withClaims(group, lease, {}));
  };

  return {
    heartbeat: () => tenure.keep(),
    async step() {
      if (!tenure.held && share.selector) {
        context.log.warn({ lease: name }, "lost the lead; standing by");
        await share.set(undefined);
      }
      if (!tenure.held) await stand();
      if (tenure.held && !share.selector) {
        context.log.info({ lease: name }, "leading");
        await share.set(selector);
      }
    },
    async leave() {
      const lease = tenure.giveUp();
      if (lease) await swap(context.client, withClaims(group, lease, {}), settings);
    },
  };
}
