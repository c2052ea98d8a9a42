import { formatSelector, fromLabels } from "../../../kube/selectors.ts";
import type { Meter } from "../../../runtime/feature.ts";
import { PORTS, ROLES, type Role, workloadName } from "../api/names.ts";
import { TO_GATEWAY } from "../config/compile.ts";
import { COMPONENT, labelsOf } from "../fleet/observed.ts";

const ROUTE_OUTPUT = /\/([^_]+)_([^_]+)_(.+)$/;

export const routingMeter: Meter = {
  labelSelector: formatSelector([
    ...fromLabels(labelsOf("agent")).filter(({ key }) => key !== COMPONENT),
    { key: COMPONENT, operator: "in", values: ROLES },
  ]),
  nameOf: ({ metadata }) => `${metadata.namespace}/${workloadName(metadata.labels?.[COMPONENT] as Role)}`,
  portOf: () => PORTS.metrics,
  endsOf(exporter) {
    // What agents forward is counted where it leaves the gateway.
    if (exporter === TO_GATEWAY) return undefined;
    const [, namespace, route, output] = ROUTE_OUTPUT.exec(exporter) ?? [];
    return namespace
      ? { source: namespace, backend: `${namespace}/${route}: ${output}` }
      : { source: "several namespaces", backend: exporter };
  },
};
