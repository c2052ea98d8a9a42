// What the schemas of the Grafana kinds share.
import * as z from "zod";
import { core, duration, immutable, labelSelector, stringList } from "../../../runtime/api/fields.ts";
import type { Column } from "../../../runtime/api/resource.ts";

export const GROUP = {
  apiVersion: "grafana.integreatly.org/v1beta1",
  namespaced: true,
  categories: ["all", "grafana-operator"],
} as const;

export const UID_PATTERN = /^[a-zA-Z0-9_-]{1,40}$/;

export const uid = z.string().regex(UID_PATTERN, "at most 40 letters, digits, dashes and underscores");

export const time = z.string().meta({ openApi: { type: "string", format: "date-time" } });

export const bytes = z.string().meta({ openApi: { type: "string", format: "byte" } });

export const secretKey = core("SecretKeySelector");

export const valueSource = z.object({
  secretKeyRef: secretKey.optional().describe("A key of a Secret in this namespace."),
  configMapKeyRef: core("ConfigMapKeySelector").optional().describe("A key of a ConfigMap in this namespace."),
});

export type ValueSource = z.output<typeof valueSource>;

export const valuesFrom = z.array(
  z.object({
    targetPath: z.string().describe("Where the value goes."),
    valueFrom: valueSource.describe("Where the value comes from."),
  }),
);

export type ValuesFrom = z.output<typeof valuesFrom>;

export const plugins = z
  .array(
    z.object({
      name: z
        .string()
        .regex(/^[^\s,;]+$/, "a plugin's id")
        .describe("The plugin's id."),
      version: z
        .string()
        .regex(/^(latest|\d+\.\d+\.\d+([-+][0-9A-Za-z.+-]+)?)$/, "latest, or a version such as 1.2.3")
        .describe("A version such as 1.2.3, or latest."),
    }),
  )
  .optional()
  .describe("Plugins that managed instances must install. A change restarts them.");

export const editable = z
  .boolean()
  .meta({ rules: [immutable("editable")] })
  .describe("Whether people may change it in Grafana's UI, until the next resync.");

export const scheduling = {
  resyncPeriod: duration.optional().describe("How often changes made in Grafana are undone. Zero means never."),
  suspend: z.boolean().optional().describe("Stops applying. Deleting the resource still cleans up."),
};

/** The fields by which content finds its instances. */
export const placement = {
  instanceSelector: labelSelector
    .meta({ rules: [immutable("instanceSelector")] })
    .describe("The Grafana resources that receive it."),
  allowCrossNamespaceImport: z.boolean().default(false).describe("Looks for instances in other namespaces too."),
  instanceNamespaces: stringList
    .optional()
    .describe('With allowCrossNamespaceImport, the only other namespaces whose instances receive it; "*" is all.'),
  ...scheduling,
};

export type Placement = z.output<z.ZodObject<typeof placement>>;

export const folderChoice = {
  folderUID: z.string().optional().describe("The uid of the folder that holds it."),
  folderRef: z.string().optional().describe("The GrafanaFolder, in this namespace, that holds it."),
};

export const contentStatus = z.object({
  lastResync: time.optional().describe("When anything else in this status last changed."),
});

export const NoMatchingInstances = z.boolean().optional().describe("True while no instance matches.");

/** A status field that only grafana-operator writes. */
export function inherited<Schema extends z.ZodType>(schema: Schema): z.ZodOptional<Schema> {
  return schema.optional().describe("Written by grafana-operator only.");
}

export const AGE_COLUMN: Column = { name: "Age", jsonPath: ".metadata.creationTimestamp", type: "date" };

export const CONTENT_COLUMNS: readonly Column[] = [
  { name: "Last resync", jsonPath: ".status.lastResync", type: "date" },
  AGE_COLUMN,
];

export const MATCHING_COLUMNS: readonly Column[] = [
  { name: "No matching instances", jsonPath: ".status.NoMatchingInstances", type: "boolean" },
  ...CONTENT_COLUMNS,
];
