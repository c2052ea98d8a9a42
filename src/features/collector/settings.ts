import type { WorkloadSettings } from "../../workloads/otel/settings.ts";

export interface CollectorSettings extends WorkloadSettings {
  /** For collectors that name no image. */
  readonly image: string;
  /** Whether collectors get the cluster rights that their components need. */
  readonly automaticRbac: boolean;
}
