// Where a watch stands, and how it goes on when an `in` of its label selector gains or loses values.
import type { Metadata } from "./objects.ts";
import { addedValues, matches, type Requirement, type Selector } from "./selectors.ts";

/** How far a follower has been told. */
export interface Position {
  readonly resourceVersion: string;
  /** Parts of which it knows later versions. */
  readonly ahead: readonly { readonly part: Requirement; readonly resourceVersion: string }[];
}

export interface Growth {
  /** Picks out what has yet to be listed. */
  readonly gained: Requirement;
  /** The requirement's other values. */
  readonly kept: readonly string[];
}

/** Takes over from a watch with another selector, without listing again what both select. */
export interface Resumption {
  readonly from: Position;
  readonly growth?: Growth;
}

export function isOlder(version: string | undefined, than: string | undefined): boolean {
  return Number(version) < Number(than);
}

function without(part: Requirement, values: readonly string[]): Requirement {
  return { ...part, values: part.values.filter((value) => !values.includes(value)) };
}

/** Undefined if everything must be listed again. */
export function resumptionAfter(
  earlier: Resumption | undefined,
  before: Selector,
  after: Selector,
): Resumption | undefined {
  const [added, unlisted] = [addedValues(before, after), earlier?.growth?.gained];
  const whole = after.findLast(({ key, operator }) => key === added?.key && operator === "in");
  if (!earlier || !added || !whole || (unlisted && unlisted.key !== added.key)) return undefined;
  const kept = without(whole, [...(unlisted?.values ?? []), ...added.values]).values;
  const gained = without(whole, kept);
  return { from: earlier.from, growth: gained.values.length > 0 ? { gained, kept } : undefined };
}

/** The position once the gain has been listed at some version: the earlier of the two, with the other part ahead. */
export function joined(position: Position, { gained, kept }: Growth, listedAt: string): Position {
  const ahead = [
    ...position.ahead.map((known) => ({ ...known, part: without(known.part, gained.values) })),
    { part: { ...gained, values: kept }, resourceVersion: position.resourceVersion },
    { part: gained, resourceVersion: listedAt },
  ];
  const isListOlder = isOlder(listedAt, position.resourceVersion);
  return advanced({ ...position, ahead }, isListOlder ? listedAt : position.resourceVersion);
}

export function advanced({ ahead }: Position, resourceVersion: string): Position {
  return { resourceVersion, ahead: ahead.filter((known) => isOlder(resourceVersion, known.resourceVersion)) };
}

/** Whether a later state than this is known already, which may be that the object is gone. */
export function isOvertaken({ ahead }: Position, { labels }: Metadata): boolean {
  return ahead.some(({ part }) => matches([part], labels));
}
