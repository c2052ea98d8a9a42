import type { Feature } from "../../runtime/feature.ts";
import { FluentdConfig } from "./api/fluentd-config.ts";
import { explainLogs } from "./explain.ts";

/** It has no controller: the reloader on each node acts on FluentdConfigs, and writes their status. */
export function fluentdFeature(): Feature {
  return { resources: [FluentdConfig], controllers: [], explainPod: explainLogs };
}
