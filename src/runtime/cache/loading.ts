/** Thrown through a reader by a view that lacks something. */
export class NotLoaded extends Error {
  readonly loaded: Promise<unknown>;

  constructor(loaded: Promise<unknown>) {
    super("something that was read is not loaded yet");
    this.loaded = loaded;
    // A reader may give up before waiting. The failure is then met again by the next one.
    loaded.catch(() => undefined);
  }
}

/** Runs a reader until it gets through without meeting anything that is not loaded. */
export async function whenLoaded<T>(reader: () => T): Promise<T> {
  for (;;) {
    try {
      return reader();
    } catch (error) {
      if (!(error instanceof NotLoaded)) throw error;
      await error.loaded;
    }
  }
}

/** Maps over items so that everything the reads lack is loaded at once, rather than one item after another. */
export function readAll<Item, T>(items: Iterable<Item>, read: (item: Item) => T): T[] {
  const results: T[] = [];
  const missing: Promise<unknown>[] = [];
  for (const item of items) {
    try {
      results.push(read(item));
    } catch (error) {
      if (!(error instanceof NotLoaded)) throw error;
      missing.push(error.loaded);
    }
  }
  if (missing.length > 0) throw new NotLoaded(Promise.all(missing));
  return results;
}
