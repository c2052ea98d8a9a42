import { digest } from "../../kube/json.ts";
import { describe, type KubeObject } from "../../kube/objects.ts";

const FREE_REPAIRS = 5;
const QUIET_MS = 120_000;
const LONGEST_WAIT_MS = 60_000;

/** Something else keeps undoing what we write, so we hold off for a while. */
export class Contested extends Error {
  readonly waitMs: number;

  constructor(object: KubeObject, waitMs: number) {
    super(
      `${describe(object)} keeps being changed back by something else. Stop that, or make the change in this resource.`,
    );
    this.waitMs = waitMs;
  }
}

interface History {
  repairs: number;
  lastRepairAt: number;
  /** A digest of what the last repair sent. */
  sent?: string;
  /** Of what we sent and what the server made of it, when the two differed. */
  accepted?: string;
}

function fingerprint(wanted: KubeObject, live: KubeObject): string {
  const { labels, annotations, ownerReferences } = live.metadata;
  return digest([wanted, { ...live, metadata: { labels, annotations, ownerReferences }, status: undefined }]);
}

/** What one resource remembers about children that would not stay as they were written. */
export class Repairs {
  readonly #histories = new Map<string, History>();

  /** The server answered our write with something else, as when a webhook edits it. That stands until either side changes. */
  accept(wanted: KubeObject, answer: KubeObject): void {
    this.#historyOf(wanted).accepted = fingerprint(wanted, answer);
  }

  isAccepted(wanted: KubeObject, live: KubeObject): boolean {
    const accepted = this.#histories.get(describe(wanted))?.accepted;
    return accepted !== undefined && accepted === fingerprint(wanted, live);
  }

  /** Counts a repair that is about to be made. @throws Contested if there have been too many of late. */
  count(wanted: KubeObject, now: number): void {
    const history = this.#historyOf(wanted);
    // A Secret's new values look like drift, since they are not in its digest. Only sending the same again is a fight.
    const sent = digest(wanted);
    if (now - history.lastRepairAt > QUIET_MS || sent !== history.sent) history.repairs = 0;
    history.sent = sent;
    const excess = history.repairs - FREE_REPAIRS;
    const waitMs = excess < 0 ? 0 : history.lastRepairAt + Math.min(2000 * 2 ** excess, LONGEST_WAIT_MS) - now;
    if (waitMs > 0) throw new Contested(wanted, waitMs);
    history.repairs += 1;
    history.lastRepairAt = now;
  }

  #historyOf(object: KubeObject): History {
    const history = this.#histories.get(describe(object)) ?? { repairs: 0, lastRepairAt: 0 };
    this.#histories.set(describe(object), history);
    return history;
  }
}
