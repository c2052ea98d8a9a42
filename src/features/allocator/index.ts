import {
  ConfigMap,
  Deployment,
  Namespace,
  NetworkPolicy,
  PodDisruptionBudget,
  PodMonitor,
  Secret,
  Service,
  ServiceAccount,
  ServiceMonitor,
} from "../../kube/kinds.ts";
import { defineController } from "../../runtime/controller.ts";
import type { Feature } from "../../runtime/feature.ts";
import { isUnmanaged } from "../../workloads/otel/fields.ts";
import { REVIEW_RIGHT, RightsAudit } from "../../workloads/otel/rights.ts";
import { OpenTelemetryCollector } from "../collector/api/resource.ts";
import { TargetAllocator } from "./api/resource.ts";
import { Certificate, Issuer } from "./certificates.ts";
import { explainPod } from "./explain.ts";
import { candidatesUnder } from "./members.ts";
import { allocatorMeter } from "./meter.ts";
import { planAllocator } from "./plan.ts";
import type { AllocatorSettings } from "./settings.ts";

export function allocatorFeature(settings: AllocatorSettings): Feature {
  const candidates = candidatesUnder(settings.policy);
  const audit = new RightsAudit();
  const controller = defineController({
    resource: TargetAllocator,
    reads: [OpenTelemetryCollector, PodMonitor, Namespace],
    owns: [
      ...[ConfigMap, ServiceAccount, Deployment, Service, PodDisruptionBudget, NetworkPolicy, ServiceMonitor],
      ...[Secret, Certificate, Issuer],
    ],
    rights: [REVIEW_RIGHT],
    ignores: isUnmanaged,
    plan: (allocator, view) => planAllocator(allocator, view, settings, candidates),
    sync: (_, needs, { client }) => audit.report(client, needs),
  });
  return { meter: allocatorMeter, resources: [TargetAllocator], controllers: [controller], explainPod };
}
