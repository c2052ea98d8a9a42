import { pause } from "../../kube/time.ts";
import type { Feature } from "../../runtime/feature.ts";
import { contentController } from "./content/cycle.ts";
import { Targets } from "./content/targets.ts";
import { grafanaController } from "./instance/controller.ts";
import { contactPoint } from "./kinds/contact-point.ts";
import { dashboard } from "./kinds/dashboard.ts";
import { datasource } from "./kinds/datasource.ts";
import { folder } from "./kinds/folder.ts";
import { libraryPanel } from "./kinds/library-panel.ts";
import { grafanaManifest } from "./kinds/manifest.ts";
import { muteTiming, notificationTemplate } from "./kinds/named.ts";
import { notificationPolicy, policyRouteController } from "./kinds/policy.ts";
import { ruleGroup } from "./kinds/rule-group.ts";
import { serviceAccount } from "./kinds/service-account.ts";
import { registerMetrics } from "./metrics.ts";
import { createServices } from "./services.ts";
import type { GrafanaSettings } from "./settings.ts";

const TICK_MS = 1000;

export const CONTENT_KINDS = [
  folder,
  datasource,
  libraryPanel,
  dashboard,
  notificationTemplate,
  muteTiming,
  contactPoint,
  notificationPolicy,
  ruleGroup,
  serviceAccount,
  grafanaManifest,
];

export function grafanaFeature(settings: GrafanaSettings): Feature {
  const services = createServices(settings);
  const targets = new Targets(settings.policy);
  const controllers = [
    grafanaController(services),
    ...CONTENT_KINDS.map((kind) => contentController(kind, services, targets)),
    policyRouteController,
  ];
  return {
    resources: controllers.map(({ resource }) => resource),
    controllers,
    tasks: [
      {
        name: "grafana-probes",
        async run({ signal, guard }) {
          while (!signal.aborted) {
            void services.monitor.tick(guard);
            services.downloads.forgetUnused();
            await pause(TICK_MS, signal);
          }
        },
      },
    ],
    registerMetrics: (registry) => registerMetrics(services.metrics, registry),
  };
}
