import { Dialer } from "./client/api.ts";
import { Downloads } from "./client/downloads.ts";
import { Monitor } from "./client/monitor.ts";
import { Pacer } from "./client/pacer.ts";
import { createMetrics, type Metrics } from "./metrics.ts";
import type { GrafanaSettings } from "./settings.ts";

/** What the feature's controllers share for as long as the process runs. */
export interface Services {
  readonly settings: GrafanaSettings;
  readonly metrics: Metrics;
  readonly monitor: Monitor;
  readonly pacer: Pacer;
  readonly downloads: Downloads;
}

export function createServices(settings: GrafanaSettings): Services {
  const metrics = createMetrics();
  return {
    settings,
    metrics,
    monitor: new Monitor(new Dialer(settings), metrics),
    pacer: new Pacer(),
    downloads: new Downloads(settings),
  };
}
