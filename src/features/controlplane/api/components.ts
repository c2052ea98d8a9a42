// NestedEtcd, NestedAPIServer and NestedControllerManager. Their fields have no defaults in the schema, since a value
// that is absent here may come from the control plane or its template.
import * as z from "zod";
import { core, openObject, quantity, stringList, stringMap } from "../../../runtime/api/fields.ts";
import { defineResource } from "../../../runtime/api/resource.ts";
import {
  CLUSTER_API_KIND,
  CONTROL_PLANE_API,
  endpoint,
  host,
  port,
  REASON_AND_AGE_COLUMNS,
  VERSION_COLUMN,
  version,
} from "./common.ts";

const componentSpec = z.object({
  version: version.optional().describe("The exact version to run."),
  channel: z
    .string()
    .refine((name) => ["", "stable"].includes(name), "must be stable, which is the only channel")
    .optional()
    .describe("With `stable` and no version, follows the operator's default version."),
  replicas: z.int().min(0).optional().describe("How many Pods; 0 or absent means one."),
  resources: core("ResourceRequirements").optional().describe("The container's requests and limits."),
  extraArgs: stringMap.optional().describe("Flags to add or override, by name, without the dashes."),
  featureGates: z.record(z.string(), z.boolean()).optional().describe("Feature gates to switch on or off."),
  patches: z
    .array(openObject)
    .optional()
    .describe("Strategic merge patches for the StatefulSet or, with `kind: Service`, the Service."),
});

const componentStatus = z.object({
  phase: z.string().optional().describe("Ready while the component serves, else Unready."),
  healthy: z.boolean().optional().describe("Whether every Pod is ready and up to date."),
  errors: stringList.optional().describe("What stands in the way."),
  version: z.string().optional().describe("The last version that ran on every Pod."),
  appliedVersion: z.string().optional().describe("The version that new Pods run."),
  replicas: z.int().optional().describe("How many Pods exist."),
  readyReplicas: z.int().optional().describe("How many Pods are ready."),
  updatedReplicas: z.int().optional().describe("How many Pods are up to date."),
});

export const etcdSpec = componentSpec.extend({
  replicas: z.int().min(0).optional().describe("How many members: 1, 3 or 5; 0 or absent means one."),
  storage: z
    .object({
      size: quantity.optional().describe("The size of each volume; 8Gi if absent."),
      storageClassName: z.string().optional().describe("The StorageClass; the cluster's default if absent."),
    })
    .optional()
    .describe("Each member's volume. It is read when the StatefulSet is made."),
});

export const apiServerSpec = componentSpec.extend({
  service: z
    .object({
      type: z.enum(["ClusterIP", "NodePort", "LoadBalancer"]).optional().describe("ClusterIP if absent."),
      host: host.optional().describe("The name or address by which clients reach the Service. NodePort needs it."),
      nodePort: port.optional().describe("The port on the nodes; Kubernetes picks one if absent."),
      annotations: stringMap.optional().describe("Annotations for the Service."),
    })
    .optional()
    .describe("How the API server is exposed."),
});

export const controllerManagerSpec = componentSpec;

export const etcdAddresses = z.array(
  z.object({
    hostname: z.string().optional().describe("A DNS name, which is preferred to the IP address."),
    ip: z.string().optional().describe("An IP address."),
    port: z.int().optional().describe("The client port; 2379 if absent."),
  }),
);

const COMPONENT_KIND = {
  ...CLUSTER_API_KIND,
  apiVersion: CONTROL_PLANE_API,
  columns: [{ name: "Phase", jsonPath: ".status.phase" }, VERSION_COLUMN, ...REASON_AND_AGE_COLUMNS],
  scale: { specReplicasPath: ".spec.replicas", statusReplicasPath: ".status.replicas" },
};

const etcdStatus = componentStatus.extend({
  addresses: etcdAddresses.optional().describe("Where the API server finds etcd."),
  clientCertificateSecret: z
    .string()
    .optional()
    .describe("Set by another controller: a Secret with the `ca.crt`, `tls.crt` and `tls.key` for its etcd."),
  keyPrefix: z.string().optional().describe("Set by another controller: the tenant's part of a shared etcd."),
  members: z
    .array(
      z.object({
        name: z.string().describe("The member's Pod."),
        learner: z.boolean().describe("Whether it is still catching up, and has no vote."),
      }),
    )
    .optional()
    .describe("The members, as etcd's leader last listed them."),
});

export const NestedEtcd = defineResource({
  ...COMPONENT_KIND,
  kind: "NestedEtcd",
  plural: "nestedetcds",
  shortNames: ["netcd"],
  description: "The etcd cluster of a nested control plane.",
  spec: etcdSpec,
  status: etcdStatus,
});

const apiServerStatus = componentStatus.extend({
  apiserverService: core("ObjectReference").optional().describe("The Service in front of the API server."),
  endpoint: endpoint.optional().describe("Where clients reach that Service."),
});

export const NestedAPIServer = defineResource({
  ...COMPONENT_KIND,
  kind: "NestedAPIServer",
  plural: "nestedapiservers",
  shortNames: ["nkas"],
  description: "The kube-apiserver of a nested control plane.",
  spec: apiServerSpec,
  status: apiServerStatus,
});

export const NestedControllerManager = defineResource({
  ...COMPONENT_KIND,
  kind: "NestedControllerManager",
  plural: "nestedcontrollermanagers",
  shortNames: ["nkcm"],
  description: "The kube-controller-manager of a nested control plane.",
  spec: controllerManagerSpec,
  status: componentStatus,
});

export type ComponentSpec = z.output<typeof componentSpec>;
export type ComponentStatus = z.output<typeof componentStatus>;
export type EtcdSpec = z.output<typeof etcdSpec>;
export type EtcdStatus = z.output<typeof etcdStatus>;
export type ApiServerSpec = z.output<typeof apiServerSpec>;
export type ApiServerStatus = z.output<typeof apiServerStatus>;

export const COMPONENT_KINDS = {
  etcd: NestedEtcd,
  apiserver: NestedAPIServer,
  controllerManager: NestedControllerManager,
} as const;
