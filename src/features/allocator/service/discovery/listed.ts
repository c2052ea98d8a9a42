// What static, file, DNS and HTTP discovery have in common: they read whole lists, each under a key.
import { messageOf } from "../../../../kube/errors.ts";
import { isRecord } from "../../../../kube/json.ts";
import type { Labels } from "../../../../kube/objects.ts";
import { parseInterval } from "../config/scalars.ts";
import { ADDRESS, Layer, type Target } from "../labels.ts";
import { repeat } from "../repeat.ts";
import {
  compareTargets,
  LOADING,
  type Sink,
  type Source,
  type SourceState,
  SYNCED,
  type TargetQuery,
} from "./source.ts";

export const LARGEST_LIST_BYTES = 64 * 2 ** 20;

export interface Group {
  readonly targets?: readonly string[] | null;
  readonly labels?: Readonly<Record<string, string | number | boolean | null>> | null;
}

/** `origin` labels say where the groups came from. */
export function targetsOf(groups: readonly Group[], origin: Labels = {}): Target[] {
  return groups.flatMap(({ targets, labels }) => {
    const pairs = Object.entries({ ...labels, ...origin, [ADDRESS]: null });
    const layers = [new Layer(pairs.map(([name, value]) => [name, value ?? undefined]))];
    return (targets ?? []).map((address) => ({ address, layers }));
  });
}

function groupFault(group: unknown): string | undefined {
  if (!isRecord(group)) return "is not a map";
  const { targets, labels, ...rest } = group;
  if (Object.keys(rest).length > 0) return "has a field other than targets and labels";
  if (targets != null && !(Array.isArray(targets) && targets.every((target) => typeof target === "string")))
    return "has targets that are not a list of addresses";
  const isLabel = ([name, value]: [string, unknown]): boolean =>
    name !== "" && (value === null || typeof value !== "object");
  if (labels != null && !(isRecord(labels) && Object.entries(labels).every(isLabel)))
    return "has labels that are not a map of names to text";
  return undefined;
}

/** Checks a document in the format of file and HTTP discovery. @throws an Error that names the group at fault. */
export function checkGroups(document: unknown): readonly Group[] {
  const groups = document ?? [];
  if (!Array.isArray(groups)) throw new Error("it is not a list of target groups");
  for (const [i, group] of groups.entries()) {
    const fault = groupFault(group);
    if (fault) throw new Error(`group ${i} ${fault}`);
  }
  return groups;
}

/** As JSON.parse, whose own message would quote the text. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new Error("it is not valid JSON");
  }
}

export function staticSource(groups: readonly Group[], sink: Sink): Source {
  const targets = targetsOf(groups);
  sink.change(targets, []);
  return { state: () => SYNCED, find: (query) => targets.filter(query), close: () => undefined };
}

export interface Lister {
  readonly intervalMs: number;
  readonly directories?: readonly string[];
  /** The lists that exist now, each named as messages should name it. `note` reports what is odd but no failure. */
  keys(note: (message: string) => void): Promise<readonly string[]>;
  /** Undefined if the list is as it was when last read. */
  read(key: string, note: (message: string) => void, signal: AbortSignal): Promise<readonly Target[] | undefined>;
}

export function refreshMs(configured: string | undefined, fallbackSeconds: number): number {
  return parseInterval(configured ?? "") || fallbackSeconds * 1000;
}

/** Reads lists again and again. One that cannot be read keeps the targets that it last had. */
export class PolledSource implements Source {
  readonly #lister: Lister;
  readonly #sink: Sink;
  readonly #stop = new AbortController();
  readonly #lists = new Map<string, readonly Target[]>();
  #state = LOADING;

  constructor(lister: Lister, sink: Sink) {
    this.#lister = lister;
    this.#sink = sink;
    void repeat({ ...lister, signal: this.#stop.signal }, () => this.#refresh());
  }

  state(): SourceState {
    return this.#state;
  }

  find(query: TargetQuery): Target[] {
    return [...this.#lists.values()].flatMap((targets) => targets.filter(query));
  }

  close(): void {
    this.#stop.abort();
  }

  async #refresh(): Promise<boolean> {
    const errors: string[] = [];
    const note = (message: string): void => void errors.push(message);
    let whole = true;
    const fail = (what: string, error: unknown): undefined => {
      whole = false;
      note(`${what} cannot be read: ${messageOf(error)}.`);
    };
    const keys = await this.#lister.keys(note).catch((error) => fail("The list of files", error));
    for (const key of keys ?? []) {
      const fresh = await this.#lister.read(key, note, this.#stop.signal).catch((error) => fail(key, error));
      if (fresh) this.#replace(key, fresh);
    }
    const present = new Set(keys ?? this.#lists.keys());
    for (const key of this.#lists.keys()) if (!present.has(key)) this.#replace(key, []);
    this.#state = { phase: whole || this.#state.phase === "synced" ? "synced" : "failed", errors };
    this.#sink.stateChanged();
    return whole;
  }

  #replace(key: string, fresh: readonly Target[]): void {
    const { current, added, removed } = compareTargets(this.#lists.get(key) ?? [], fresh);
    if (current.length > 0) this.#lists.set(key, current);
    else this.#lists.delete(key);
    this.#sink.change(added, removed);
  }
}
