import { getOrCreate } from "../../../../kube/json.ts";
import { hash32 } from "../hashing.ts";
import { encodeTarget, type Target } from "../labels.ts";

export interface Collector {
  /** The Pod's name, which it gives as `collector_id`. */
  readonly name: string;
  readonly node: string;
}

/** A target that is to be scraped. Only the allocation sets its owners. */
export interface Entry {
  readonly job: string;
  readonly placement: number;
  target: Target;
  owner: Seat | undefined;
}

/** One collector's part of one job. */
interface Share {
  readonly owned: Set<Entry>;
  /** Now another's, but still served here while the handover overlaps. The value tells one handover from the next. */
  leaving: Map<Entry, symbol> | undefined;
  body: Buffer | undefined;
}

const EMPTY_LIST = Buffer.from("[]");
const NO_ENTRIES: ReadonlySet<Entry> = new Set();

/** A collector, its targets, and the answers that it will be given. */
export class Seat {
  readonly name: string;
  readonly seed: number;
  node: string;
  #load = 0;
  readonly #shares = new Map<string, Share>();

  constructor({ name, node }: Collector) {
    this.name = name;
    this.node = node;
    this.seed = hash32(name);
  }

  get load(): number {
    return this.#load;
  }

  jobs(): Iterable<string> {
    return this.#shares.keys();
  }

  entriesOf(job: string): ReadonlySet<Entry> {
    return this.#shares.get(job)?.owned ?? NO_ENTRIES;
  }

  entries(): Entry[] {
    return [...this.#shares.values()].flatMap((share) => [...share.owned]);
  }

  take(entry: Entry): void {
    this.#edit(entry.job, (share) => {
      share.owned.add(entry);
      share.leaving?.delete(entry);
    });
    this.#load += 1;
  }

  /** With a `handover`, the entry is still served until that handover ends. */
  give(entry: Entry, handover?: symbol): void {
    this.#edit(entry.job, (share) => {
      share.owned.delete(entry);
      if (handover) share.leaving = (share.leaving ?? new Map()).set(entry, handover);
    });
    this.#load -= 1;
  }

  /** Stops serving a given-up entry: if `handover` is named, only where no later one has begun. */
  endHandover(entry: Entry, handover?: symbol): void {
    const current = this.#shares.get(entry.job)?.leaving?.get(entry);
    if (current && (!handover || current === handover)) this.#edit(entry.job, (share) => share.leaving?.delete(entry));
  }

  /** The entry's labels have changed. */
  touch(entry: Entry): void {
    const share = this.#shares.get(entry.job);
    if (share?.owned.has(entry) || share?.leaving?.has(entry)) share.body = undefined;
  }

  /** The job's targets as JSON. It is encoded when first asked for, and kept until one of them changes. */
  body(job: string): Buffer {
    const share = this.#shares.get(job);
    if (!share) return EMPTY_LIST;
    if (!share.body) {
      const groups = [...share.owned, ...(share.leaving?.keys() ?? [])].map((entry) => encodeTarget(entry.target));
      const text = `[${groups.join(",")}]`;
      // Not from Node's pool, where one long-lived answer would pin the memory of its discarded neighbours.
      share.body = Buffer.allocUnsafeSlow(Buffer.byteLength(text));
      share.body.write(text);
    }
    return share.body;
  }

  #edit(job: string, change: (share: Share) => unknown): void {
    const share = getOrCreate(this.#shares, job, () => ({
      owned: new Set<Entry>(),
      leaving: undefined,
      body: undefined,
    }));
    change(share);
    share.body = undefined;
    if (share.owned.size === 0 && !share.leaving?.size) this.#shares.delete(job);
  }
}
