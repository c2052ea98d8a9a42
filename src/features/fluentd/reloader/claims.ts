import { ConfigError } from "../syntax/errors.ts";

const BASE = "";

/** Who holds each id, label and file in the assembled config. Fluentd refuses the whole if any is taken twice. */
export class Claims {
  readonly #holders: Map<string, string>;
  readonly #held = new Map<string, readonly string[]>();

  constructor(ofTheBase: readonly string[]) {
    this.#holders = new Map(ofTheBase.map((claim) => [claim, BASE]));
  }

  /** @throws ConfigError if the namespace could not hold these in place of what it holds now. */
  check(namespace: string, claims: readonly string[]): void {
    const seen = new Set<string>();
    for (const claim of claims) {
      const holder = this.#holders.get(claim) ?? namespace;
      if (seen.has(claim)) throw new ConfigError(undefined, `${claim} is used twice`, "Rename one.");
      if (holder !== namespace) {
        const other = holder === BASE ? "the base configuration" : `the namespace ${holder}`;
        throw new ConfigError(undefined, `${claim} is already used by ${other}`, "Rename it.");
      }
      seen.add(claim);
    }
  }

  hold(namespace: string, claims: readonly string[]): void {
    for (const claim of this.#held.get(namespace) ?? []) this.#holders.delete(claim);
    for (const claim of claims) this.#holders.set(claim, namespace);
    if (claims.length > 0) this.#held.set(namespace, claims);
    else this.#held.delete(namespace);
  }
}
