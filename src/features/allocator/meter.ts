import type { Meter } from "../../runtime/feature.ts";

export const allocatorMeter: Meter = {
  labelSelector: "app.kubernetes.io/component=opentelemetry-targetallocator",
  nameOf: ({ metadata }) => metadata.labels?.["app.kubernetes.io/instance"]?.replace(".", "/") ?? metadata.name,
  portOf: () => 8080,
};
