import * as z from "zod";
import { labelSelector, openObject, partialCore, stringList, stringMap } from "../../../runtime/api/fields.ts";
import { defineResource, type Parsed } from "../../../runtime/api/resource.ts";
import { AGE_COLUMN, GROUP, inherited, secretKey } from "./common.ts";

const metadata = z
  .object({
    labels: stringMap.optional().describe("Further labels. The Grafana's own labels win."),
    annotations: stringMap.optional().describe("Annotations."),
  })
  .optional()
  .describe("Labels and annotations for the object.");

function override<Spec extends z.ZodType>(
  spec: Spec,
  description: string,
): z.ZodOptional<z.ZodObject<{ metadata: typeof metadata; spec: z.ZodOptional<Spec> }>> {
  return z
    .object({ metadata, spec: spec.optional().describe("Merged over the default spec.") })
    .optional()
    .describe(description);
}

const tls = z
  .object({
    insecureSkipVerify: z.boolean().optional().describe("Accepts any certificate."),
    certSecretRef: partialCore("SecretReference")
      .optional()
      .describe("A Secret with ca.crt, and tls.crt and tls.key for a client certificate."),
  })
  .optional();

const CONTENT_LISTS = [
  "alertRuleGroups",
  "contactPoints",
  "dashboards",
  "datasources",
  "folders",
  "libraryPanels",
  "manifests",
  "muteTimings",
  "notificationTemplates",
  "serviceaccounts",
] as const;

const contentLists = Object.fromEntries(CONTENT_LISTS.map((name) => [name, inherited(stringList)])) as Record<
  (typeof CONTENT_LISTS)[number],
  z.ZodOptional<typeof stringList>
>;

export const Grafana = defineResource({
  ...GROUP,
  kind: "Grafana",
  plural: "grafanas",
  description: "A Grafana server, run by the operator or reached at an address.",
  scale: {
    specReplicasPath: ".spec.deployment.spec.replicas",
    statusReplicasPath: ".status.replicas",
    labelSelectorPath: ".status.selector",
  },
  columns: [
    { name: "Version", jsonPath: ".status.version" },
    { name: "Stage", jsonPath: ".status.stage" },
    { name: "Stage status", jsonPath: ".status.stageStatus" },
    AGE_COLUMN,
  ],
  spec: z.object({
    version: z.string().optional().describe("An image tag or a whole image. Unset, the running image stays."),
    config: z.record(z.string(), stringMap).optional().describe("The settings of grafana.ini, by section."),
    deployment: override(partialCore("DeploymentSpec"), "Changes to the Deployment."),
    service: override(partialCore("ServiceSpec"), "Changes to the Service."),
    persistentVolumeClaim: override(openObject, "Makes a claim. Mount it by overriding the volume grafana-data."),
    ingress: override(partialCore("IngressSpec"), "Makes an Ingress."),
    httpRoute: override(openObject, "Makes a Gateway API HTTPRoute."),
    route: override(openObject, "Makes an OpenShift Route."),
    serviceAccount: z
      .object({
        metadata,
        automountServiceAccountToken: z.boolean().optional().describe("Whether Pods get a token."),
        imagePullSecrets: z.array(partialCore("LocalObjectReference")).optional().describe("Registry credentials."),
        secrets: z.array(partialCore("ObjectReference")).optional().describe("Secrets that Pods may use."),
      })
      .optional()
      .describe("Changes to the ServiceAccount."),
    disableDefaultAdminSecret: z.boolean().optional().describe("Makes no Secret with admin credentials."),
    disableDefaultSecurityContext: z
      .enum(["Pod", "Container", "All"])
      .optional()
      .describe("Which default security contexts to leave out."),
    external: z
      .object({
        url: z
          .string()
          .regex(/^https?:\/\/.+$/, "an http or https URL")
          .describe("The server's address, with any path prefix."),
        apiKey: secretKey.optional().describe("A service account token."),
        adminUser: secretKey.optional().describe("The user name, if there is no apiKey."),
        adminPassword: secretKey.optional().describe("The password, if there is no apiKey."),
        tenantNamespace: z.string().default("default").describe("The namespace for calls under /apis."),
        tls: tls.describe("Used if client.tls is unset."),
      })
      .optional()
      .describe("A server that runs elsewhere. Nothing is created for it."),
    client: z
      .object({
        timeout: z.int().nullable().optional().describe("Seconds that a request may take; 10 by default."),
        headers: stringMap.optional().describe("Headers for every request."),
        preferIngress: z.boolean().nullable().optional().describe("Calls through the Ingress or route."),
        useKubeAuth: z.boolean().optional().describe("Logs in with the operator's projected token."),
        tls: tls.describe("How to trust the server, and prove who is calling."),
      })
      .optional()
      .describe("How the operator calls the server."),
    contentNamespaces: stringList
      .optional()
      .describe('The only other namespaces that may import content into it; "*" is all.'),
    preferences: z
      .object({ homeDashboardUid: z.string().optional().describe("The uid of the home dashboard.") })
      .optional()
      .describe("The organisation's preferences."),
    suspend: z.boolean().optional().describe("Leaves the instance's objects as they are."),
    jsonnet: z
      .object({ libraryLabelSelector: labelSelector.optional().describe("Not used.") })
      .optional()
      .meta({ unsupported: "Remove it: Jsonnet is not supported." })
      .describe("Not used."),
  }),
  status: z.object({
    stage: z.string().optional().describe("How far the last pass came; complete when it reached the server."),
    stageStatus: z.string().optional().describe("success, in progress or failed."),
    lastMessage: z.string().optional().describe("Why the stage has not succeeded."),
    adminUrl: z.string().optional().describe("Where the operator calls the server."),
    version: z.string().optional().describe("The version that the server reports."),
    replicas: z.int().optional().describe("How many Pods there are."),
    selector: z.string().optional().describe("The label selector of the Pods."),
    ...contentLists,
  }),
});

export type Grafana = Parsed<typeof Grafana>;
export type GrafanaStatus = NonNullable<Grafana["status"]>;

/** The names of a managed instance's children. */
export function childNames(name: string): Record<keyof typeof SUFFIXES, string> {
  const entries = Object.entries(SUFFIXES).map(([child, suffix]) => [child, `${name}-${suffix}`]);
  return Object.fromEntries(entries);
}

const SUFFIXES = {
  adminSecret: "admin-credentials",
  ini: "ini",
  plugins: "plugins",
  claim: "pvc",
  serviceAccount: "sa",
  service: "service",
  alerting: "alerting",
  ingress: "ingress",
  httpRoute: "httproute",
  route: "route",
  deployment: "deployment",
} as const;

export const ADMIN_USER = "GF_SECURITY_ADMIN_USER";
export const ADMIN_PASSWORD = "GF_SECURITY_ADMIN_PASSWORD";

/** Content goes to an instance while it has this condition. */
export const GRAFANA_READY = "GrafanaReady";
