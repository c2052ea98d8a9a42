import type { MetricSpec } from "../../kube/generated/types.ts";
import { HorizontalPodAutoscaler } from "../../kube/kinds.ts";
import { manifest } from "../../kube/objects.ts";
import { Refusal } from "../../runtime/problems.ts";
import type { OwnerView } from "../../runtime/view.ts";
import { OpenTelemetryCollector } from "./api/resource.ts";
import type { Blueprint } from "./blueprint.ts";

export interface Scaling {
  readonly replicas: number;
  readonly autoscalers: readonly HorizontalPodAutoscaler[];
}

function utilization(name: string, averageUtilization: number | undefined): MetricSpec[] {
  if (averageUtilization === undefined) return [];
  return [{ type: "Resource", resource: { name, target: { type: "Utilization", averageUtilization } } }];
}

/** The autoscaler writes `spec.replicas` through the scale subresource, and the workload follows. */
export function scalingOf({ collector, spec, name, family }: Blueprint, view: OwnerView): Scaling {
  const { autoscaler } = spec;
  const maxReplicas = autoscaler?.maxReplicas;
  if (!autoscaler || !maxReplicas || spec.mode === "daemonset") return { replicas: spec.replicas, autoscalers: [] };
  const live = view.child(HorizontalPodAutoscaler, name);
  // Once an autoscaler runs, the number is its doing, and it cannot lower it until it learns the new maximum.
  if (spec.replicas > maxReplicas && !live)
    throw new Refusal({ field: "spec.replicas", problem: "is above spec.autoscaler.maxReplicas", remedy: "Lower it." });
  // Following `replicas` for ever would turn every scale-up into the new minimum.
  const minReplicas = autoscaler.minReplicas ?? Math.min(live?.spec?.minReplicas ?? (spec.replicas || 1), maxReplicas);
  const { targetMemoryUtilization: memory, targetCPUUtilization: cpu, metrics = [], behavior } = autoscaler;
  const { apiVersion, kind } = OpenTelemetryCollector;
  const object = manifest(HorizontalPodAutoscaler, {
    metadata: family.metadata(name),
    spec: {
      scaleTargetRef: { apiVersion, kind, name: collector.metadata.name },
      minReplicas,
      maxReplicas,
      behavior,
      metrics: [...utilization("memory", memory), ...utilization("cpu", cpu ?? (memory ? undefined : 90)), ...metrics],
    },
  });
  return { replicas: Math.min(Math.max(spec.replicas, minReplicas), maxReplicas), autoscalers: [object] };
}
