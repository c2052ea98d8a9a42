// The stored version's fields.
import * as z from "zod";
import { core, duration, immutable, openObject, stringList, stringMap } from "../../../runtime/api/fields.ts";
import { commonFields, optional } from "../../../workloads/otel/fields.ts";
import { embeddedFields } from "../../allocator/api/resource.ts";

const probe = z.object({
  initialDelaySeconds: optional(z.int(), "The wait before the first try."),
  periodSeconds: optional(z.int(), "The time between tries."),
  timeoutSeconds: optional(z.int(), "How long a try may take."),
  successThreshold: optional(z.int(), "Successes in a row that count as a pass."),
  failureThreshold: optional(z.int(), "Failures in a row that count as a fault."),
  terminationGracePeriodSeconds: optional(z.int(), "How long the container has to stop after a fault."),
});

const autoscaler = z.object({
  minReplicas: optional(z.int().min(1), "By default, what replicas was when autoscaling began."),
  maxReplicas: optional(z.int().min(1), "Setting it turns autoscaling on."),
  targetCPUUtilization: optional(z.int().min(1), "Percent of the request; 90 if there is no memory target either."),
  targetMemoryUtilization: optional(z.int().min(1), "Percent of the request."),
  metrics: optional(
    z.array(
      z.object({
        type: z.string().describe("Only Pods is supported."),
        pods: optional(core("PodsMetricSource"), "The metric and its target."),
      }),
    ),
    "Further metrics to scale by.",
  ),
  behavior: optional(core("HorizontalPodAutoscalerBehavior"), "How quickly it scales."),
});

const ingress = z.object({
  type: optional(z.enum(["ingress", "route"]), "An Ingress, or OpenShift Routes."),
  ruleType: optional(z.enum(["path", "subdomain"]), "What tells the ports apart; path by default."),
  hostname: optional(z.string(), "The host, or the parent of the subdomains."),
  annotations: optional(stringMap, "Annotations of the Ingress or Routes."),
  ingressClassName: optional(z.string(), "The Ingress's class."),
  tls: optional(z.array(core("IngressTLS")), "The Ingress's certificates."),
  route: optional(
    z.object({
      termination: optional(
        z.enum(["insecure", "edge", "passthrough", "reencrypt"]),
        "Where TLS ends; edge by default.",
      ),
    }),
    "Settings of the Routes.",
  ),
});

const httpRoute = z.object({
  enabled: z.boolean().describe("Makes an HTTPRoute for each port that is not gRPC."),
  gateway: z.string().describe("The Gateway's name."),
  gatewayNamespace: optional(z.string(), "By default the collector's own."),
  hostnames: optional(stringList, "The hosts that the routes answer for."),
});

const childMetadata = z.object({
  kind: z.string().describe("The kind of child, such as Service."),
  name: optional(z.string(), "One child; by default all of the kind."),
  labels: optional(stringMap, "Labels to add."),
  annotations: optional(stringMap, "Annotations to add."),
});

export const embeddedAllocator = embeddedFields.extend({
  enabled: optional(z.boolean(), "Produces a TargetAllocator of the collector's name, and joins it."),
  collectorTargetReloadInterval: duration.default("30s").describe("How often the collector asks for its jobs."),
});

export const collectorSpec = commonFields.extend({
  config: openObject.describe("The collector's configuration: receivers, exporters, service and so on."),
  mode: z
    .enum(["deployment", "daemonset", "statefulset", "sidecar"])
    .default("deployment")
    .meta({ description: "How the collector runs. It cannot change.", rules: [immutable("spec.mode")] }),
  configVersions: z.int().min(1).default(3).describe("How many earlier ConfigMaps are kept."),
  configmaps: optional(
    z.array(
      z.object({
        name: z.string().describe("The ConfigMap."),
        mountpath: z.string().describe("It appears at /var/conf/MOUNTPATH/configmap-NAME."),
      }),
    ),
    "Further ConfigMaps to mount.",
  ),
  command: optional(stringList, "Replaces the image's entrypoint."),
  upgradeStrategy: optional(z.enum(["automatic", "none"]), "Either way, Signalbox never rewrites the spec."),
  livenessProbe: optional(probe, "Timing of the probe that a health_check extension brings."),
  readinessProbe: optional(probe, "As livenessProbe."),
  startupProbe: optional(probe, "As livenessProbe."),
  deploymentUpdateStrategy: optional(core("DeploymentStrategy"), "How a Deployment replaces its Pods."),
  daemonSetUpdateStrategy: optional(core("DaemonSetUpdateStrategy"), "How a DaemonSet replaces its Pods."),
  podManagementPolicy: optional(z.enum(["OrderedReady", "Parallel"]), "A StatefulSet's; Parallel by default."),
  serviceName: optional(z.string(), "A StatefulSet's Service; by default the headless one."),
  volumeClaimTemplates: optional(z.array(core("PersistentVolumeClaim")), "A StatefulSet's volumes."),
  persistentVolumeClaimRetentionPolicy: optional(
    core("StatefulSetPersistentVolumeClaimRetentionPolicy"),
    "When those volumes are deleted.",
  ),
  autoscaler: optional(autoscaler, "A HorizontalPodAutoscaler that sets replicas."),
  ingress: optional(ingress, "Exposes the receivers through an Ingress or Routes."),
  httpRoute: optional(httpRoute, "Exposes the receivers through the Gateway API."),
  targetAllocator: optional(embeddedAllocator, "An allocator of the collector's own."),
  serviceType: optional(z.enum(["ClusterIP", "NodePort", "LoadBalancer"]), "The type of the main Service."),
  childMetadata: optional(z.array(childMetadata), "Labels and annotations for single children. They restart no Pod."),
  restartSidecars: optional(z.boolean(), "After an edit, rolls the workloads in this namespace that have the sidecar."),
});

export const collectorStatus = z.object({
  version: optional(z.string(), "The operator's default collector version."),
  image: optional(z.string(), "The image that the Pods run."),
  scale: optional(
    z.object({
      replicas: optional(z.int(), "How many Pods there are."),
      statusReplicas: optional(z.string(), "Ready Pods of all, as 2/3."),
      selector: optional(z.string(), "The Pods' labels."),
    }),
    "What the scale subresource reports.",
  ),
});

export type CollectorSpec = z.output<typeof collectorSpec>;
export type CollectorStatus = z.output<typeof collectorStatus>;
export type Mode = CollectorSpec["mode"];
