import * as z from "zod";
import type { AnyObject, Kind, KubeObject, Labels, Metadata } from "../../kube/objects.ts";

export interface Condition {
  type: string;
  status: "True" | "False" | "Unknown";
  reason: string;
  message: string;
  lastTransitionTime: string;
  observedGeneration?: number;
}

/** The part of every kind's status that the runtime writes. */
export interface CommonStatus {
  observedGeneration?: number;
  conditions?: Condition[];
}

/** One of our resources, with every default of its schema applied. */
export interface Custom<Spec = unknown, Status = unknown> extends KubeObject {
  metadata: Metadata;
  spec: Spec;
  status?: Partial<Status> & CommonStatus;
}

export interface Column {
  readonly name: string;
  readonly jsonPath: string;
  readonly type?: "string" | "integer" | "boolean" | "date";
  readonly priority?: number;
}

export interface VersionSchema {
  readonly spec: z.ZodType;
  /** `conditions` and `observedGeneration` are added to it. */
  readonly status?: z.ZodObject;
  /** Fields that the conditions of this kind have beyond the usual ones. */
  readonly conditionFields?: z.ZodRawShape;
  readonly columns?: readonly Column[];
}

/** A version that is served but not stored. Both conversions must be lossless, and never throw. */
export interface OtherVersion extends VersionSchema {
  readonly name: string;
  readonly deprecation?: string;
  /** Neither conversion needs to set `apiVersion`. */
  toStored(object: AnyObject): AnyObject;
  fromStored(object: AnyObject): AnyObject;
}

export interface Definition extends VersionSchema {
  /** The group, and the version that is stored, watched and written. */
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  readonly namespaced: boolean;
  readonly description: string;
  readonly shortNames?: readonly string[];
  readonly categories?: readonly string[];
  readonly crdLabels?: Labels;
  readonly scale?: { specReplicasPath: string; statusReplicasPath: string; labelSelectorPath?: string };
  readonly otherVersions?: readonly OtherVersion[];
}

declare const parsedType: unique symbol;

/**
 * A kind that Signalbox defines. As a {@link Kind} it gives objects as they are stored, which nothing has validated:
 * pass one through `parsed` before trusting its spec.
 */
export interface Resource<Spec = unknown, Status = unknown, Input = unknown>
  extends Kind<Custom<Input, Status>>,
    Definition {
  readonly [parsedType]?: Custom<Spec, Status>;
}

/** The type of a validated object of a resource: `Parsed<typeof Grafana>`. */
export type Parsed<R extends Resource> = NonNullable<R[typeof parsedType]>;

/** One schema gives a kind its type, its validation, its CRD and its reference table. Describe each field with `.describe()`. */
export function defineResource<Spec extends z.ZodType, Status extends z.ZodObject = z.ZodObject<Record<never, never>>>(
  definition: Definition & {
    readonly spec: Spec;
    readonly status?: Status;
    /** See {@link Kind.trim}. What it returns must still pass the schema; it may add members beside `spec`. */
    trim?(object: Custom<z.input<Spec>, z.output<Status>>): Custom<z.input<Spec>, z.output<Status>>;
  },
): Resource<z.output<Spec>, z.output<Status>, z.input<Spec>> {
  return definition;
}

export function isResource(kind: Kind): kind is Resource {
  return "spec" in kind;
}

export function statusSchema({ status, conditionFields }: VersionSchema): z.ZodObject {
  const condition = z.object({
    type: z.string(),
    status: z.enum(["True", "False", "Unknown"]),
    reason: z.string().optional(),
    message: z.string().optional(),
    observedGeneration: z.int().optional(),
    lastTransitionTime: z.string().meta({ openApi: { type: "string", format: "date-time" } }),
    ...conditionFields,
  });
  return (status ?? z.object({})).extend({
    observedGeneration: z.int().optional().describe("The generation that this status describes."),
    conditions: z
      .array(condition)
      .optional()
      .describe("Ready always; Reconciling, Stalled, Paused and Warning while true."),
  });
}

export function conditionOf(object: Pick<Custom, "status"> | undefined, type: string): Condition | undefined {
  return object?.status?.conditions?.find((condition) => condition.type === type);
}

export const READY_COLUMNS: readonly Column[] = [
  { name: "Ready", jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
  { name: "Reason", jsonPath: '.status.conditions[?(@.type=="Ready")].reason' },
  { name: "Age", jsonPath: ".metadata.creationTimestamp", type: "date" },
];
