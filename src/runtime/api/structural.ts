// The structural schema of a resource, in the dialect that CRDs take.
import * as z from "zod";
import { getOrCreate, type JsonObject } from "../../kube/json.ts";
import { type CoreSchema, coreSchema } from "../../kube/schema.ts";
import type { CelRule } from "./fields.ts";

export interface Structural {
  type?: string;
  description?: string;
  format?: string;
  default?: unknown;
  enum?: unknown[];
  nullable?: boolean;
  required?: string[];
  items?: Structural;
  properties?: Record<string, Structural>;
  additionalProperties?: Structural | boolean;
  anyOf?: Structural[];
  "x-kubernetes-int-or-string"?: boolean;
  "x-kubernetes-preserve-unknown-fields"?: boolean;
  "x-kubernetes-validations"?: readonly CelRule[];
  /** Ours alone: left out of the CRD. */
  unsupported?: string;
  /** Ours alone: the built-in type that this stands for. */
  coreType?: string;
}

/** CRDs allow no more than these in an embedded object's metadata. */
const EMBEDDED_METADATA = ["annotations", "finalizers", "labels", "name", "namespace"];

/** Fields that Kubernetes added after the release that our types come from. A CRD without them would prune them. */
const NEWER_FIELDS: Readonly<Record<string, Record<string, CoreSchema>>> = {
  PodCertificateProjection: { userAnnotations: { type: "object", values: { type: "string" } } },
};

const inlined = new Map<string, Structural>();

function inlineType(name: string, partial: boolean): Structural {
  return getOrCreate(inlined, `${name}/${partial}`, () => {
    const known = coreSchema(name) ?? {};
    const newer = NEWER_FIELDS[name];
    const schema = newer ? { ...known, properties: { ...known.properties, ...newer } } : known;
    const fields = Object.entries(schema.properties ?? {}).filter(([key]) => EMBEDDED_METADATA.includes(key));
    const kept = name === "ObjectMeta" ? { ...schema, properties: Object.fromEntries(fields) } : schema;
    return inline(kept, partial);
  });
}

function inline(schema: CoreSchema, partial: boolean): Structural {
  if (schema.ref) return inlineType(schema.ref, partial);
  if (schema.type === "int-or-string") return { "x-kubernetes-int-or-string": true };
  const { type, format, items, values, properties, required } = schema;
  const result: Structural = { type };
  if (format) result.format = format;
  if (items) result.items = inline(items, partial);
  if (values) result.additionalProperties = inline(values, partial);
  if (properties) {
    result.properties = Object.fromEntries(
      Object.entries(properties).map(([key, member]) => [key, inline(member, partial)]),
    );
  }
  if (required && !partial) result.required = required;
  if (schema.default !== undefined && !partial) result.default = schema.default;
  return result;
}

type Generated = Structural &
  z.GlobalMeta & { allOf?: Generated[]; minimum?: number; maximum?: number; propertyNames?: unknown };

function adapt(generated: Generated): Structural {
  // zod wraps a schema in allOf when something is added around it. A structural schema must be flat.
  if (generated.allOf?.length === 1)
    return adapt({ ...generated.allOf[0], ...generated, allOf: generated.allOf[0]?.allOf });
  const { core, openApi, rules, allOf: _, propertyNames: __, ...rest } = generated;
  const result = { ...(core && { ...inlineType(core.name, core.partial), coreType: core.name }), ...rest } as Generated;
  if (rest.items) result.items = adapt(rest.items as Generated);
  if (rest.properties) {
    result.properties = Object.fromEntries(
      Object.entries(rest.properties).map(([key, member]) => [key, adapt(member as Generated)]),
    );
  }
  const extra = rest.additionalProperties;
  if (extra !== undefined) {
    delete result.additionalProperties;
    if (typeof extra === "object" && Object.keys(extra).length > 0)
      result.additionalProperties = adapt(extra as Generated);
    else if (extra) result["x-kubernetes-preserve-unknown-fields"] = true;
  }
  if (result.minimum === Number.MIN_SAFE_INTEGER) delete result.minimum;
  if (result.maximum === Number.MAX_SAFE_INTEGER) delete result.maximum;
  if (rules) result["x-kubernetes-validations"] = rules;
  return { ...result, ...(openApi as JsonObject) };
}

const converted = new WeakMap<z.ZodType, Structural>();

export function structural(schema: z.ZodType): Structural {
  let result = converted.get(schema);
  if (!result) {
    result = adapt(z.toJSONSchema(schema, { target: "openapi-3.0", io: "input", unrepresentable: "any" }) as Generated);
    converted.set(schema, result);
  }
  return result;
}
