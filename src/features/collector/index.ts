import {
  ClusterRole,
  ClusterRoleBinding,
  ConfigMap,
  HorizontalPodAutoscaler,
  HTTPRoute,
  Ingress,
  NetworkPolicy,
  PodDisruptionBudget,
  PodMonitor,
  Route,
  Service,
  ServiceAccount,
  ServiceMonitor,
} from "../../kube/kinds.ts";
import { type Controller, defineController } from "../../runtime/controller.ts";
import type { Feature } from "../../runtime/feature.ts";
import { isUnmanaged } from "../../workloads/otel/fields.ts";
import { REVIEW_RIGHT, RightsAudit } from "../../workloads/otel/rights.ts";
import { TargetAllocator } from "../allocator/api/resource.ts";
import { OpenTelemetryCollector } from "./api/resource.ts";
import { CollectorPod } from "./config-maps.ts";
import { explainPod } from "./explain.ts";
import { collectorMeter } from "./meter.ts";
import { planCollector } from "./plan.ts";
import { APPROVAL_KINDS, GRANT_RIGHT, isGranted } from "./rbac/grant.ts";
import { grantReview } from "./rbac/review.ts";
import type { CollectorSettings } from "./settings.ts";
import { censusUnder, restartWorkloads, SidecarCandidate } from "./sidecar/census.ts";
import { NamespaceMetadata } from "./sidecar/choice.ts";
import { sidecarWebhook } from "./sidecar/webhook.ts";
import { WORKLOAD_KINDS } from "./workload.ts";

/** OpenShift wants this of whoever sets a Route's host. */
const ROUTE_HOST_RIGHT = {
  apiGroups: ["route.openshift.io"],
  resources: ["routes/custom-host"],
  verbs: ["create", "update"],
};

function collectorController(settings: CollectorSettings): Controller {
  const census = censusUnder(settings.policy);
  const audit = new RightsAudit();
  return defineController({
    resource: OpenTelemetryCollector,
    reads: [CollectorPod, SidecarCandidate, NamespaceMetadata, ...(settings.automaticRbac ? APPROVAL_KINDS : [])],
    owns: [
      ...Object.values(WORKLOAD_KINDS),
      ...[ConfigMap, ServiceAccount, Service, PodDisruptionBudget, NetworkPolicy, HorizontalPodAutoscaler],
      ...[Ingress, Route, HTTPRoute, ServiceMonitor, PodMonitor, TargetAllocator],
      ...(settings.automaticRbac ? [ClusterRole, ClusterRoleBinding] : []),
    ],
    rights: [REVIEW_RIGHT, ROUTE_HOST_RIGHT, ...(settings.automaticRbac ? [GRANT_RIGHT] : [])],
    ignores: isUnmanaged,
    finalizer: {
      name: "opentelemetrycollector.opentelemetry.io/finalizer",
      needed: ({ metadata }) => isGranted(settings, metadata.namespace ?? ""),
    },
    plan: (collector, view) => planCollector(collector, view, settings, census),
    async sync(_, { needs, restarts = [] }, { client }) {
      await restartWorkloads(client, restarts);
      return needs ? audit.report(client, needs) : {};
    },
  });
}

export function collectorFeature(settings: CollectorSettings): Feature {
  return {
    meter: collectorMeter,
    resources: [OpenTelemetryCollector],
    controllers: [collectorController(settings)],
    webhooks: [sidecarWebhook(settings), ...(settings.automaticRbac ? [grantReview(settings)] : [])],
    explainPod: (pod, view) => explainPod(pod, view, settings),
  };
}
