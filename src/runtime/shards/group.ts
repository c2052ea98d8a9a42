// The replicas that were started with the same controllers, namespaces and selector are one group, with one Lease.
import { tolerate } from "../../kube/errors.ts";
import { digest } from "../../kube/json.ts";
import { Lease } from "../../kube/kinds.ts";
import { formatSelector, type Selector } from "../../kube/selectors.ts";
import type { NamespaceChoice } from "../cache/namespaces.ts";
import type { CacheContext } from "../cache/watches.ts";
import { ROLE } from "../keys.ts";
import { type LeaseSettings, type LeaseWatch, newLease, readLease } from "./leases.ts";
import type { Share } from "./share.ts";

/** Annotation on a group's Lease: its {@link Remit}. */
const REMIT = "signalbox.dev/remit";
/** Annotation on a group's Lease: its {@link Claims}. */
const CLAIMS = "signalbox.dev/partitions";
/** Label on a member's Lease: the name of its group's. */
export const GROUP = "signalbox.dev/group";

/** What a group reconciles. */
export interface Remit {
  readonly kinds: readonly string[];
  /** Empty for all. */
  readonly namespaces: readonly string[];
  readonly namespaceSelector: string;
  readonly selector: string;
}

/** Partitions by the name of the member's Lease. */
export type Claims = Record<string, readonly number[]>;

export interface Group {
  readonly context: CacheContext;
  readonly name: string;
  readonly remit: Remit;
  readonly selector: Selector;
  readonly settings: LeaseSettings;
  readonly leases: LeaseWatch;
  readonly share: Share;
}

/** One way for a group's replicas to divide its work. */
export interface Strategy {
  /** Renews this replica's Lease. It never waits for work to stop. */
  heartbeat(): Promise<void>;
  /** Takes and gives up work. */
  step(): Promise<void>;
  /** Hands everything back, once work has stopped. */
  leave(): Promise<void>;
}

export function remitOf(
  kinds: readonly string[],
  { names = [], selector: byLabel = [] }: NamespaceChoice,
  selector: Selector,
): Remit {
  return {
    kinds: kinds.toSorted(),
    namespaces: [...new Set(names)].sort(),
    namespaceSelector: names.length > 0 ? "" : formatSelector(byLabel),
    selector: formatSelector(selector),
  };
}

export function groupName(remit: Remit): string {
  return `signalbox-${digest(remit, 12)}`;
}

function annotation<T>(lease: Lease | undefined, key: string): T | undefined {
  try {
    return JSON.parse(lease?.metadata.annotations?.[key] ?? "");
  } catch {
    return undefined;
  }
}

export function remitIn(lease: Lease): Remit | undefined {
  return annotation(lease, REMIT);
}

export function claimsIn(lease: Lease | undefined): Claims {
  return annotation(lease, CLAIMS) ?? {};
}

/** The group's Lease with these claims, and no leader. */
export function withClaims({ name, remit, settings }: Group, lease: Lease | undefined, claims: Claims): Lease {
  const { metadata, spec, ...rest } = lease ?? newLease(name, settings, { [ROLE]: "group" });
  const annotations = { ...metadata.annotations, [REMIT]: JSON.stringify(remit), [CLAIMS]: JSON.stringify(claims) };
  return { ...rest, metadata: { ...metadata, annotations }, spec: { leaseTransitions: spec?.leaseTransitions } };
}

export function membersOf(leases: LeaseWatch, name: string): Lease[] {
  return leases.all().filter(({ metadata }) => metadata.labels?.[GROUP] === name);
}

/** Deletes the Leases of expired members. That shuts them out for good: a member that wakes up cannot renew. */
export async function fenceExpired({ context, leases, name }: Group, except?: string): Promise<void> {
  for (const member of membersOf(leases, name)) {
    if (leases.isLive(member) || member.metadata.name === except) continue;
    const preconditions = { resourceVersion: member.metadata.resourceVersion };
    await context.client.delete(Lease, member.metadata, { preconditions }).catch(tolerate(409));
  }
}

/** The claims of members that have not been shut out. */
export async function standingClaims({ context, leases, settings }: Group, lease: Lease | undefined): Promise<Claims> {
  const standing: Claims = {};
  for (const [member, partitions] of Object.entries(claimsIn(lease))) {
    if (leases.get(member) ?? (await readLease(context.client, member, settings))) standing[member] = partitions;
  }
  return standing;
}
