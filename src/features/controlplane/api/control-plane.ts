// NestedControlPlane and its template.
import * as z from "zod";
import { parseDuration } from "../../../kube/time.ts";
import { core, duration, stringMap } from "../../../runtime/api/fields.ts";
import { defineResource, type Parsed } from "../../../runtime/api/resource.ts";
import { firstServiceAddress } from "./cidr.ts";
import {
  CLUSTER_API_KIND,
  CONTROL_PLANE_API,
  endpoint,
  host,
  READY_FLAG_COLUMN,
  REASON_AND_AGE_COLUMNS,
  templateOf,
  VERSION_COLUMN,
  version,
} from "./common.ts";
import { apiServerSpec, controllerManagerSpec, etcdAddresses, etcdSpec } from "./components.ts";

/** A renewed certificate takes some minutes to reach a running program, and a third of its life is left for that. */
const SHORTEST_LIFETIME_MS = 3_600_000;

/** What a template can give. Nothing has a default here, or it would hide the template's value. */
const settings = z.object({
  version: version.optional().describe("The Kubernetes version of components that name none."),
  replicas: z.int().min(0).optional().describe("How many API servers, unless the component says."),
  components: z
    .object({
      etcd: etcdSpec.optional().describe("The spec of the default NestedEtcd."),
      apiserver: apiServerSpec.optional().describe("The spec of the default NestedAPIServer."),
      controllerManager: controllerManagerSpec.optional().describe("The spec of the default NestedControllerManager."),
    })
    .optional()
    .describe("The components that the control plane makes where a reference is blank."),
  serviceCidr: z
    .string()
    .refine((text) => firstServiceAddress(text) !== undefined, "must be a range such as 10.96.0.0/12")
    .optional()
    .describe("The tenant's range of Service addresses, unless its Cluster has one. It is read once."),
  certificates: z
    .object({
      lifetime: duration
        .refine((text) => (parseDuration(text) ?? Infinity) >= SHORTEST_LIFETIME_MS, "must be 1h or longer")
        .optional()
        .describe("How long each new leaf certificate lasts; a year if absent."),
      extraHosts: z.array(host).max(100).optional().describe("More names and addresses for the serving certificate."),
    })
    .optional()
    .describe("The certificates that the operator issues."),
  metrics: z
    .object({
      enabled: z.boolean().optional().describe("Makes a ServiceMonitor for the API server."),
      labels: stringMap.optional().describe("Labels for the ServiceMonitor, for an allocator to select on."),
      interval: z
        .string()
        .regex(/^(\d+h)?(\d+m)?(\d+s)?$/, "must be a duration such as 30s")
        .optional()
        .describe("How often to scrape."),
    })
    .optional()
    .describe("Scraping of the tenant's API server."),
  deletionPolicy: z
    .enum(["Retain", "Delete"])
    .optional()
    .describe("Whether etcd's volumes, the CAs and the token key outlive the control plane; Retain if absent."),
});

const spec = z.object({
  etcd: core("ObjectReference").optional().describe("The NestedEtcd to use; a default one is made if blank."),
  apiserver: core("ObjectReference").optional().describe("The NestedAPIServer to use; a default one is made if blank."),
  controllerManager: core("ObjectReference")
    .optional()
    .describe("The NestedControllerManager to use; a default one is made if blank."),
  templateRef: z
    .object({
      name: z.string().min(1).describe("The template's name."),
      namespace: z.string().optional().describe("This namespace or the operator's; both are searched if absent."),
    })
    .optional()
    .describe("A NestedControlPlaneTemplate whose values apply wherever this spec has none."),
  controlPlaneEndpoint: endpoint.optional().describe("The address in the kubeconfig, unless the Cluster has one."),
  ...settings.shape,
});

const status = z.object({
  clusterName: z.string().optional().describe("What the children are named after. It is chosen once."),
  ready: z.boolean().optional().describe("Whether all three components serve."),
  initialized: z.boolean().optional().describe("Whether the API server has ever been ready."),
  initialization: z
    .object({ controlPlaneInitialized: z.boolean().optional().describe("The same as `initialized`.") })
    .optional()
    .describe("For Cluster API's v1beta2 contract."),
  externalManagedControlPlane: z.boolean().optional().describe("Always true: the control plane has no Nodes."),
  failureMessage: z.string().optional().describe("Never set, since Cluster API takes it to be final."),
  endpoint: endpoint.optional().describe("The address in the kubeconfig."),
  version: z.string().optional().describe("The version of the oldest API server."),
  selector: z.string().optional().describe("A label selector for the API servers' Pods."),
  replicas: z.int().optional().describe("How many API servers exist."),
  readyReplicas: z.int().optional().describe("How many API servers are ready."),
  availableReplicas: z.int().optional().describe("The same as `readyReplicas`."),
  unavailableReplicas: z.int().optional().describe("How many API servers are not ready."),
  updatedReplicas: z.int().optional().describe("How many API servers are up to date."),
  upToDateReplicas: z.int().optional().describe("The same as `updatedReplicas`."),
  certificatesExpireAt: z.string().optional().describe("When the first certificate expires, whoever issued it."),
  etcd: z
    .object({
      addresses: etcdAddresses.optional().describe("A copy of the NestedEtcd's addresses."),
      version: z.string().optional().describe("The last version that ran on every member."),
    })
    .optional()
    .describe("The tenant's etcd."),
  apiserver: z
    .object({ serviceCidr: z.string().optional().describe("The tenant's range of Service addresses.") })
    .optional()
    .describe("The tenant's API server."),
});

export const NestedControlPlane = defineResource({
  ...CLUSTER_API_KIND,
  apiVersion: CONTROL_PLANE_API,
  kind: "NestedControlPlane",
  plural: "nestedcontrolplanes",
  shortNames: ["ncp"],
  description: "A tenant's own Kubernetes control plane, running as Pods.",
  columns: [READY_FLAG_COLUMN, VERSION_COLUMN, ...REASON_AND_AGE_COLUMNS],
  scale: {
    specReplicasPath: ".spec.replicas",
    statusReplicasPath: ".status.replicas",
    labelSelectorPath: ".status.selector",
  },
  spec,
  status,
  conditionFields: { severity: z.string().optional() },
});

export const NestedControlPlaneTemplate = defineResource({
  ...CLUSTER_API_KIND,
  apiVersion: CONTROL_PLANE_API,
  kind: "NestedControlPlaneTemplate",
  plural: "nestedcontrolplanetemplates",
  shortNames: ["ncpt"],
  description: "Settings for control planes, for a ClusterClass or for a NestedControlPlane to name.",
  spec: templateOf(settings, "control plane"),
});

export type ControlPlane = Parsed<typeof NestedControlPlane>;
export type ControlPlaneSettings = z.output<typeof settings>;
export type ControlPlaneStatus = z.output<typeof status>;
