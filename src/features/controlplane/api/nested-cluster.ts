// The infrastructure kinds, which exist because Cluster API wants one for every Cluster.
import * as z from "zod";
import { defineResource } from "../../../runtime/api/resource.ts";
import { CLUSTER_API_KIND, endpoint, READY_FLAG_COLUMN, REASON_AND_AGE_COLUMNS, templateOf } from "./common.ts";

const INFRASTRUCTURE_API = "infrastructure.cluster.x-k8s.io/v1alpha4";

const spec = z.object({
  controlPlaneEndpoint: endpoint.optional().describe("Never used: the control plane's own endpoint is reported first."),
});

export const NestedCluster = defineResource({
  ...CLUSTER_API_KIND,
  apiVersion: INFRASTRUCTURE_API,
  kind: "NestedCluster",
  plural: "nestedclusters",
  shortNames: ["nc"],
  description: "The infrastructure of a Cluster whose control plane is nested.",
  columns: [READY_FLAG_COLUMN, ...REASON_AND_AGE_COLUMNS],
  spec,
  status: z.object({
    ready: z.boolean().optional().describe("Whether the control plane has started and the Cluster has its endpoint."),
    initialization: z
      .object({ provisioned: z.boolean().optional().describe("The same as `ready`.") })
      .optional()
      .describe("For Cluster API's v1beta2 contract."),
  }),
});

export const NestedClusterTemplate = defineResource({
  ...CLUSTER_API_KIND,
  apiVersion: INFRASTRUCTURE_API,
  kind: "NestedClusterTemplate",
  plural: "nestedclustertemplates",
  description: "What a ClusterClass makes NestedClusters from.",
  spec: templateOf(spec, "NestedCluster"),
});
