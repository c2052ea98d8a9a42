import { randomBytes } from "node:crypto";
import { sameJson } from "../../kube/json.ts";
import { Lease } from "../../kube/kinds.ts";
import { ROLE } from "../keys.ts";
import {
  claimsIn,
  fenceExpired,
  GROUP,
  type Group,
  membersOf,
  type Strategy,
  standingClaims,
  withClaims,
} from "./group.ts";
import { newLease, readLease, swap, Tenure } from "./leases.ts";
import { divide, inPartitions } from "./partitions.ts";

const GATHERING_MS = 1000;

/**
 * Each replica keeps a Lease of its own alive, and all work out the same division of partitions from the living ones.
 * A partition changes hands only through the table on the group's Lease: its holder stops work and strikes it off, or
 * has its own Lease deleted, and only then does the next one write its claim.
 */
export class Automatic implements Strategy {
  readonly #group: Group;
  readonly #tenure: Tenure;
  /** The name of this replica's Lease. It gets a new one each time it joins, so that old claims never come back. */
  #member = "";
  #joinedAt = 0;
  #held: readonly number[] = [];
  #division: { readonly members: readonly string[]; readonly shares: Map<string, number[]> } | undefined;

  constructor(group: Group, identity: string) {
    this.#group = group;
    this.#tenure = new Tenure(group.context.client, group.settings, identity);
    group.share.isSecure = () => this.#tenure.isSecure();
  }

  heartbeat(): Promise<void> {
    return this.#tenure.keep();
  }

  async step(): Promise<void> {
    const { leases, name, settings } = this.#group;
    if (!this.#tenure.held) await this.#join();
    // A replica that cannot renew is in no position to judge the others.
    if (!this.#tenure.isSecure()) return;
    await fenceExpired(this.#group, this.#member);
    // Replicas that start together should see each other before the first one loads everything.
    if (performance.now() < this.#joinedAt + Math.min(GATHERING_MS, settings.durationMs / 5)) return;
    const wanted = this.#fairShare();
    await this.#hold(this.#held.filter((partition) => wanted.includes(partition)));
    const recorded = claimsIn(leases.get(name))[this.#member] ?? [];
    if (!sameJson(wanted, this.#held) || !sameJson(recorded, this.#held)) await this.#claim(wanted);
  }

  async leave(): Promise<void> {
    const lease = this.#tenure.giveUp();
    if (lease) await this.#group.context.client.delete(Lease, lease.metadata);
  }

  async #join(): Promise<void> {
    const { name, settings } = this.#group;
    await this.#hold([]);
    this.#joinedAt = performance.now();
    this.#member = `${name}-${randomBytes(4).toString("hex")}`;
    await this.#tenure.acquire(newLease(this.#member, settings, { [ROLE]: "member", [GROUP]: name }));
  }

  #fairShare(): readonly number[] {
    const { leases, name } = this.#group;
    const members = [
      ...new Set([this.#member, ...membersOf(leases, name).map(({ metadata }) => metadata.name)]),
    ].sort();
    if (!this.#division || !sameJson(this.#division.members, members))
      this.#division = { members, shares: divide(members) };
    return this.#division.shares.get(this.#member) ?? [];
  }

  async #claim(wanted: readonly number[]): Promise<void> {
    const { context, leases, name, settings } = this.#group;
    const lease = await readLease(context.client, name, settings);
    // A replica that runs without automatic sharding still leads.
    if (lease && leases.isLive(lease)) return;
    const { [this.#member]: recorded = [], ...others } = await standingClaims(this.#group, lease);
    const taken = new Set(Object.values(others).flat());
    const mine = wanted.filter((partition) => !taken.has(partition));
    if (sameJson(mine, this.#held) && sameJson(mine, recorded)) return;
    const claims = mine.length > 0 ? { ...others, [this.#member]: mine } : others;
    if (await swap(context.client, withClaims(this.#group, lease, claims), settings)) await this.#hold(mine);
  }

  async #hold(partitions: readonly number[]): Promise<void> {
    const { context, share, selector } = this.#group;
    if (sameJson(partitions, this.#held)) return;
    this.#held = partitions;
    await share.set(partitions.length > 0 ? [...selector, inPartitions(partitions)] : undefined);
    context.log.info({ partitions: partitions.join(",") }, "partitions changed");
  }
}
