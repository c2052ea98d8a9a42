import { Secret } from "../../../kube/kinds.ts";
import { isDnsLabel, isDnsSubdomain, keyOf } from "../../../kube/objects.ts";
import { secretBytes } from "../../../kube/secrets.ts";
import { Refusal } from "../../../runtime/problems.ts";
import type { View } from "../../../runtime/view.ts";

interface SecretName {
  readonly namespace: string;
  readonly name: string;
}

const MISSING = "ReferencedSecretMissing";

/** @throws Refusal */
export function requireSecret(view: View, { namespace, name }: SecretName, field: string): Secret {
  const secret = isDnsLabel(namespace) && isDnsSubdomain(name) ? view.get(Secret, { namespace, name }) : undefined;
  if (secret) return secret;
  const problem = `names the Secret ${keyOf({ namespace, name })}, which does not exist`;
  throw new Refusal({ field, problem, remedy: "Create it." }, MISSING);
}

/** @throws Refusal */
export function requireKey(view: View, reference: SecretName & { readonly key: string }, field: string): Buffer {
  const value = secretBytes(requireSecret(view, reference, field), reference.key);
  if (value) return value;
  const problem = `needs the key "${reference.key}", which the Secret ${keyOf(reference)} lacks`;
  throw new Refusal({ field, problem, remedy: "Add it." }, MISSING);
}

/** A value that is given either in place or by reference. @throws Refusal */
export function requireValue(
  view: View,
  text: string | undefined,
  reference: (SecretName & { readonly key: string }) | undefined,
  field: string,
): Buffer {
  if (reference && !text) return requireKey(view, reference, `${field}.valueFrom`);
  if (!reference && text !== undefined) return Buffer.from(text);
  throw new Refusal({ field, problem: "must have exactly one of value and valueFrom", remedy: "Set one." });
}
