import type { Client } from "../../kube/client.ts";
import { hasCode, messageOf } from "../../kube/errors.ts";
import type { Kind, KubeObject, Labels } from "../../kube/objects.ts";
import type { Position, Resumption } from "../../kube/position.ts";
import { matches, type Requirement } from "../../kube/selectors.ts";
import { type Follower, type FollowOptions, follow } from "../../kube/watch.ts";
import type { Logger } from "../log.ts";
import { NotLoaded } from "./loading.ts";

export interface CacheContext {
  readonly client: Client;
  readonly log: Logger;
  readonly signal: AbortSignal;
}

/** A kind could not be listed even once, so nothing is known about it. */
export class Unreadable extends Error {
  readonly forbidden: boolean;

  constructor(kind: Kind, cause: unknown) {
    super(`${kind.plural} cannot be read: ${messageOf(cause)}`, { cause });
    this.forbidden = hasCode(cause, 403);
  }
}

/** For a reader that can do without a kind: undefined if the operator may not read it, as when confined to namespaces. */
export function unlessForbidden<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof Unreadable && error.forbidden) return undefined;
    throw error;
  }
}

/** One lasting watch, which knows whether its first list has arrived. */
export class Watch<T extends KubeObject> {
  /** Resolves once the first list has arrived or failed. */
  readonly settled: Promise<void>;
  readonly #stop = new AbortController();
  /** All that the first list is about, if the rest was known before. */
  readonly #gained: Requirement | undefined;
  #state: "loading" | "synced" | Unreadable;
  #resumption: Resumption | undefined;

  constructor(context: CacheContext, kind: Kind<T>, options: Omit<FollowOptions, "signal">, follower: Follower<T>) {
    const { signal } = this.#stop;
    if (context.signal.aborted) this.stop();
    context.signal.addEventListener("abort", () => this.stop(), { signal });
    this.#resumption = options.resume;
    this.#gained = options.resume?.growth?.gained;
    this.#state = options.resume && !this.#gained ? "synced" : "loading";
    let reported: string | undefined;
    this.settled = new Promise((settle) => {
      const begin = (partial?: boolean): void => {
        if (!partial) this.#resumption = undefined;
        follower.begin?.(partial);
      };
      const synced = (resourceVersion: string, partial?: boolean): void => {
        follower.synced?.(resourceVersion, partial);
        [this.#state, reported] = ["synced", undefined];
      };
      const reached = (position: Position): void => {
        this.#resumption = { from: position };
        settle();
      };
      const failed = (error: unknown): void => {
        if (this.#state !== "synced") this.#state = new Unreadable(kind, error);
        settle();
        if (reported === messageOf(error)) return;
        reported = messageOf(error);
        context.log.warn({ kind: kind.kind, namespace: options.namespace, error: reported }, "cannot watch; retrying");
      };
      void follow(context.client, kind, { ...options, signal }, { ...follower, begin, synced, reached, failed }).then(
        () => {
          if (this.#state === "loading") this.#state = new Unreadable(kind, "the watch was stopped");
          settle();
        },
      );
    });
  }

  get loading(): boolean {
    return this.#state === "loading";
  }

  /** Where another watch could resume. Undefined while everything is being listed. */
  get resumption(): Resumption | undefined {
    return this.#resumption;
  }

  /** @throws NotLoaded until a first list of everything has arrived or failed. */
  awaitList(): void {
    if (this.loading && !this.#gained) throw new NotLoaded(this.settled);
  }

  /**
   * @param labels Asks only about the objects that have these.
   * @throws NotLoaded or Unreadable, unless the first list has arrived.
   */
  require(labels?: Labels): void {
    if (this.#state === "synced" || (labels && this.#gained && !matches([this.#gained], labels))) return;
    if (this.loading) throw new NotLoaded(this.settled);
    throw this.#state;
  }

  stop(): void {
    this.#stop.abort();
  }
}
