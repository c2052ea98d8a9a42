import { hostname } from "node:os";
import { messageOf } from "../../kube/errors.ts";
import { Lease } from "../../kube/kinds.ts";
import { pause } from "../../kube/time.ts";
import type { CacheContext } from "../cache/watches.ts";
import { ROLE } from "../keys.ts";
import { type LeaseSettings, newLease, readLease, Tenure } from "./leases.ts";

/** Shared by all who announce themselves, so that one that is killed leaves no Lease of its own behind. */
const NAME = "signalbox-presence";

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
  while (!signal.aborted) {
    await renew().catch((error: unknown) => {
      if (failures++ === 0)
        log.warn(
          { error: messageOf(error) },
          "without a Lease, `signalbox uninstall` cannot tell that this is running",
        );
    });
    await pause(settings.durationMs / 3, signal);
  }
  const held = tenure.giveUp()?.metadata;
  if (!held) return;
  // If this fails, another operator has renewed the Lease, or else it lapses by itself.
  await client.delete(Lease, held, { preconditions: { resourceVersion: held.resourceVersion } }).catch(() => {});
}
