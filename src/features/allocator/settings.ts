import type { WorkloadSettings } from "../../workloads/otel/settings.ts";

export interface AllocatorSettings extends WorkloadSettings {
  /** Upstream's allocator, for resources that name no image while Signalbox's own image is not known. */
  readonly image: string;
}
