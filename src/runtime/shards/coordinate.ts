import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { messageOf } from "../../kube/errors.ts";
import { sameJson } from "../../kube/json.ts";
import type { Selector } from "../../kube/selectors.ts";
import { pause } from "../../kube/time.ts";
import { whenLoaded } from "../cache/loading.ts";
import type { NamespaceChoice } from "../cache/namespaces.ts";
import type { CacheContext } from "../cache/watches.ts";
import { PARTITION } from "../keys.ts";
import { Automatic } from "./automatic.ts";
import { election } from "./election.ts";
import { type Group, groupName, remitOf } from "./group.ts";
import { type LeaseSettings, LeaseWatch } from "./leases.ts";
import { partitionOf } from "./partitions.ts";
import { announcePresence } from "./presence.ts";
import { type OtherGroup, otherGroups, rivalAmong } from "./rivals.ts";
import { Share } from "./share.ts";

export interface ShardSettings {
  /** `alone` waits for no Lease. */
  readonly mode: "alone" | "elected" | "automatic";
  readonly selector: Selector;
  readonly namespaces: NamespaceChoice;
  readonly lease: LeaseSettings;
}

export function createShare({ mode, selector }: ShardSettings): Share {
  const keys = [...new Set(selector.map(({ key }) => key))];
  if (mode !== "automatic") return new Share({ keys });
  return new Share({
    keys: [...keys, PARTITION],
    anchorLabels: (name, labels) => ({ ...labels, [PARTITION]: String(partitionOf(name)) }),
  });
}

/**
 * Keeps the share current, and resolves once that has begun. The function that it resolves to hands the share back:
 * call it after all work has stopped.
 */
export async function coordinate(
  context: CacheContext,
  share: Share,
  kinds: readonly string[],
  settings: ShardSettings,
): Promise<() => Promise<void>> {
  const { mode, selector, lease } = settings;
  if (mode === "alone") {
    await share.set(selector);
    const ended = new AbortController();
    const presence = announcePresence({ ...context, signal: AbortSignal.any([context.signal, ended.signal]) }, lease);
    return () => {
      ended.abort();
      return presence;
    };
  }
  let nudge = new AbortController();
  const leases = new LeaseWatch(context, lease.namespace, () => nudge.abort());
  await whenLoaded(() => leases.require());
  const remit = remitOf(kinds, settings.namespaces, selector);
  const group: Group = { context, name: groupName(remit), remit, selector, settings: lease, leases, share };
  const identity = `${hostname()}_${randomBytes(4).toString("hex")}`;
  const strategy = mode === "automatic" ? new Automatic(group, identity) : election(group, identity);

  let others: OtherGroup[] = [];
  share.rivalFor = (kind, object) => (others.length > 0 ? rivalAmong(others, group, kind, object) : undefined);
  const step = async (): Promise<void> => {
    const current = otherGroups(group);
    if (!sameJson(current, others)) {
      others = current;
      if (others.length > 0)
        context.log.info({ selectors: others.map((other) => other.remit.selector) }, "other shards are at work");
      await share.announce("rivals");
    }
    await strategy.step();
  };

  let running = true;
  const repeat = async (action: () => Promise<void>): Promise<void> => {
    while (running) {
      if (nudge.signal.aborted) nudge = new AbortController();
      const { signal } = nudge;
      const failed = await action().then(
        () => false,
        (error: unknown) =>
          context.log.warn({ error: messageOf(error) }, "a Lease could not be read or written; retrying") ?? true,
      );
      await pause(lease.durationMs / 15, failed && running ? undefined : signal);
    }
  };
  // Apart, since a step may wait long for work to stop, and the Lease must be renewed meanwhile.
  const loops = Promise.all([repeat(() => strategy.heartbeat()), repeat(step)]);
  return async () => {
    running = false;
    nudge.abort();
    await loops;
    await strategy.leave();
  };
}
