import { sameJson } from "../../kube/json.ts";
import { NotLoaded, whenLoaded } from "./loading.ts";
import { Reader, Topic } from "./topics.ts";

/** How long a result that depends on the time is served before it is computed again. */
const CLOCK_GRAIN_MS = 1000;

/** A shared computation. It is brought up to date whenever its inputs change, and wakes its readers only if its result did. */
export class Derived<T> {
  readonly #compute: (reader: Reader, onClockRead: () => void) => T;
  readonly #topic: Topic;
  readonly #inputs = new Reader(() => this.#invalidate());
  #result: { readonly value: T } | undefined;
  #freshUntil = 0;
  #scheduled = false;
  #disposed = false;
  /** Holds on the inputs of attempts that stopped at something not loaded. */
  #releases: (() => void)[] = [];

  constructor(compute: (reader: Reader, onClockRead: () => void) => T, dispose: () => void) {
    this.#compute = compute;
    this.#topic = new Topic(() => {
      this.#disposed = true;
      this.#inputs.close();
      this.#releaseOldInputs();
      dispose();
    });
  }

  /** Whether the result depends on the time. */
  get usesClock(): boolean {
    return this.#freshUntil !== Number.POSITIVE_INFINITY;
  }

  read(reader: Reader): T {
    try {
      return this.#current();
    } finally {
      // Only now, or the reader would be woken by the very change that it is reading.
      reader.record(this.#topic);
    }
  }

  #current(): T {
    if (this.#result && (!this.usesClock || performance.now() < this.#freshUntil)) return this.#result.value;
    this.#releases.push(this.#inputs.restart());
    let freshUntil = Number.POSITIVE_INFINITY;
    try {
      const value = this.#compute(this.#inputs, () => {
        freshUntil = performance.now() + CLOCK_GRAIN_MS;
      });
      this.#freshUntil = freshUntil;
      if (!this.#result || !sameJson(this.#result.value, value)) this.#publish({ value });
    } catch (error) {
      if (error instanceof NotLoaded) throw error;
      // Failures are not remembered: each reader meets its own.
      if (this.#result) this.#publish(undefined);
      this.#releaseOldInputs();
      throw error;
    }
    this.#releaseOldInputs();
    return (this.#result as { value: T }).value;
  }

  #publish(result: { readonly value: T } | undefined): void {
    if (this.#result) this.#topic.notify();
    this.#result = result;
  }

  #releaseOldInputs(): void {
    for (const release of this.#releases.splice(0)) release();
  }

  #invalidate(): void {
    this.#freshUntil = 0;
    if (this.#scheduled) return;
    this.#scheduled = true;
    // One refresh serves a whole burst of changes.
    setImmediate(() => {
      this.#scheduled = false;
      // Readers that met a failure have no result to compare, so any change of input is news to them.
      if (!this.#result) this.#topic.notify();
      else whenLoaded(() => this.#disposed || this.#current()).catch(() => this.#topic.notify());
    });
  }
}
