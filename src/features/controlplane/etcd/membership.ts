// Decides the one next step towards the wanted etcd cluster. All state is etcd's own and Kubernetes', so the operator
// may stop between any two steps.

export interface Member {
  /** A 64-bit number in decimal. */
  readonly id: string;
  /** Of its Pod and its volume. */
  readonly ordinal: number;
  readonly learner: boolean;
  /** Whether its process has ever joined. */
  readonly started: boolean;
}

/** The cluster as its leader describes it. */
export interface Roster {
  readonly leaderId: string;
  readonly members: readonly Member[];
}

export interface PodState {
  readonly ordinal: number;
  /** Ready, not stopping and, if there is a roster, answering with a leader. */
  readonly healthy: boolean;
  readonly stopping: boolean;
  readonly crashed: boolean;
  /** Made from an earlier template than the StatefulSet's. */
  readonly outdated: boolean;
}

export interface ClaimState {
  readonly ordinal: number;
  readonly uid: string;
  readonly stopping: boolean;
}

/** The UID of the claim that each member was last seen healthy on, by the member's id. */
export type VolumeRecord = Readonly<Record<string, string>>;

export interface Situation {
  readonly wanted: number;
  /** The StatefulSet's replicas. */
  readonly size: number;
  /** Absent while no leader answers. */
  readonly roster: Roster | undefined;
  readonly pods: readonly PodState[];
  readonly claims: readonly ClaimState[];
  readonly volumes: VolumeRecord;
}

export type Step =
  | { readonly type: "add" | "restart" | "discard"; readonly ordinal: number }
  | { readonly type: "promote" | "remove" | "lead"; readonly ordinal: number; readonly id: string }
  | { readonly type: "wait"; readonly why: string };

const wait = (why: string): Step => ({ type: "wait", why });

function at<T extends { readonly ordinal: number }>(items: readonly T[], ordinal: number): T | undefined {
  return items.find((item) => item.ordinal === ordinal);
}

/** How many Pods it takes to cover these ordinals. */
export function span(items: readonly { readonly ordinal: number }[]): number {
  return Math.max(0, ...items.map(({ ordinal }) => ordinal)) + 1;
}

/** Adds the healthy members to the record, and forgets an entry once both its member and its claim are gone. */
export function recordVolumes(situation: Situation): VolumeRecord {
  const { roster, pods, claims, volumes } = situation;
  if (!roster) return volumes;
  const kept = Object.entries(volumes).filter(
    ([id, uid]) => roster.members.some((member) => member.id === id) || claims.some((claim) => claim.uid === uid),
  );
  const seen = roster.members.flatMap((member): [string, string][] => {
    const claim = at(claims, member.ordinal);
    // Before it fails, such a member writes its old identity to the empty volume, which spoils that for its successor.
    if (claim && hasLostData(situation, member)) return [[`${member.id}-spoilt`, claim.uid]];
    return claim && at(pods, member.ordinal)?.healthy ? [[member.id, claim.uid]] : [];
  });
  return Object.fromEntries([...kept, ...seen]);
}

/** A member whose volume was replaced has forgotten its votes, and can only come back as a new member. */
function hasLostData({ pods, claims, volumes }: Situation, { id, ordinal }: Member): boolean {
  const [pod, claim] = [at(pods, ordinal), at(claims, ordinal)];
  return Boolean(pod?.crashed && !pod.healthy && claim && volumes[id] && volumes[id] !== claim.uid);
}

/** A volume that no member uses, and that a new member could not start on. */
function leftover({ claims, volumes, size }: Situation, { members }: Roster): ClaimState | undefined {
  const used = Object.values(volumes);
  return claims.find(({ ordinal, uid }) => !at(members, ordinal) && (ordinal >= size || used.includes(uid)));
}

function membershipStep(situation: Situation, roster: Roster): Step | undefined {
  const { wanted, pods } = situation;
  const { members, leaderId } = roster;
  const on = (type: "promote" | "remove" | "lead", { ordinal, id }: Member): Step => ({ type, ordinal, id });
  const sick = members.filter(({ ordinal }) => !at(pods, ordinal)?.healthy);

  const lost = members.find((member) => member.id !== leaderId && hasLostData(situation, member));
  if (lost) return on("remove", lost);

  const learner = members.find((member) => member.learner);
  if (learner && learner.ordinal >= wanted) return on("remove", learner);
  if (learner)
    return learner.started ? on("promote", learner) : wait(`member ${learner.ordinal} to start as a learner`);

  const stale = leftover(situation, roster);
  if (stale)
    return stale.stopping
      ? wait(`the volume of former member ${stale.ordinal} to go`)
      : { type: "discard", ordinal: stale.ordinal };

  const missing = Array.from({ length: wanted }, (_, i) => i).find((ordinal) => !at(members, ordinal));
  const last = at(members, span(members) - 1);
  const leaving = missing === undefined && last && last.ordinal >= wanted ? last : undefined;
  if (missing === undefined && !leaving) return undefined;
  const awaited = sick.find((member) => member !== leaving);
  if (awaited) return wait(`member ${awaited.ordinal} to be healthy`);
  if (missing !== undefined) return { type: "add", ordinal: missing };
  const heir = at(members, 0);
  if (leaving?.id === leaderId && heir) return on("lead", heir);
  return leaving && on("remove", leaving);
}

/** Undefined when there is nothing to do. */
export function nextStep(situation: Situation): Step | undefined {
  const { wanted, size, roster, pods } = situation;
  // Always the highest first, so that a pass which has not yet seen the last deletion picks the same Pod again.
  const outdated = pods
    .filter((pod) => pod.outdated && !pod.stopping && pod.ordinal < size)
    .sort((a, b) => b.ordinal - a.ordinal);

  // Replacing a Pod that does not serve risks nothing, and is the only way out of a bad template.
  const broken = outdated.find((pod) => !pod.healthy);
  if (broken) return { type: "restart", ordinal: broken.ordinal };

  const change = roster ? membershipStep(situation, roster) : wanted !== size && wait("etcd's leader to answer");
  if (change) return change;

  if (!outdated[0]) return undefined;
  const unhealthy = Array.from({ length: size }, (_, i) => i).find((ordinal) => !at(pods, ordinal)?.healthy);
  return unhealthy === undefined
    ? { type: "restart", ordinal: outdated[0].ordinal }
    : wait(`member ${unhealthy} to be healthy`);
}
