import { compareText, sha256 } from "../../kube/json.ts";
import type { Requirement } from "../../kube/selectors.ts";
import { PARTITION } from "../keys.ts";

/** Stored in labels, so it can never change. It is also the most replicas that can have work. */
export const PARTITION_COUNT = 64;

export const ALL_PARTITIONS: readonly number[] = Array.from({ length: PARTITION_COUNT }, (_, partition) => partition);

/** The partition of a `namespace/name`. */
export function partitionOf(key: string): number {
  return Number.parseInt(sha256(key).slice(0, 8), 16) % PARTITION_COUNT;
}

export function inPartitions(partitions: readonly number[]): Requirement {
  return { key: PARTITION, operator: "in", values: partitions.map(String) };
}

/**
 * Each member's partitions, from the set of members alone, so that all of them agree without talking. Shares differ by
 * at most one, and rendezvous hashing keeps most partitions in place when a member comes or goes.
 */
export function divide(members: readonly string[]): Map<string, number[]> {
  const shares = new Map(members.map((member): [string, number[]] => [member, []]));
  const bids = ALL_PARTITIONS.flatMap((partition) =>
    members.map((member) => ({ partition, member, score: sha256(`${partition} ${member}`) })),
  );
  bids.sort((a, b) => compareText(a.score, b.score));
  const even = Math.floor(PARTITION_COUNT / members.length);
  let extras = PARTITION_COUNT % members.length;
  const given = new Set<number>();
  for (const { partition, member } of bids) {
    const share = shares.get(member) ?? [];
    if (given.has(partition) || share.length > even || (share.length === even && extras === 0)) continue;
    if (share.length === even) extras -= 1;
    share.push(partition);
    given.add(partition);
  }
  for (const share of shares.values()) share.sort((a, b) => a - b);
  return shares;
}
