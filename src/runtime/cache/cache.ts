import { getOrCreate } from "../../kube/json.ts";
import { groupKind, type Kind, type KubeObject, type ObjectKey } from "../../kube/objects.ts";
import type { Access } from "../access.ts";
import type { Board } from "../board.ts";
import type { Derivation, Index, Query, View } from "../view.ts";
import { Derived } from "./derived.ts";
import { Discovery } from "./discovery.ts";
import { KindCache } from "./kind-cache.ts";
import { whenLoaded } from "./loading.ts";
import type { WatchedNamespaces } from "./namespaces.ts";
import { Reader, Topic } from "./topics.ts";
import type { CacheContext } from "./watches.ts";

/** How long an object that a webhook or a task has read stays loaded for the next such read. */
const LINGER_MS = 60_000;

/** Everything that this process knows of the cluster. Each part starts on first use. */
export class Cache {
  readonly context: CacheContext;
  readonly namespaces: WatchedNamespaces;
  readonly discovery: Discovery;
  readonly #kinds = new Map<string, KindCache<KubeObject>>();
  readonly #derived = new Map<unknown, Map<string, Derived<unknown>>>();
  readonly #boards = new Map<Board<unknown>, Map<string, Topic>>();
  readonly #passerBy = new Reader(() => {});

  constructor(context: CacheContext, namespaces: WatchedNamespaces) {
    this.context = context;
    this.namespaces = namespaces;
    this.discovery = new Discovery(context);
    let release = (): void => {};
    const timer = setInterval(() => {
      release();
      release = this.#passerBy.restart();
    }, LINGER_MS).unref();
    context.signal.addEventListener("abort", () => clearInterval(timer));
  }

  of<T extends KubeObject>(kind: Kind<T>): KindCache<T> {
    const id = `${kind.apiVersion} ${groupKind(kind)} ${kind.narrowing?.name ?? ""}`;
    return getOrCreate(
      this.#kinds,
      id,
      () => new KindCache<KubeObject>(this.context, kind, this.namespaces),
    ) as unknown as KindCache<T>;
  }

  derived<Args extends string[], T>(derivation: Derivation<Args, T>, args: Args, access: Access): Derived<T> {
    const byArgs = getOrCreate(this.#derived, derivation, () => new Map());
    const key = args.join("\n");
    const compute = (reader: Reader, onClockRead: () => void): T =>
      derivation(new LiveView(this, reader, access, onClockRead), ...args);
    return getOrCreate(byArgs, key, () => new Derived(compute, () => byArgs.delete(key))) as Derived<T>;
  }

  boardTopic(board: Board<unknown>, key: string): Topic {
    const topics = getOrCreate(this.#boards, board, () => new Map());
    return getOrCreate(topics, key, () => {
      const unsubscribe = board.subscribe(key, () => topics.get(key)?.notify());
      return new Topic(() => {
        topics.delete(key);
        unsubscribe();
      });
    });
  }

  /** Reads for something that is not run again when the answer changes. */
  readOnce<T>(access: Access, read: (view: View) => T): Promise<T> {
    return whenLoaded(() => read(new LiveView(this, this.#passerBy, access)));
  }
}

/** The cache as one reader sees it. */
export class LiveView implements View {
  readonly live = true;
  readonly #cache: Cache;
  readonly #reader: Reader;
  readonly #access: Access;
  readonly #onClockRead: (() => void) | undefined;

  constructor(cache: Cache, reader: Reader, access: Access, onClockRead?: () => void) {
    this.#cache = cache;
    this.#reader = reader;
    this.#access = access;
    this.#onClockRead = onClockRead;
  }

  get<T extends KubeObject>(kind: Kind<T>, key: ObjectKey): T | undefined {
    this.#access(kind);
    return canExist(kind, key) && this.serves(kind) ? this.#cache.of(kind).get(this.#reader, key) : undefined;
  }

  list<T extends KubeObject>(kind: Kind<T>, query: Query = {}): readonly T[] {
    this.#access(kind);
    return this.serves(kind) ? this.#cache.of(kind).list(this.#reader, query) : [];
  }

  lookup<T extends KubeObject>(kind: Kind<T>, index: Index<T>, key: string): readonly T[] {
    this.#access(kind);
    return this.serves(kind) ? this.#cache.of(kind).lookup(this.#reader, index, key) : [];
  }

  indexKeys<T extends KubeObject>(kind: Kind<T>, index: Index<T>): readonly string[] {
    this.#access(kind);
    return this.serves(kind) ? this.#cache.of(kind).indexed(index).keys(this.#reader) : [];
  }

  serves(kind: Kind): boolean {
    return this.#cache.discovery.serves(this.#reader, kind);
  }

  derive<Args extends string[], T>(derivation: Derivation<Args, T>, ...args: Args): T {
    const derived = this.#cache.derived(derivation, args, this.#access);
    const value = derived.read(this.#reader);
    if (derived.usesClock) this.#onClockRead?.();
    return value;
  }

  posted<T>(board: Board<T>, key: string): T | undefined {
    this.#reader.record(this.#cache.boardTopic(board as Board<unknown>, key));
    return board.get(key);
  }

  now(): number {
    this.#onClockRead?.();
    return Date.now();
  }
}

/** References come from users. One that could name no object must not turn into a request for another. */
export function canExist(kind: Kind, { namespace, name }: ObjectKey): boolean {
  const isName = (text: string | undefined): boolean => Boolean(text) && !/^\.{1,2}$|[/%]/.test(text ?? "");
  return isName(name) && (!kind.namespaced || isName(namespace));
}
