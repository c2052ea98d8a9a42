// Dashboards, library panels and the folders that hold them.
import * as z from "zod";
import { core, duration, stringList } from "../../../runtime/api/fields.ts";
import { defineResource, type Parsed } from "../../../runtime/api/resource.ts";
import {
  bytes,
  CONTENT_COLUMNS,
  contentStatus,
  folderChoice,
  GROUP,
  inherited,
  MATCHING_COLUMNS,
  NoMatchingInstances,
  placement,
  plugins,
  secretKey,
  time,
  uid,
  valueSource,
} from "./common.ts";
import { trimModel } from "./model.ts";

const JSONNET_ONLY = { unsupported: "Remove it: only Jsonnet reads it, and Jsonnet is not supported." };

const sources = {
  json: z.string().optional().describe("The model as JSON text."),
  gzipJson: bytes.optional().describe("The model, gzipped and in base64."),
  configMapRef: core("ConfigMapKeySelector").optional().describe("A key of a ConfigMap that holds the model."),
  url: z
    .string()
    .regex(/^https?:\/\/.+$/, "an http or https URL")
    .optional()
    .describe("Where to download the model."),
  urlAuthorization: z
    .object({
      basicAuth: z
        .object({
          username: secretKey.optional().describe("The user name."),
          password: secretKey.optional().describe("The password."),
        })
        .optional()
        .describe("HTTP basic authentication."),
    })
    .optional()
    .describe("Credentials for url."),
  grafanaCom: z
    .object({
      id: z.int().describe("The dashboard's number."),
      revision: z.int().optional().describe("Its revision; the latest by default."),
    })
    .optional()
    .describe("A dashboard published on grafana.com."),
  contentCacheDuration: duration.optional().describe("How long a download is used; 24h by default."),
  datasources: z
    .array(
      z.object({
        inputName: z.string().describe("The name in a ${...} placeholder."),
        datasourceName: z.string().describe("What replaces the placeholder."),
      }),
    )
    .optional()
    .describe("Fills in the datasource placeholders of an exported model."),
  jsonnet: z.string().optional().describe("Not supported."),
  jsonnetLib: z
    .object({ fileName: z.string(), gzipJsonnetProject: z.string(), jPath: stringList.optional() })
    .optional()
    .describe("Not supported."),
  oci: z
    .object({
      reference: z.string(),
      path: z.string(),
      insecurePlainHTTP: z.boolean().optional(),
      pullSecretRef: core("LocalObjectReference").optional(),
    })
    .optional()
    .describe("Not supported."),
  envs: z
    .array(z.object({ name: z.string(), value: z.string().optional(), valueFrom: valueSource.optional() }))
    .optional()
    .meta(JSONNET_ONLY)
    .describe("Not supported."),
  envFrom: z.array(valueSource).optional().meta(JSONNET_ONLY).describe("Not supported."),
};

export type Sources = z.output<z.ZodObject<typeof sources>>;

const modelSpec = {
  ...placement,
  ...sources,
  ...folderChoice,
  plugins,
  uid: uid.optional().describe("Its uid in Grafana; else the model's, else this resource's."),
};

const modelStatus = contentStatus.extend({
  uid: z.string().optional().describe("Its uid in Grafana."),
  hash: z.string().optional().describe("A digest of the model."),
  contentCache: inherited(bytes),
  contentTimestamp: inherited(time),
  contentUrl: inherited(z.string()),
});

export const GrafanaDashboard = defineResource({
  ...GROUP,
  kind: "GrafanaDashboard",
  plural: "grafanadashboards",
  description: "A dashboard, in the classic or the v2 schema.",
  columns: MATCHING_COLUMNS,
  spec: z.object({
    ...modelSpec,
    folder: z.string().optional().describe("The title of a top-level folder; this namespace's name by default."),
    variables: z
      .array(
        z.object({
          name: z.string().min(1).describe("The template variable."),
          value: z.string().describe("The value that it starts with."),
        }),
      )
      .optional()
      .describe("Sets the current value of template variables."),
    publicSharing: z
      .object({
        enabled: z.boolean().default(true).describe("Whether the link works."),
        annotationsEnabled: z.boolean().optional().describe("Shows annotations to visitors."),
        timeSelectionEnabled: z.boolean().optional().describe("Lets visitors choose the time range."),
        accessToken: z
          .string()
          .regex(/^([0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})?$/, "a UUID")
          .optional()
          .describe("The UUID in the link; this resource's uid by default."),
      })
      .optional()
      .describe("Shares the dashboard with anyone who has its link."),
  }),
  status: modelStatus.extend({
    NoMatchingInstances,
    publicSharingPath: z.string().optional().describe("The path of the public link."),
  }),
  trim: trimModel,
});

export type GrafanaDashboard = Parsed<typeof GrafanaDashboard>;

export const GrafanaLibraryPanel = defineResource({
  ...GROUP,
  kind: "GrafanaLibraryPanel",
  plural: "grafanalibrarypanels",
  description: "A panel that dashboards share.",
  columns: CONTENT_COLUMNS,
  spec: z.object(modelSpec),
  status: modelStatus,
  trim: trimModel,
});

export const GrafanaFolder = defineResource({
  ...GROUP,
  kind: "GrafanaFolder",
  plural: "grafanafolders",
  description: "A folder, and who may use it.",
  columns: MATCHING_COLUMNS,
  spec: z.object({
    ...placement,
    title: z.string().optional().describe("The folder's title; this resource's name by default."),
    uid: uid.optional().describe("Its uid in Grafana; this resource's by default."),
    parentFolderUID: z.string().optional().describe("The uid of the folder that holds it."),
    parentFolderRef: z.string().optional().describe("The GrafanaFolder, in this namespace, that holds it."),
    permissions: z.string().optional().describe("JSON text with the items of Grafana's folder permissions API."),
  }),
  status: contentStatus.extend({ NoMatchingInstances, hash: inherited(z.string()) }),
});
