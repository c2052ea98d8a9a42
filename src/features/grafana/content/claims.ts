// Which resource has a thing in Grafana, when several name the same one.
import { compareText } from "../../../kube/json.ts";
import { type Kind, keyOf } from "../../../kube/objects.ts";
import type { Custom } from "../../../runtime/api/resource.ts";
import type { Index, View } from "../../../runtime/view.ts";
import { readLedger } from "./ledger.ts";

/** Long enough for a receipt to be written, and to come back through the cache. */
const RESERVATION_MS = 15_000;

const claimOf = (instance: string, id: string): string => `${instance} ${id}`;

const byClaim: Index<Custom> = (object) => readLedger(object).map(({ instance, id }) => claimOf(instance, id));

/** Sorts the oldest first. */
export function seniority({ metadata }: Custom): string {
  return `${metadata.creationTimestamp} ${keyOf(metadata)}`;
}

/** The resources whose ledgers hold a thing. A resource keeps its claim whatever becomes of its spec. */
export function holders(view: View, kind: Kind<Custom>, instance: string, id: string): readonly Custom[] {
  return view.lookup(kind, byClaim, claimOf(instance, id));
}

export class Claims {
  readonly #kind: Kind<Custom>;
  readonly #reservations = new Map<string, { readonly owner: string; readonly until: number }>();

  constructor(kind: Kind<Custom>) {
    this.#kind = kind;
  }

  /** The other holders, as their seniority, oldest first. */
  rivals(view: View, object: Custom, instance: string, id: string): readonly string[] {
    return view.derive(this.#rivals, instance, id, keyOf(object.metadata));
  }

  readonly #rivals = (view: View, instance: string, id: string, self: string): string[] =>
    holders(view, this.#kind, instance, id)
      .filter(({ metadata }) => keyOf(metadata) !== self)
      .map(seniority)
      .sort(compareText);

  /** Covers the time between a first write and its receipt. Gives the owner of the reservation. */
  reserve(instance: string, id: string, owner: string): string {
    const now = performance.now();
    for (const [claim, { until }] of this.#reservations) {
      if (until > now) break;
      this.#reservations.delete(claim);
    }
    const claim = claimOf(instance, id);
    if (!this.#reservations.has(claim)) this.#reservations.set(claim, { owner, until: now + RESERVATION_MS });
    return this.#reservations.get(claim)?.owner ?? owner;
  }

  reserver(instance: string, id: string): string | undefined {
    const reservation = this.#reservations.get(claimOf(instance, id));
    return reservation && reservation.until > performance.now() ? reservation.owner : undefined;
  }

  release(instance: string, id: string, owner: string): void {
    const claim = claimOf(instance, id);
    if (this.#reservations.get(claim)?.owner === owner) this.#reservations.delete(claim);
  }
}

/** Whoever holds a thing keeps it; of two holders, the older. Gives the winner's key, if it is not this resource. */
export function winnerOver(object: Custom, holds: boolean, [eldest]: readonly string[]): string | undefined {
  if (eldest === undefined || (holds && seniority(object) < eldest)) return undefined;
  return eldest.slice(eldest.indexOf(" ") + 1);
}
