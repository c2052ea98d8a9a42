import { allocatorWiring } from "./features/allocator.ts";
import { collectorWiring } from "./features/collector.ts";
import { controlPlaneWiring } from "./features/controlplane.ts";
import { fluentdWiring } from "./features/fluentd.ts";
import { grafana } from "./features/grafana.ts";
import { routing } from "./features/routing.ts";
import type { Wiring } from "./wiring.ts";

export const WIRINGS: readonly Wiring[] = [
  collectorWiring,
  allocatorWiring,
  controlPlaneWiring,
  routing,
  grafana,
  fluentdWiring,
];
