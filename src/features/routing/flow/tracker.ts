// From rounds of readings to the state of each destination.
import { getOrCreate } from "../../../kube/json.ts";
import { SIGNALS } from "../api/names.ts";
import { PIPELINE_KINDS } from "../pipelines/kinds.ts";
import type { Reading } from "./metrics.ts";

export interface Flow {
  readonly state: "flowing" | "idle" | "stalled" | "dropping-some" | "dropping-all" | "throttled" | "unreachable";
  /** The outputs at fault, where a route is in trouble. */
  readonly outputs?: readonly string[];
}

/** For how many rounds each event counts, so that sparse data or an occasional drop does not flip a status to and fro. */
const MEMORY = { sent: 10, dropped: 4, refused: 4 } as const;

/** A collector is out of reach for a moment in every rollout. */
const BLIND_ROUNDS = 3;

/** The round in which each was last seen. */
type Events = Partial<Record<"sent" | "dropped" | "stalled", number>>;

const NOTHING: Reading = { exporters: new Map(), refused: new Map() };

/** A route's exporter is `<namespace>_<route>_<output>`. Any other has its destination's name. */
function ownerOf(exporter: string): [destination: string, output: string] {
  const cut = exporter.lastIndexOf("_");
  return cut > 0 ? [exporter.slice(0, cut), exporter.slice(cut + 1)] : [exporter, ""];
}

export class FlowTracker {
  #round = 0;
  #blindRounds = 0;
  #readings = new Map<string, Reading | undefined>();
  readonly #events = new Map<string, Map<string, Events>>();
  readonly #refusedIn = new Map<string, number>();

  /** One round: each collector's reading by its Pod's UID, undefined where it did not answer. */
  record(readings: ReadonlyMap<string, Reading | undefined>): void {
    this.#round += 1;
    const answered = [...readings.values()].some(Boolean);
    this.#blindRounds = answered ? 0 : this.#blindRounds + 1;
    const latest = new Map<string, Reading | undefined>();
    for (const [pod, reading] of readings) {
      // A Pod that is new since the last round counts from zero. One that was there all along needs a first reading.
      const before = this.#readings.has(pod) || this.#round === 1 ? this.#readings.get(pod) : NOTHING;
      if (before && reading) this.#compare(before, reading);
      latest.set(pod, reading ?? before);
    }
    this.#readings = latest;
    this.#forget();
  }

  /** Undefined while it is too early to say, so that a restarted operator changes no status. */
  flowOf(destination: string): Flow | undefined {
    if (this.#blindRounds > 0) return this.#blindRounds >= BLIND_ROUNDS ? { state: "unreachable" } : undefined;
    const outputs = [...(this.#events.get(destination) ?? [])];
    const within = (event: keyof Events, rounds: number): string[] =>
      outputs
        .filter(([, events]) => this.#isRecent(events[event], rounds))
        .map(([output]) => output)
        .sort();
    const dropping = within("dropped", MEMORY.dropped);
    if (dropping.length > 0)
      return { state: within("sent", MEMORY.dropped).length > 0 ? "dropping-some" : "dropping-all", outputs: dropping };
    const stalled = within("stalled", 1);
    if (stalled.length > 0) return { state: "stalled", outputs: stalled };
    if (this.#isThrottled(destination)) return { state: "throttled" };
    if (within("sent", MEMORY.sent).length > 0) return { state: "flowing" };
    return this.#round > MEMORY.sent ? { state: "idle" } : undefined;
  }

  #compare(before: Reading, now: Reading): void {
    // A counter that fell belongs to a container that restarted.
    const rose = (from = 0, to = 0): boolean => to > 0 && to !== from;
    for (const [exporter, counts] of now.exporters) {
      const earlier = before.exporters.get(exporter);
      const [destination, output] = ownerOf(exporter);
      const events = getOrCreate(
        getOrCreate(this.#events, destination, () => new Map()),
        output,
        () => ({}),
      );
      if (rose(earlier?.dropped, counts.dropped)) events.dropped = this.#round;
      if (rose(earlier?.sent, counts.sent)) events.sent = this.#round;
      else if (earlier?.queued && counts.queued) events.stalled = this.#round;
    }
    for (const [signal, count] of now.refused)
      if (rose(before.refused.get(signal), count)) this.#refusedIn.set(signal, this.#round);
  }

  /** Only for pipelines. Where there are none, refusals include the harmless one that a brand-new Pod gets. */
  #isThrottled(destination: string): boolean {
    const signal = SIGNALS.find(
      (one) => !destination.includes("_") && destination.startsWith(`${PIPELINE_KINDS[one].kind.toLowerCase()}-`),
    );
    return signal !== undefined && this.#isRecent(this.#refusedIn.get(signal), MEMORY.refused);
  }

  #isRecent(round: number | undefined, rounds: number): boolean {
    return round !== undefined && this.#round - round < rounds;
  }

  #forget(): void {
    for (const [destination, outputs] of this.#events) {
      const rounds = [...outputs.values()].flatMap((events) => Object.values(events));
      if (!rounds.some((round) => this.#isRecent(round, MEMORY.sent))) this.#events.delete(destination);
    }
  }
}
