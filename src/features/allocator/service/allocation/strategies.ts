// Ways to choose a collector. Seats always come in name order, which breaks every tie.
import { labelIn, type Target } from "../labels.ts";
import type { Entry, Seat } from "./seat.ts";

/** MurmurHash3's finalizer: a bijection in which every bit of the input moves every bit of the output. */
function scramble(value: number): number {
  let x = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  x = Math.imul(x ^ (x >>> 13), 0xc2b2ae35);
  return x ^ (x >>> 16);
}

/**
 * Rendezvous hashing: each collector scores the target, and the highest wins. The result depends on the names alone,
 * and a collector that comes or goes moves only the targets that it wins or held.
 */
export function highestScore({ placement }: Entry, seats: readonly Seat[]): Seat | undefined {
  let best: Seat | undefined;
  let bestScore = 0;
  for (const seat of seats) {
    const score = scramble(placement ^ seat.seed);
    if (best && (score < bestScore || (score === bestScore && seat.name > best.name))) continue;
    best = seat;
    bestScore = score;
  }
  return best;
}

/** The collector with the fewest targets, and among those the fewest of this job. */
export function lightest({ job }: Entry, seats: readonly Seat[]): Seat | undefined {
  let best: Seat | undefined;
  for (const seat of seats) {
    if (!best || (seat.load - best.load || seat.entriesOf(job).size - best.entriesOf(job).size) < 0) best = seat;
  }
  return best;
}

/** The next move towards loads that differ by at most one, from the job in which the two collectors differ most. */
export function levellingMove(seats: readonly Seat[]): { entry: Entry; to: Seat } | undefined {
  if (seats.length < 2) return undefined;
  const from = seats.reduce((a, b) => (b.load > a.load ? b : a));
  const to = seats.reduce((a, b) => (b.load < a.load ? b : a));
  if (from.load - to.load <= 1) return undefined;
  const surplus = (job: string): number => from.entriesOf(job).size - to.entriesOf(job).size;
  const [entry] = from.entriesOf([...from.jobs()].reduce((a, b) => (surplus(b) > surplus(a) ? b : a)));
  return entry && { entry, to };
}

const NODE_LABELS = ["pod_node_name", "node_name", "endpoint_node_name", "endpointslice_endpoint_node_name"];

/** The node that a target runs on, if discovery says. */
export function nodeOf({ layers }: Target): string | undefined {
  const label = (name: string): string | undefined => labelIn(layers, `__meta_kubernetes_${name}`);
  for (const name of NODE_LABELS) if (label(name)) return label(name);
  const role = ["endpointslice", "endpoint"].find((prefix) => label(`${prefix}_address_target_kind`) === "Node");
  return role && label(`${role}_address_target_name`);
}
