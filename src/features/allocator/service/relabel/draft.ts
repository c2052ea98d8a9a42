import { ADDRESS, forEachLabel, labelIn, type Target } from "../labels.ts";

/** How much matching and copying one target may cause. A step is one character through one instruction of a pattern. */
export const STEP_LIMIT = 10_000_000;

export class TooCostly extends Error {}

/** A target's labels while rules change them. Only the changes are stored; the empty value marks a removal. */
export class Draft {
  readonly #target: Target;
  readonly #changes = new Map<string, string>();
  #steps = 0;

  constructor(target: Target) {
    this.#target = target;
  }

  get(name: string): string {
    return (
      this.#changes.get(name) ?? (name === ADDRESS ? this.#target.address : labelIn(this.#target.layers, name)) ?? ""
    );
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
    for (const [name, value] of changes) if (value !== "") visit(name, value);
  }

  /** Call before doing the work. @throws TooCostly past {@link STEP_LIMIT}. */
  spend(steps: number): void {
    this.#steps += steps;
    if (this.#steps > STEP_LIMIT) throw new TooCostly();
  }
}
