import type * as z from "zod";
import type { KubeObject } from "../../kube/objects.ts";
import type { Path } from "../../kube/yaml.ts";
import { fieldName, type Problem } from "../problems.ts";
import { admit } from "./admit.ts";
import type { Custom, Resource } from "./resource.ts";
import { structural } from "./structural.ts";

export type Parsing<T> =
  | { readonly ok: true; readonly value: T; readonly warnings: readonly Problem[] }
  | { readonly ok: false; readonly problems: readonly Problem[] };

function problemOf(issue: z.core.$ZodIssue, root: Path): Problem {
  const field = fieldName([...root, ...(issue.path as Path)]);
  if (issue.code === "invalid_value") {
    const choices = issue.values.map((value) => JSON.stringify(value)).join(", ");
    return { field, problem: "is not one of the allowed values", remedy: `Use one of ${choices}.` };
  }
  const problem = issue.code === "custom" ? issue.message : `is not valid (${issue.message})`;
  return { field, problem, remedy: "Correct the value." };
}

/** Checks any value against a schema, with the same messages that resources get. Unknown fields are warnings. */
export function parseValue<Schema extends z.ZodType>(
  schema: Schema,
  input: unknown,
  path: Path = [],
): Parsing<z.output<Schema>> {
  const { value, invalid, unknown, unsupported } = admit(structural(schema), input, path);
  if (invalid.length > 0) return { ok: false, problems: [...unknown, ...invalid] };
  // Compiling a parser for each object schema costs more memory and time than it saves at our rates.
  const result = schema.safeParse(value, { jitless: true });
  if (!result.success) return { ok: false, problems: result.error.issues.map((issue) => problemOf(issue, path)) };
  return { ok: true, value: result.data, warnings: [...unknown, ...unsupported] };
}

/** Validates an object and applies its defaults, whichever CRD stored it. The argument is not changed. */
export function parseResource<Spec, Status>(
  resource: Resource<Spec, Status>,
  object: KubeObject,
): Parsing<Custom<Spec, Status>> {
  const spec = parseValue(resource.spec, (object as Custom).spec ?? {}, ["spec"]);
  return spec.ok ? { ...spec, value: { ...object, spec: spec.value } as Custom<Spec, Status> } : spec;
}

const remembered = new WeakMap<KubeObject, Parsing<Custom>>();

/** {@link parseResource} for an object that a plan reads: each version of it is parsed once. */
export function parsed<Spec, Status>(
  resource: Resource<Spec, Status>,
  object: KubeObject,
): Parsing<Custom<Spec, Status>> {
  if (!remembered.has(object)) remembered.set(object, parseResource(resource, object) as Parsing<Custom>);
  return remembered.get(object) as Parsing<Custom<Spec, Status>>;
}
