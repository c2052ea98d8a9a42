import { UPSTREAM_VERSION } from "../../workloads/otel/settings.ts";
import { optionalText } from "../flags.ts";
import { defineWiring } from "../wiring.ts";
import { FILTER_FLAGS, workloadSettings } from "./opentelemetry.ts";

const IMAGE = `ghcr.io/open-telemetry/opentelemetry-operator/target-allocator:${UPSTREAM_VERSION}`;

export const allocatorWiring = defineWiring({
  name: "allocator",
  kinds: ["TargetAllocator"],
  flags: {
    targetAllocatorImage: optionalText(`The image of allocators while --signalbox-image is unset (default: ${IMAGE})`, {
      env: ["RELATED_IMAGE_TARGET_ALLOCATOR"],
    }),
    ...FILTER_FLAGS,
  },
  async load(values, policy, environment) {
    const { allocatorFeature } = await import("../../features/allocator/index.ts");
    return allocatorFeature({
      ...(await workloadSettings(values, policy, environment)),
      image: values.targetAllocatorImage ?? policy.mirrored(IMAGE),
    });
  },
});
