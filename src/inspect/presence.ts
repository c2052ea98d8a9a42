// How `uninstall` can tell that an operator is running.
import { hostname } from "node:os";
import type { Client } from "../kube/client.ts";
import { messageOf, tolerate } from "../kube/errors.ts";
import { Lease } from "../kube/kinds.ts";
import { pause } from "../kube/time.ts";
import type { CacheContext } from "../runtime/cache/watches.ts";
import { ROLE } from "../runtime/keys.ts";
import { type LeaseSettings, newLease, readLease, Tenure } from "../runtime/shards/leases.ts";

/** Shared by all who announce themselves, so that one that is killed leaves no Lease of its own behind. */
const NAME = "signalbox-presence";
/** The operator may still be making its namespace. */
const FIRST_RETRY_MS = 200;

/**
 * Keeps a Lease fresh for an operator that needs none to divide its work. Holding it grants nothing.
 * Resolves once the signal has aborted and the Lease is gone. Never rejects.
 */
export async function announcePresence({ client, log, signal }: CacheContext, settings: LeaseSettings): Promise<void> {
  const tenure = new Tenure(client, settings, `${hostname()}_${process.pid}`);
  const renew = async (): Promise<void> => {
    await tenure.keep();
    if (tenure.held) return;
    await tenure.acquire((await readLease(client, NAME, settings)) ?? newLease(NAME, settings, { [ROLE]: "presence" }));
  };
  let failures = 0;
  for (let waitMs = FIRST_RETRY_MS; !signal.aborted; waitMs = Math.min(waitMs * 2, settings.durationMs / 3)) {
    await renew().catch((error: unknown) => {
      if (failures++ === 0)
        log.warn(
          { error: messageOf(error) },
          "without a Lease, `signalbox uninstall` cannot tell that this is running",
        );
    });
    await pause(waitMs, signal);
  }
  const held = tenure.giveUp()?.metadata;
  if (!held) return;
  // If this fails, another operator has renewed the Lease, or else it lapses by itself.
  await client.delete(Lease, held, { preconditions: { resourceVersion: held.resourceVersion } }).catch(() => {});
}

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
