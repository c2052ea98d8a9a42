// One role's targets, made once for all the jobs that ask for them, and made again only where something changed.
import { getOrCreate } from "../../../../../kube/json.ts";
import { parseKey } from "../../../../../kube/objects.ts";
import { sameItems, type Target } from "../../labels.ts";
import { type Gate, GateIndex } from "../../relabel/gates.ts";
import { coalesce } from "../../repeat.ts";
import type { Summary } from "../../store.ts";
import { EVERYWHERE, type Reader, type Store } from "../../store.ts";
import { combine, compareTargets, LOADING, type Sink, type Source, type TargetQuery } from "../source.ts";
import type { Read, Role, TargetGroup } from "./roles.ts";

interface Subscription {
  readonly namespaces: readonly string[];
  readonly gate: Gate | undefined;
  readonly sink: Sink;
}

/** A store, and for each of its keys the groups that have read it. */
interface Input {
  readonly store: Store<unknown>;
  readonly reader: Reader;
  readonly readBy: Map<string, Set<string>>;
}

/** What was last made of one object. */
interface Delivery {
  readonly subscribers: readonly Subscription[];
  readonly targets: readonly Target[];
  readonly reads: readonly (readonly [input: Input, key: string])[];
}

const NOTHING: Delivery = { subscribers: [], targets: [], reads: [] };

const namespaceOf = (key: string): string => parseKey(key).namespace ?? EVERYWHERE;

function covers({ namespaces }: Subscription, namespace: string): boolean {
  return namespaces.includes(EVERYWHERE) || namespaces.includes(namespace);
}

export class Feed {
  readonly #role: Role;
  readonly #inputs = new Map<Summary<unknown>, Input>();
  readonly #subscriptions = new Set<Subscription>();
  readonly #deliveries = new Map<string, Delivery>();
  readonly #stale = new Set<string>();
  readonly #answers = new WeakMap<TargetQuery, (readonly [namespace: string, targets: Target[]])[]>();
  readonly #requestFlush = coalesce(() => this.#flush());
  readonly #requestScope = coalesce(() => this.#rescope(), queueMicrotask);
  readonly #onIdle: () => void;
  #index = new GateIndex<Subscription>();
  /** The subscriptions or a store's state changed, so any group may have other subscribers now. */
  #unsettled = false;

  constructor(role: Role, storeOf: (summary: Summary<unknown>) => Store<unknown>, onIdle: () => void) {
    this.#role = role;
    this.#onIdle = onIdle;
    for (const summary of [role.primary, ...role.related]) {
      const readBy: Input["readBy"] = new Map();
      const reader: Reader = {
        changed: (key) => this.#markStale(summary === role.primary ? [key] : (readBy.get(key) ?? [])),
        stateChanged: () => this.#unsettle(),
      };
      const store = storeOf(summary);
      store.read(reader, []);
      this.#inputs.set(summary, { store, reader, readBy });
    }
  }

  subscribe(namespaces: readonly string[], gates: readonly Gate[], sink: Sink): Source {
    const usable = gates.filter(({ names }) => names.every((name) => this.#role.sharedNames.test(name)));
    const subscription = { namespaces, gate: usable[0], sink };
    const changed = (): void => {
      this.#requestScope();
      this.#unsettle();
    };
    this.#subscriptions.add(subscription);
    changed();
    return {
      state: () => (this.#unsettled ? LOADING : combine(namespaces.flatMap((namespace) => this.#statesIn(namespace)))),
      find: (query) =>
        this.#find(query).flatMap(([namespace, targets]) => (covers(subscription, namespace) ? targets : [])),
      close: () => {
        if (this.#subscriptions.delete(subscription)) changed();
      },
    };
  }

  #rescope(): void {
    const namespaces = [...new Set([...this.#subscriptions].flatMap((subscription) => subscription.namespaces))];
    for (const { store, reader } of this.#inputs.values()) {
      if (namespaces.length > 0) store.read(reader, namespaces);
      else store.release(reader);
    }
    if (namespaces.length === 0) this.#onIdle();
  }

  #statesIn(namespace: string): ReturnType<Source["state"]>[] {
    return [...this.#inputs.values()].map(({ store }) => store.stateIn(namespace));
  }

  #keys(): Iterable<string> {
    return this.#inputs.get(this.#role.primary)?.store.objects.keys() ?? [];
  }

  #markStale(keys: Iterable<string>): void {
    for (const key of keys) this.#stale.add(key);
    if (this.#stale.size > 0) this.#requestFlush();
  }

  #unsettle(): void {
    this.#unsettled = true;
    this.#requestFlush();
  }

  /** Undefined until every kind has been listed: a target must not appear without its Pod's or its Service's labels. */
  #group(key: string, onRead?: (input: Input, key: string) => void): TargetGroup | undefined {
    const namespace = namespaceOf(key);
    if (this.#statesIn(namespace).some(({ phase }) => phase !== "synced")) return undefined;
    const read = (summary: Summary<unknown>, wanted: string): unknown => {
      const input = this.#inputs.get(summary) as Input;
      if (summary !== this.#role.primary) onRead?.(input, wanted);
      return input.store.objects.get(wanted);
    };
    return this.#role.group(key, namespace, read as Read);
  }

  #subscribersOf(key: string, group: TargetGroup | undefined): Subscription[] {
    const namespace = namespaceOf(key);
    return group ? this.#index.admitting(group.shared).filter((subscription) => covers(subscription, namespace)) : [];
  }

  #flush(): void {
    const unsettled = this.#unsettled;
    this.#unsettled = false;
    if (unsettled) this.#resubscribe();
    for (const key of this.#stale) this.#deliver(key);
    this.#stale.clear();
    if (unsettled) for (const { sink } of this.#subscriptions) sink.stateChanged();
  }

  #resubscribe(): void {
    this.#index = new GateIndex();
    for (const subscription of this.#subscriptions) this.#index.add(subscription, subscription.gate);
    for (const key of this.#keys()) {
      const before = this.#deliveries.get(key);
      if (!before || !sameItems(before.subscribers, this.#subscribersOf(key, this.#group(key)), Object.is))
        this.#stale.add(key);
    }
  }

  #deliver(key: string): void {
    const before = this.#deliveries.get(key) ?? NOTHING;
    for (const [{ readBy }, read] of before.reads) {
      const groups = readBy.get(read);
      if (groups?.delete(key) && groups.size === 0) readBy.delete(read);
    }
    const reads: [Input, string][] = [];
    const group = this.#group(key, (input, read) => {
      reads.push([input, read]);
      getOrCreate(input.readBy, read, () => new Set()).add(key);
    });
    const subscribers = this.#subscribersOf(key, group);
    const { current, added, removed } = compareTargets(
      before.targets,
      group && subscribers.length > 0 ? group.targets() : [],
    );
    if (subscribers.length > 0 || reads.length > 0) this.#deliveries.set(key, { subscribers, targets: current, reads });
    else this.#deliveries.delete(key);

    const former = new Set(before.subscribers);
    for (const subscription of subscribers) {
      if (former.delete(subscription)) subscription.sink.change(added, removed);
      else subscription.sink.change(current, []);
    }
    for (const { sink } of former) sink.change([], before.targets);
  }

  /** One pass serves all the jobs that are asked the same query. */
  #find(query: TargetQuery): readonly (readonly [namespace: string, targets: Target[]])[] {
    let answer = this.#answers.get(query);
    if (!answer) {
      answer = [];
      for (const key of this.#keys()) {
        const targets = this.#group(key)?.targets().filter(query);
        if (targets?.length) answer.push([namespaceOf(key), targets]);
      }
      this.#answers.set(query, answer);
    }
    return answer;
  }
}
