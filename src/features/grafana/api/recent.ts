import type { Metadata } from "../../../kube/objects.ts";

const LIMIT_CHARACTERS = 2_000_000;

const keyOf = ({ uid, generation }: Metadata): string => `${uid}/${generation}`;

/** The last few models that arrived unapplied. Most are sent on within moments, and need not be fetched again. */
export class Recent<T> {
  readonly #entries = new Map<string, { readonly value: T; readonly size: number }>();
  #size = 0;

  get(metadata: Metadata): T | undefined {
    return this.#entries.get(keyOf(metadata))?.value;
  }

  add(metadata: Metadata, value: T, size: number): void {
    this.delete(metadata);
    this.#entries.set(keyOf(metadata), { value, size });
    this.#size += size;
    for (const key of this.#entries.keys()) {
      if (this.#size <= LIMIT_CHARACTERS) break;
      this.#delete(key);
    }
  }

  delete(metadata: Metadata): void {
    this.#delete(keyOf(metadata));
  }

  #delete(key: string): void {
    this.#size -= this.#entries.get(key)?.size ?? 0;
    this.#entries.delete(key);
  }
}
