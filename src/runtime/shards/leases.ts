import type { Client } from "../../kube/client.ts";
import { tolerate } from "../../kube/errors.ts";
import { Lease } from "../../kube/kinds.ts";
import { type Labels, manifest } from "../../kube/objects.ts";
import { type CacheContext, Watch } from "../cache/watches.ts";
import { ROLE } from "../keys.ts";

/** A holder stops trusting its Lease this early, which allows for clocks that run at different rates. */
const TRUSTED_FRACTION = 0.8;

export interface LeaseSettings {
  readonly namespace: string;
  readonly durationMs: number;
}

/** Lease times have microseconds. */
function microTime(): string {
  return `${new Date().toISOString().slice(0, -1)}000Z`;
}

export function newLease(name: string, { namespace }: LeaseSettings, labels: Labels): Lease {
  return manifest(Lease, { metadata: { name, namespace, labels }, spec: {} });
}

/** Creates the Lease, or replaces exactly the version that it came from. Undefined if somebody else got there first. */
export function swap(client: Client, lease: Lease, settings: LeaseSettings): Promise<Lease | undefined> {
  const options = { signal: AbortSignal.timeout(Math.ceil(settings.durationMs / 2)) };
  const written = lease.metadata.resourceVersion
    ? client.replace(Lease, lease, options)
    : client.create(Lease, lease, options);
  return written.catch(tolerate(404, 409));
}

export function readLease(
  client: Client,
  name: string,
  { namespace, durationMs }: LeaseSettings,
): Promise<Lease | undefined> {
  return client.get(Lease, { namespace, name }, AbortSignal.timeout(Math.ceil(durationMs / 2)));
}

/** This process's hold on one Lease. It is judged by the monotonic clock, from the moment each renewal was sent. */
export class Tenure {
  readonly identity: string;
  readonly #client: Client;
  readonly #settings: LeaseSettings;
  #lease: Lease | undefined;
  #renewedAt = Number.NEGATIVE_INFINITY;

  constructor(client: Client, settings: LeaseSettings, identity: string) {
    this.#client = client;
    this.#settings = settings;
    this.identity = identity;
  }

  /** True from acquiring until it is known to be lost, even while it is not secure. */
  get held(): boolean {
    return this.#lease !== undefined;
  }

  isSecure(): boolean {
    return this.held && performance.now() < this.#renewedAt + this.#settings.durationMs * TRUSTED_FRACTION;
  }

  async acquire(lease: Lease): Promise<boolean> {
    const leaseTransitions = (lease.spec?.leaseTransitions ?? -1) + 1;
    return this.#write({ ...lease, spec: { acquireTime: microTime(), leaseTransitions } });
  }

  /** Renews if that is due. Afterwards `held` is false if the Lease has gone to someone else, or was deleted. */
  async keep(): Promise<void> {
    if (!this.#lease || performance.now() < this.#renewedAt + this.#settings.durationMs / 5) return;
    const { name, uid } = this.#lease.metadata;
    if (await this.#write(this.#lease)) return;
    // The conflict may be with a renewal of our own whose answer was lost.
    const live = await readLease(this.#client, name, this.#settings);
    this.#lease = live?.spec?.holderIdentity === this.identity && live.metadata.uid === uid ? live : undefined;
  }

  /** Stops holding, and gives the Lease as last written. */
  giveUp(): Lease | undefined {
    const lease = this.#lease;
    this.#lease = undefined;
    return lease;
  }

  async #write(lease: Lease): Promise<boolean> {
    const sentAt = performance.now();
    const leaseDurationSeconds = Math.ceil(this.#settings.durationMs / 1000);
    const spec = { ...lease.spec, holderIdentity: this.identity, renewTime: microTime(), leaseDurationSeconds };
    const written = await swap(this.#client, { ...lease, spec }, this.#settings);
    if (written) [this.#lease, this.#renewedAt] = [written, sentAt];
    return written !== undefined;
  }
}

/** Everybody's Leases. One has expired when we have seen no change to it for its duration: no clocks are compared. */
export class LeaseWatch {
  readonly #seen = new Map<string, { readonly lease: Lease; readonly at: number }>();
  readonly #watch: Watch<Lease>;

  constructor(context: CacheContext, namespace: string, onChange: () => void) {
    let listed = new Set<string>();
    this.#watch = new Watch(
      context,
      Lease,
      { namespace, labelSelector: ROLE, timeoutSeconds: 30 },
      {
        begin: () => {
          listed = new Set();
        },
        put: (lease) => {
          const { name, resourceVersion } = lease.metadata;
          listed.add(name);
          if (this.get(name)?.metadata.resourceVersion !== resourceVersion)
            this.#seen.set(name, { lease, at: performance.now() });
          onChange();
        },
        remove: ({ metadata }) => {
          listed.delete(metadata.name);
          this.#seen.delete(metadata.name);
          onChange();
        },
        synced: () => {
          for (const name of this.#seen.keys()) if (!listed.has(name)) this.#seen.delete(name);
        },
      },
    );
  }

  /** @throws NotLoaded or Unreadable */
  require(): void {
    this.#watch.require();
  }

  get(name: string): Lease | undefined {
    return this.#seen.get(name)?.lease;
  }

  all(): Lease[] {
    return [...this.#seen.values()].map(({ lease }) => lease);
  }

  /** Whether this version of a Lease has a holder that may still be working. A version that we have yet to see does. */
  isLive({ metadata, spec }: Lease): boolean {
    if (!spec?.holderIdentity) return false;
    const seen = this.#seen.get(metadata.name);
    if (seen?.lease.metadata.resourceVersion !== metadata.resourceVersion || !seen) return true;
    return performance.now() - seen.at < (spec.leaseDurationSeconds ?? 0) * 1000;
  }
}
