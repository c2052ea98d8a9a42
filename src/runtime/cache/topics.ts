/** Something that can be read and can change. It is disposed of when the last reader has let go. */
export class Topic {
  readonly #readers = new Set<Reader>();
  readonly #dispose: (() => void) | undefined;
  #holds = 0;

  constructor(dispose?: () => void) {
    this.#dispose = dispose;
  }

  notify(): void {
    // A copy, since a reader may subscribe again as it wakes.
    for (const reader of [...this.#readers]) reader.wake();
  }

  /** False if the reader was subscribed already. */
  subscribe(reader: Reader): boolean {
    if (this.#readers.has(reader)) return false;
    this.#readers.add(reader);
    this.#holds += 1;
    return true;
  }

  /** Stops waking the reader, but keeps its hold. */
  mute(reader: Reader): void {
    this.#readers.delete(reader);
  }

  release(): void {
    this.#holds -= 1;
    if (this.#holds === 0) this.#dispose?.();
  }
}

/** Remembers what one computation read, so that it is woken when any of that changes. */
export class Reader {
  readonly wake: () => void;
  #topics: Topic[] = [];

  constructor(wake: () => void) {
    this.wake = wake;
  }

  record(topic: Topic): void {
    if (topic.subscribe(this)) this.#topics.push(topic);
  }

  /**
   * Forgets what was read, ahead of reading again. Call the function returned when that is done: until then the old
   * topics stay alive, so that whatever is read again need not be loaded again.
   */
  restart(): () => void {
    const previous = this.#topics;
    this.#topics = [];
    for (const topic of previous) topic.mute(this);
    return () => {
      for (const topic of previous) topic.release();
    };
  }

  close(): void {
    this.restart()();
  }
}
