import { duration, optionalText } from "../flags.ts";
import { defineWiring } from "../wiring.ts";

const DEFAULT_IMAGE = "ghcr.io/open-telemetry/opentelemetry-collector-releases/opentelemetry-collector-contrib:0.165.0";

export const routing = defineWiring({
  name: "routing",
  kinds: ["TelemetryGateway", "TelemetryRoute", "TracePipeline", "MetricPipeline", "LogPipeline"],
  flags: {
    gatewayImage: optionalText("The collector that serves routes and pipelines (default: contrib 0.165.0)"),
    gatewayDebounce: duration("How long changes to routes gather before they roll out together", "3s"),
    gatewayMinInterval: duration("The least time between the starts of two rollouts", "30s"),
    gatewayProgressDeadline: duration(
      "How long a new collector may stay unready before its rollout counts as stalled",
      "5m",
    ),
    gatewayProbeInterval: duration(
      "How often the collectors' own metrics are read for the routes' status; 0 is never",
      "30s",
    ),
  },
  async load(values, policy) {
    const { routingFeature } = await import("../../features/routing/index.ts");
    return routingFeature({
      policy,
      image: values.gatewayImage ?? policy.mirrored(DEFAULT_IMAGE),
      debounceMs: values.gatewayDebounce,
      minIntervalMs: values.gatewayMinInterval,
      progressDeadlineMs: values.gatewayProgressDeadline,
      probeIntervalMs: values.gatewayProbeInterval,
    });
  },
});
