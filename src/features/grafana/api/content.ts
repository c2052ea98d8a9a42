// Datasources, service accounts and manifests.
import * as z from "zod";
import { anyValue, core, immutable, openObject, stringList, stringMap } from "../../../runtime/api/fields.ts";
import { defineResource } from "../../../runtime/api/resource.ts";
import {
  CONTENT_COLUMNS,
  contentStatus,
  GROUP,
  inherited,
  MATCHING_COLUMNS,
  NoMatchingInstances,
  placement,
  plugins,
  scheduling,
  time,
  uid,
  valueSource,
  valuesFrom,
} from "./common.ts";

const text = (description: string): z.ZodOptional<z.ZodString> => z.string().optional().describe(description);

export const GrafanaDatasource = defineResource({
  ...GROUP,
  kind: "GrafanaDatasource",
  plural: "grafanadatasources",
  description: "A datasource, with values filled in from Secrets and ConfigMaps.",
  columns: MATCHING_COLUMNS,
  spec: z.object({
    ...placement,
    plugins,
    uid: uid.optional().describe("Its uid in Grafana; else datasource.uid, else this resource's."),
    valuesFrom: valuesFrom.optional().describe("Replaces ${KEY} in the text at a path below datasource."),
    datasource: z
      .object({
        name: text("Its name, which is unique in an instance."),
        type: text("The id of its plugin, such as prometheus."),
        uid: text("Used if spec.uid is unset."),
        url: text("The address that Grafana queries."),
        access: text("proxy or direct."),
        database: text("The database's name."),
        user: text("The database's user."),
        isDefault: z.boolean().optional().describe("Makes it the instance's default."),
        basicAuth: z.boolean().optional().describe("Turns on basic authentication."),
        basicAuthUser: text("The user for basic authentication."),
        jsonData: openObject.optional().describe("The plugin's settings."),
        secureJsonData: openObject.optional().describe("The plugin's secret settings."),
        editable: z.boolean().optional().meta({ unsupported: "Remove it: Grafana's API has no such setting." }),
        orgId: z.int().optional().meta({ unsupported: "Remove it: the instance's credentials pick the organisation." }),
      })
      .describe("The datasource, as Grafana's API takes it."),
  }),
  status: contentStatus.extend({
    NoMatchingInstances,
    uid: text("Its uid in Grafana."),
    hash: inherited(z.string()),
    lastMessage: inherited(z.string()),
  }),
});

const account = z.object({
  id: z.int(),
  name: z.string(),
  login: z.string(),
  role: z.string(),
  isDisabled: z.boolean(),
  tokens: z
    .array(
      z.object({
        id: z.int(),
        name: z.string(),
        expires: time.optional(),
        secret: z.object({ name: z.string().optional(), namespace: z.string().optional() }).optional(),
      }),
    )
    .optional(),
});

export type AccountStatus = z.output<typeof account>;

export const GrafanaServiceAccount = defineResource({
  ...GROUP,
  kind: "GrafanaServiceAccount",
  plural: "grafanaserviceaccounts",
  description: "A service account in one instance, with a Secret for each of its tokens.",
  columns: CONTENT_COLUMNS,
  spec: z.object({
    ...scheduling,
    instanceName: z
      .string()
      .min(1)
      .meta({ rules: [immutable("instanceName")] })
      .describe("The Grafana resource, in this namespace."),
    name: text("The account's name; this resource's by default."),
    role: z.enum(["Viewer", "Editor", "Admin"]).describe("What the account may do."),
    isDisabled: z.boolean().default(false).describe("Makes its tokens useless, without deleting them."),
    tokens: z
      .array(
        z.object({
          name: z.string().min(1).describe("The token's name."),
          expires: time.optional().describe("When it stops working. A change issues a new token."),
          secretName: text("The Secret that gets it, under the key token."),
        }),
      )
      .optional()
      .describe("The tokens to issue."),
  }),
  status: contentStatus.extend({ account: account.optional().describe("The account and its tokens, as in Grafana.") }),
});

export const GrafanaManifest = defineResource({
  ...GROUP,
  kind: "GrafanaManifest",
  plural: "grafanamanifests",
  description: "Any object of Grafana's Kubernetes-style API.",
  columns: [{ name: "Kind", jsonPath: ".spec.template.kind" }, ...CONTENT_COLUMNS],
  spec: z.object({
    ...placement,
    template: z
      .object({
        apiVersion: z.string().describe("Its group and version, such as playlist.grafana.app/v0alpha1."),
        kind: z.string().describe("Its kind."),
        metadata: z
          .object({
            name: z.string().min(1).describe("Its name."),
            namespace: text("Grafana's namespace; the instance's by default."),
            labels: stringMap.optional().describe("Its labels."),
            annotations: stringMap.optional().describe("Its annotations."),
          })
          .describe("Its metadata."),
        spec: anyValue.optional().describe("Its spec."),
      })
      .describe("The object."),
    patch: z
      .object({
        scripts: stringList,
        env: z
          .array(
            z.object({
              name: z.string(),
              valueFrom: valueSource.extend({ grafanaRef: core("ObjectFieldSelector").optional() }),
            }),
          )
          .optional(),
      })
      .optional()
      .describe("Not supported."),
  }),
  status: contentStatus,
});
