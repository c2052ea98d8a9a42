import type { Client } from "../../kube/client.ts";
import { hasCode, messageOf } from "../../kube/errors.ts";
import type { Kind, KubeObject } from "../../kube/objects.ts";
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
  readonly #stop = new AbortController();
  readonly #settled: Promise<void>;
  #state: "loading" | "synced" | Unreadable = "loading";

  constructor(context: CacheContext, kind: Kind<T>, options: Omit<FollowOptions, "signal">, follower: Follower<T>) {
    const { signal } = this.#stop;
    if (context.signal.aborted) this.stop();
    context.signal.addEventListener("abort", () => this.stop(), { signal });
    let reported: string | undefined;
    this.#settled = new Promise((settle) => {
      const synced = (resourceVersion: string): void => {
        follower.synced?.(resourceVersion);
        [this.#state, reported] = ["synced", undefined];
        settle();
      };
      const failed = (error: unknown): void => {
        if (this.#state !== "synced") this.#state = new Unreadable(kind, error);
        settle();
        if (reported === messageOf(error)) return;
        reported = messageOf(error);
        context.log.warn({ kind: kind.kind, namespace: options.namespace, error: reported }, "cannot watch; retrying");
      };
      void follow(context.client, kind, { ...options, signal }, { ...follower, synced, failed }).then(() => {
        if (this.#state === "loading") this.#state = new Unreadable(kind, "the watch was stopped");
        settle();
      });
    });
  }

  get loading(): boolean {
    return this.#state === "loading";
  }

  /** @throws NotLoaded until the first list has arrived or failed. */
  awaitList(): void {
    if (this.#state === "loading") throw new NotLoaded(this.#settled);
  }

  /** @throws NotLoaded or Unreadable, unless the first list has arrived. */
  require(): void {
    this.awaitList();
    if (this.#state instanceof Unreadable) throw this.#state;
  }

  stop(): void {
    this.#stop.abort();
  }
}
