// What the kinds of this feature have in common.
import { isIP } from "node:net";
import * as z from "zod";
import { isDnsSubdomain, type Labels } from "../../../kube/objects.ts";
import { stringMap } from "../../../runtime/api/fields.ts";
import { type Column, READY_COLUMNS } from "../../../runtime/api/resource.ts";

export const CONTROL_PLANE_API = "controlplane.cluster.x-k8s.io/v1alpha4";

/** The labels tell Cluster API which of its contracts the one version meets. */
export const CLUSTER_API_KIND = {
  namespaced: true,
  categories: ["capi", "capn"],
  crdLabels: { "cluster.x-k8s.io/v1beta1": "v1alpha4", "cluster.x-k8s.io/v1beta2": "v1alpha4" },
} as const;

export const VERSION_COLUMN: Column = { name: "Version", jsonPath: ".status.version" };
export const READY_FLAG_COLUMN: Column = { name: "Ready", jsonPath: ".status.ready", type: "boolean" };
export const REASON_AND_AGE_COLUMNS = READY_COLUMNS.filter(({ name }) => name !== "Ready");

export function isVersion(text: string): boolean {
  return /^v?\d{1,3}\.\d{1,3}\.\d{1,3}(-[0-9a-z]+([.-][0-9a-z]+){0,5})?$/.test(text) && text.length <= 50;
}

export function isHost(text: string): boolean {
  return isIP(text) !== 0 || isDnsSubdomain(text.toLowerCase());
}

export const version = z.string().refine(isVersion, "must be an exact version such as 1.34.3");
export const host = z.string().refine(isHost, "must be a DNS name or an IP address, with no scheme or port");
export const port = z.int().min(1).max(65_535);

/** Cluster API's own types write an endpoint that is not yet known as an empty host and port 0. */
export const endpoint = z.object({
  host: z
    .string()
    .refine((text) => text === "" || isHost(text), "must be a DNS name or an IP address, with no scheme or port")
    .describe("A DNS name or an IP address."),
  port: z.int().min(0).max(65_535).describe("The TCP port."),
});

export type Endpoint = z.output<typeof endpoint>;

interface Template<Spec> {
  template: { metadata?: { labels?: Labels; annotations?: Labels }; spec?: Spec };
}

export function templateOf<Spec, Input>(
  spec: z.ZodType<Spec, Input>,
  what: string,
): z.ZodType<Template<Spec>, Template<Input>> {
  const metadata = z.object({
    labels: stringMap.optional().describe("Labels for what is made from the template."),
    annotations: stringMap.optional().describe("Annotations for what is made from the template."),
  });
  return z.object({
    template: z
      .object({
        metadata: metadata.optional().describe("Metadata for what is made from the template."),
        spec: spec.optional().describe(`The spec of each ${what}.`),
      })
      .describe("The template, in the shape that a ClusterClass expects."),
  });
}
