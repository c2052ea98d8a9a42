import { type Column, defineResource, type Parsed } from "../../../runtime/api/resource.ts";
import { collectorSpec, collectorStatus } from "./spec.ts";
import { v1alpha1 } from "./v1alpha1.ts";

/** The value of `app.kubernetes.io/component` on a collector's children. */
export const COLLECTOR_COMPONENT = "opentelemetry-collector";

const columns: readonly Column[] = [
  { name: "Mode", jsonPath: ".spec.mode" },
  { name: "Version", jsonPath: ".status.version" },
  { name: "Ready", jsonPath: ".status.scale.statusReplicas" },
  { name: "Age", jsonPath: ".metadata.creationTimestamp", type: "date" },
  { name: "Image", jsonPath: ".status.image" },
  { name: "Management", jsonPath: ".spec.managementState" },
  { name: "Reason", jsonPath: '.status.conditions[?(@.type=="Ready")].reason' },
];

export const OpenTelemetryCollector = defineResource({
  apiVersion: "opentelemetry.io/v1beta1",
  kind: "OpenTelemetryCollector",
  plural: "opentelemetrycollectors",
  shortNames: ["otelcol", "otelcols"],
  namespaced: true,
  description: "Runs an OpenTelemetry Collector with a given configuration.",
  spec: collectorSpec,
  status: collectorStatus,
  columns,
  scale: {
    specReplicasPath: ".spec.replicas",
    statusReplicasPath: ".status.scale.replicas",
    labelSelectorPath: ".status.scale.selector",
  },
  otherVersions: [{ ...v1alpha1, columns }],
});

export type Collector = Parsed<typeof OpenTelemetryCollector>;
