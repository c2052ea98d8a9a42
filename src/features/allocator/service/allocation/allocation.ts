import { compareText } from "../../../../kube/json.ts";
import type { Settings } from "../config/settings.ts";
import { type Collector, type Entry, Seat } from "./seat.ts";
import { highestScore, levellingMove, lightest, nodeOf } from "./strategies.ts";

export type Policy = Pick<Settings, "allocation_strategy" | "allocation_fallback_strategy" | "handover_overlap">;

/** Who scrapes what. Every entry has at most one owner, and has one whenever the strategy allows it. */
export class Allocation {
  #policy: Policy;
  #seats: readonly Seat[] = [];
  #byName = new Map<string, Seat>();
  #byNode = new Map<string, Seat>();
  readonly #unassigned = new Set<Entry>();
  #handovers = 0;

  constructor(policy: Policy) {
    this.#policy = policy;
  }

  get strategy(): Policy["allocation_strategy"] {
    return this.#policy.allocation_strategy;
  }

  /** In name order. */
  get seats(): readonly Seat[] {
    return this.#seats;
  }

  get unassigned(): ReadonlySet<Entry> {
    return this.#unassigned;
  }

  seat(name: string): Seat | undefined {
    return this.#byName.get(name);
  }

  add(entry: Entry): void {
    this.#move(entry, this.#choose(entry));
  }

  remove(entry: Entry): void {
    entry.owner?.give(entry);
    entry.owner = undefined;
    this.#unassigned.delete(entry);
    if (this.#handovers > 0) for (const seat of this.#seats) seat.endHandover(entry);
  }

  /** The entry has another `target`. It keeps its owner, unless it is placed by node and its node has changed. */
  update(entry: Entry): void {
    entry.owner?.touch(entry);
    if (this.#handovers > 0) for (const seat of this.#seats) seat.touch(entry);
    if (this.strategy === "per-node") this.#move(entry, this.#choose(entry));
  }

  setPolicy(policy: Policy): void {
    const before = this.#policy;
    this.#policy = policy;
    const same = (["allocation_strategy", "allocation_fallback_strategy"] as const).every(
      (key) => before[key] === policy[key],
    );
    if (!same) this.#redistribute(this.#entries(), this.#seats);
  }

  setCollectors(collectors: readonly Collector[]): void {
    const [before, entries] = [this.#byName, this.#entries()];
    this.#seats = collectors
      .toSorted((a, b) => compareText(a.name, b.name))
      .map((collector) => Object.assign(before.get(collector.name) ?? new Seat(collector), { node: collector.node }));
    this.#byName = new Map(this.#seats.map((seat) => [seat.name, seat]));
    this.#byNode = new Map(this.#seats.toReversed().map((seat) => [seat.node, seat]));
    this.#redistribute(
      entries,
      this.#seats.filter((seat) => !before.has(seat.name)),
    );
  }

  whyUnassigned({ target }: Entry): string {
    if (this.#seats.length === 0) return "There is no collector.";
    const node = nodeOf(target);
    return node
      ? `No collector runs on its node, ${node}.`
      : "It runs on no node, and allocation_fallback_strategy is off.";
  }

  #entries(): Entry[] {
    return [...this.#unassigned, ...this.#seats.flatMap((seat) => seat.entries())];
  }

  #isSeated(seat: Seat | undefined): seat is Seat {
    return seat !== undefined && this.#byName.get(seat.name) === seat;
  }

  /** `challengers` are the seats that the entry's owner has not yet been compared with. */
  #choose(entry: Entry, challengers = this.#seats): Seat | undefined {
    const { allocation_strategy: strategy, allocation_fallback_strategy: fallback } = this.#policy;
    const node = strategy === "per-node" ? nodeOf(entry.target) : undefined;
    if (node) return this.#byNode.get(node);
    const owner = this.#isSeated(entry.owner) ? entry.owner : undefined;
    switch (strategy === "per-node" ? fallback : strategy) {
      case "consistent-hashing":
        return highestScore(entry, owner ? [owner, ...challengers] : this.#seats);
      case "least-weighted":
        return owner ?? lightest(entry, this.#seats);
      case "":
        return undefined;
    }
  }

  #redistribute(entries: readonly Entry[], newcomers: readonly Seat[]): void {
    const overlapMs = this.#policy.handover_overlap;
    const handover = overlapMs > 0 ? Symbol("handover") : undefined;
    const overlapping: [Entry, Seat][] = [];
    const move = (entry: Entry, to: Seat | undefined): void => {
      if (handover && entry.owner !== to && this.#isSeated(entry.owner)) overlapping.push([entry, entry.owner]);
      this.#move(entry, to, handover);
    };
    for (const entry of entries) move(entry, this.#choose(entry, newcomers));
    if (this.strategy === "least-weighted" && newcomers.length > 0) {
      for (let next = levellingMove(this.#seats); next; next = levellingMove(this.#seats)) move(next.entry, next.to);
    }
    if (overlapping.length === 0) return;
    this.#handovers += 1;
    setTimeout(() => {
      this.#handovers -= 1;
      for (const [entry, from] of overlapping) from.endHandover(entry, handover);
    }, overlapMs).unref();
  }

  #move(entry: Entry, to: Seat | undefined, handover?: symbol): void {
    if (to) this.#unassigned.delete(entry);
    else this.#unassigned.add(entry);
    if (entry.owner === to) return;
    entry.owner?.give(entry, handover);
    entry.owner = to;
    to?.take(entry);
  }
}
