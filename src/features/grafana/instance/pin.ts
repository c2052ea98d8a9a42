import { digest } from "../../../kube/json.ts";
import type { KubeObject, Labels } from "../../../kube/objects.ts";

const INPUTS = "signalbox.dev/inputs";

export interface Pin {
  /** Whether the live object's value should stay. */
  readonly holds: boolean;
  /** Annotations for the object. */
  readonly notes: Labels;
}

/**
 * Some values in a Pod template depend on history that another operator saw and we did not. Such a value is kept as it
 * was found, until the inputs from which we would compute it change.
 */
export function pin(live: KubeObject | undefined, inputs: unknown): Pin {
  const current = digest(inputs);
  const noted = live?.metadata.annotations?.[INPUTS] ?? current;
  return { holds: live !== undefined && noted === current, notes: { [INPUTS]: current } };
}
