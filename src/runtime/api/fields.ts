// The building blocks of a resource's schema, beyond zod's own.
import * as z from "zod";
import type { CoreTypes } from "../../kube/generated/types.ts";
import { isRecord, type JsonObject } from "../../kube/json.ts";
import { parseQuantity } from "../../kube/quantity.ts";
import { fromLabelSelector, SelectorError } from "../../kube/selectors.ts";
import { parseDuration } from "../../kube/time.ts";

/** A CEL rule that the API server enforces. `render` cannot run CEL, so a plan must refuse the same input itself. */
export interface CelRule {
  readonly rule: string;
  readonly message: string;
}

declare module "zod" {
  interface GlobalMeta {
    /** CEL rules for this field. */
    rules?: readonly CelRule[];
    /** Why the field, when set, is kept but not acted on. It becomes a warning. */
    unsupported?: string;
    /** Set by {@link core} and {@link partialCore}. */
    core?: { readonly name: string; readonly partial: boolean };
    /** Keywords that replace what zod would put in the CRD for this field. */
    openApi?: JsonObject;
  }
}

export type DeepPartial<T> = T extends readonly (infer Item)[]
  ? DeepPartial<Item>[]
  : T extends object
    ? { [Key in keyof T]?: DeepPartial<T[Key]> }
    : T;

/** A built-in Kubernetes type, such as `Container`, checked against the API server's own schema. */
export function core<Name extends keyof CoreTypes>(name: Name): z.ZodType<CoreTypes[Name], CoreTypes[Name]> {
  return z.custom<CoreTypes[Name]>().meta({ core: { name, partial: false } });
}

/** As {@link core}, for an override: nothing is required and nothing is defaulted. */
export function partialCore<Name extends keyof CoreTypes>(
  name: Name,
): z.ZodType<DeepPartial<CoreTypes[Name]>, DeepPartial<CoreTypes[Name]>> {
  return z.custom<DeepPartial<CoreTypes[Name]>>().meta({ core: { name, partial: true } });
}

/** An object whose members are all kept, unchecked. */
export const openObject = z
  .custom<JsonObject>(isRecord, "must be a map")
  .meta({ openApi: { type: "object", "x-kubernetes-preserve-unknown-fields": true } });

/** Any JSON value, kept unchecked. */
export const anyValue = z.unknown().meta({ openApi: { "x-kubernetes-preserve-unknown-fields": true } });

export const stringMap = z.record(z.string(), z.string());

export const stringList = z.array(z.string());

export const intOrString = core("IntOrString");

export const quantity = core("Quantity")
  .refine((value) => parseQuantity(value) !== undefined, "must be a quantity such as 512Ki or 4Mi")
  .meta({ core: { name: "Quantity", partial: false } });

export const duration = z
  .string()
  .refine((text) => parseDuration(text) !== undefined, "must be a duration such as 30s or 1h30m");

/** A label selector that `fromLabelSelector` is sure to accept. */
export const labelSelector = core("LabelSelector")
  .superRefine((value, context) => {
    try {
      fromLabelSelector(value);
    } catch (error) {
      if (!(error instanceof SelectorError)) throw error;
      context.addIssue(error.message);
    }
  })
  .meta({ core: { name: "LabelSelector", partial: false } });

export function immutable(field: string): CelRule {
  return { rule: "self == oldSelf", message: `${field} cannot change. Delete the resource and create it again.` };
}
