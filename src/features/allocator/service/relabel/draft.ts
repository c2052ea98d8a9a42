import { ADDRESS, forEachLabel, type Layer, labelIn, type Target } from "../labels.ts";

/** How much matching and copying one target may cause. A step is one character through one instruction of a pattern. */
export const STEP_LIMIT = 10_000_000;

export class TooCostly extends Error {}

/** A target's labels while rules change them. Only the changes are stored; the empty value marks a removal. */
export class Draft {
  readonly #target: Target;
  readonly #seeds: Layer;
  readonly #changes = new Map<string, string>();
  #steps = 0;

  /** `seeds` show through where the target has no such label. */
  constructor(target: Target, seeds: Layer) {
    this.#target = target;
    this.#seeds = seeds;
  }

  get(name: string): string {
    return this.#changes.get(name) ?? this.#discovered(name) ?? this.#seeds.get(name) ?? "";
  }

  set(name: string, value: string): void {
    this.#changes.set(name, value);
  }

  /** Visits each label once. The draft must not change meanwhile. */
  forEach(visit: (name: string, value: string) => void): void {
    const changes = this.#changes;
    forEachLabel(this.#target, (name, value) => {
      if (value !== "" && !changes.has(name)) visit(name, value);
    });
    this.#seeds.forEach((name, value) => {
      if (!changes.has(name) && this.#discovered(name) === undefined) visit(name, value);
    });
    changes.forEach((value, name) => {
      if (value !== "") visit(name, value);
    });
  }

  #discovered(name: string): string | undefined {
    return name === ADDRESS ? this.#target.address : labelIn(this.#target.layers, name);
  }

  /** Call before doing the work. @throws TooCostly past {@link STEP_LIMIT}. */
  spend(steps: number): void {
    this.#steps += steps;
    if (this.#steps > STEP_LIMIT) throw new TooCostly();
  }
}
