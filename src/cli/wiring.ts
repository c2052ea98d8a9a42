import type { Feature, Policy } from "../runtime/feature.ts";
import type { Flags, Values } from "./flags.ts";

/** How the command line sets up one feature. Its file imports the feature only inside `load`. */
export interface Wiring<F extends Flags = Flags> {
  readonly name: string;
  /** The kinds that `--controllers` may name, known without loading the feature. */
  readonly kinds: readonly string[];
  /** They are added to `run`, `render` and every other command that loads features. */
  readonly flags: F;
  load(values: Values<F>, policy: Policy, environment: NodeJS.ProcessEnv): Promise<Feature>;
}

export function defineWiring<const F extends Flags>(wiring: Wiring<F>): Wiring {
  return wiring;
}
