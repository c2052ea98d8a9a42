import { sameJson } from "../kube/json.ts";

/**
 * Facts from outside the cluster, such as whether a server was wiped. A feature's task posts them, plans read them
 * through `view.posted`, and a changed fact wakes its readers. A fact that nobody reads any longer is forgotten.
 */
export class Board<T> {
  readonly #facts = new Map<string, T>();
  readonly #wakers = new Map<string, () => void>();

  /** The keys that some plan is reading, which are the only ones worth finding out about. */
  wanted(): string[] {
    return [...this.#wakers.keys()];
  }

  isWanted(key: string): boolean {
    return this.#wakers.has(key);
  }

  get(key: string): T | undefined {
    return this.#facts.get(key);
  }

  post(key: string, fact: T): void {
    if (sameJson(this.#facts.get(key), fact)) return;
    this.#facts.set(key, fact);
    this.#wakers.get(key)?.();
  }

  /** For the runtime: calls `wake` on each change, until the returned function is called. */
  subscribe(key: string, wake: () => void): () => void {
    this.#wakers.set(key, wake);
    return () => {
      this.#wakers.delete(key);
      this.#facts.delete(key);
    };
  }
}
