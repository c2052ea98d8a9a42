// The fields that OpenTelemetryCollector and TargetAllocator have in common.
import * as z from "zod";
import { core, intOrString, stringList, stringMap } from "../../runtime/api/fields.ts";
import type { Custom } from "../../runtime/api/resource.ts";

/** An optional field with its description. */
export function optional<T extends z.ZodType>(schema: T, description: string): z.ZodOptional<T> {
  return schema.optional().describe(description);
}

const port = z.object({
  name: optional(z.string(), "At most 15 lower-case letters, digits and dashes."),
  port: z.int().describe("The number, on the container and the Service."),
  protocol: z.string().default("TCP").describe("TCP, UDP or SCTP."),
  appProtocol: optional(z.string(), "A hint for proxies, such as grpc."),
  targetPort: optional(intOrString, "Where the Service sends traffic, if not to the same number."),
  nodePort: optional(z.int(), "The port on each node, for a Service of type NodePort or LoadBalancer."),
  hostPort: optional(z.int(), "A port of the Pod's own node that leads here."),
});

export type Port = z.output<typeof port>;

export const metricsFields = z.object({
  enableMetrics: optional(z.boolean(), "Makes monitors for the Prometheus Operator, if its CRDs are installed."),
  extraLabels: optional(stringMap, "Labels for those monitors."),
  disablePrometheusAnnotations: optional(z.boolean(), "Leaves the prometheus.io annotations off a collector's Pods."),
});

export const commonFields = z.object({
  managementState: z.enum(["managed", "unmanaged"]).default("managed").describe("Nothing is written while unmanaged."),
  replicas: z.int().min(0).default(1).describe("How many Pods run."),
  image: optional(z.string(), "Replaces the operator's default image."),
  imagePullPolicy: optional(z.string(), "When the image is pulled."),
  imagePullSecrets: optional(z.array(core("LocalObjectReference")), "Secrets to pull images with."),
  args: optional(stringMap, "Flags, each passed as --key=value."),
  env: optional(z.array(core("EnvVar")), "Variables of the main container."),
  envFrom: optional(z.array(core("EnvFromSource")), "ConfigMaps and Secrets to take variables from."),
  resources: optional(core("ResourceRequirements"), "Requests and limits of the main container."),
  securityContext: optional(core("SecurityContext"), "Privileges of the main container."),
  lifecycle: optional(core("Lifecycle"), "Hooks of the main container."),
  volumeMounts: optional(z.array(core("VolumeMount")), "Further mounts of the main container."),
  ports: optional(z.array(port), "Further ports. They win over inferred ones."),
  volumes: optional(z.array(core("Volume")), "Further volumes of the Pod."),
  initContainers: optional(z.array(core("Container")), "Containers that run first."),
  additionalContainers: optional(z.array(core("Container")), "Containers beside the main one."),
  serviceAccount: optional(z.string(), "An existing ServiceAccount. One is made if this is empty."),
  podAnnotations: optional(stringMap, "Annotations of the Pods."),
  podSecurityContext: optional(core("PodSecurityContext"), "Privileges of the whole Pod."),
  podDnsConfig: optional(core("PodDNSConfig"), "The Pod's resolver settings."),
  dnsPolicy: optional(z.string(), "By default it follows from podDnsConfig and hostNetwork."),
  nodeSelector: optional(stringMap, "Labels that a node must have."),
  affinity: optional(core("Affinity"), "Rules for placing the Pods."),
  tolerations: optional(z.array(core("Toleration")), "Taints that the Pods put up with."),
  topologySpreadConstraints: optional(z.array(core("TopologySpreadConstraint")), "How the Pods are spread."),
  priorityClassName: optional(z.string(), "The Pods' priority class."),
  hostNetwork: optional(z.boolean(), "Uses the node's network."),
  hostPID: optional(z.boolean(), "Shows the node's processes."),
  hostUsers: optional(z.boolean(), "False gives the Pod a user namespace of its own."),
  hostAliases: optional(z.array(core("HostAlias")), "Entries for the Pod's hosts file."),
  shareProcessNamespace: optional(z.boolean(), "Lets the Pod's containers see each other's processes."),
  terminationGracePeriodSeconds: optional(z.int(), "How long a Pod has to stop."),
  podDisruptionBudget: optional(
    z.object({
      minAvailable: optional(intOrString, "How many Pods must stay."),
      maxUnavailable: optional(intOrString, "How many Pods may go at once."),
    }),
    "Limits evictions. By default one Pod may go at a time.",
  ),
  ipFamilies: optional(stringList, "The Services' address families."),
  ipFamilyPolicy: z.string().default("SingleStack").describe("Whether the Services are dual-stack."),
  trafficDistribution: optional(z.string(), "How the Services choose among Pods."),
  sessionAffinity: optional(z.string(), "ClientIP keeps a client with one Pod."),
  sessionAffinityConfig: optional(core("SessionAffinityConfig"), "How long it is kept there."),
  networkPolicy: optional(
    z.object({
      enabled: optional(z.boolean(), "On by default for a collector, and off for a standalone allocator."),
    }),
    "A NetworkPolicy that admits traffic to the container's ports only.",
  ),
  observability: optional(
    z.object({ metrics: optional(metricsFields, "How its own metrics are collected.") }),
    "Telemetry about the workload itself.",
  ),
});

export type CommonSpec = z.output<typeof commonFields>;

export function isUnmanaged({ spec }: Custom): boolean {
  return (spec as Partial<CommonSpec> | null | undefined)?.managementState === "unmanaged";
}
