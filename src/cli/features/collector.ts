import { UPSTREAM_VERSION } from "../../workloads/otel/settings.ts";
import { optionalText, toggle } from "../flags.ts";
import { defineWiring } from "../wiring.ts";
import { FILTER_FLAGS, workloadSettings } from "./opentelemetry.ts";

const IMAGE = `ghcr.io/open-telemetry/opentelemetry-collector-releases/opentelemetry-collector:${UPSTREAM_VERSION}`;

export const collectorWiring = defineWiring({
  name: "collector",
  kinds: ["OpenTelemetryCollector"],
  flags: {
    collectorImage: optionalText(`The image of collectors that name none (default: ${IMAGE})`, {
      env: ["RELATED_IMAGE_COLLECTOR"],
    }),
    automaticRbac: toggle("Grant collectors the cluster rights that their components need", false, {
      aliases: ["create-rbac-permissions"],
    }),
    ...FILTER_FLAGS,
  },
  async load(values, policy, environment) {
    const { collectorFeature } = await import("../../features/collector/index.ts");
    return collectorFeature({
      ...(await workloadSettings(values, policy, environment)),
      image: values.collectorImage ?? policy.mirrored(IMAGE),
      automaticRbac: values.automaticRbac,
    });
  },
});
