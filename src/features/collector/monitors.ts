// Monitors for the collector's own metrics, and for its prometheus exporters.
import { PodMonitor, ServiceMonitor } from "../../kube/kinds.ts";
import type { AnyObject } from "../../kube/objects.ts";
import { monitor } from "../../workloads/otel/companions.ts";
import { APP } from "../../workloads/otel/metadata.ts";
import { childName } from "../../workloads/otel/names.ts";
import { type Blueprint, collectorChildName } from "./blueprint.ts";
import { containerPorts } from "./container.ts";
import { serviceTypeLabel } from "./services.ts";
import { INJECTED, injectedValue } from "./sidecar/keys.ts";

function exporterPorts({ served, listeners }: Blueprint): string[] {
  return served
    .filter(({ port, protocol }) => protocol === "TCP" && listeners.exporters.some((each) => each.port === port))
    .map(({ name }) => name);
}

export function serviceMonitorsOf(blueprint: Blueprint): AnyObject[] {
  const { collector, spec, name, family } = blueprint;
  return [
    {
      name: collectorChildName(`${collector.metadata.name}-monitoring`),
      matchLabels: { ...family.selector, ...serviceTypeLabel("monitoring") },
      ports: ["monitoring"],
    },
    { name, matchLabels: { ...family.selector, ...serviceTypeLabel("base") }, ports: exporterPorts(blueprint) },
  ]
    .filter(({ ports }) => ports.length > 0)
    .map((scrape) => monitor(ServiceMonitor, family, spec, scrape));
}

/** The first is upstream's, which finds only Pods that were given a collector's labels. The second finds sidecars. */
export function podMonitorsOf(blueprint: Blueprint): AnyObject[] {
  const { collector, spec, name, family, listeners } = blueprint;
  const exporters = exporterPorts(blueprint);
  const own = containerPorts(blueprint).find(({ containerPort }) => containerPort === listeners.metrics)?.name ?? "";
  const labelled = { name, matchLabels: family.selector, ports: ["monitoring", ...exporters] };
  const injected = {
    name: childName`${collector.metadata.name}-collector-sidecars`,
    matchLabels: { [INJECTED]: injectedValue(collector.metadata) },
    ports: [...new Set([own, ...exporters])],
  };
  return [
    monitor(PodMonitor, family, spec, labelled, {
      jobLabel: APP.instance,
      podTargetLabels: [APP.name, APP.instance, APP.managedBy],
    }),
    monitor(PodMonitor, family, spec, injected, { jobLabel: INJECTED }),
  ];
}
