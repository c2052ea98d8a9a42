import type { ServiceSpec } from "../../kube/generated/types.ts";
import { Service } from "../../kube/kinds.ts";
import { type Labels, manifest } from "../../kube/objects.ts";
import { childName } from "../../workloads/otel/names.ts";
import { type Listener, mergePorts } from "./api/listeners.ts";
import type { Blueprint } from "./blueprint.ts";

const PREFIX = "operator.opentelemetry.io/";

type ServiceType = "base" | "headless" | "monitoring" | "extension";

export function serviceTypeLabel(type: ServiceType): Labels {
  return { [`${PREFIX}collector-service-type`]: type };
}

export function headlessName(name: string): string {
  return childName`${name}-headless`;
}

export function servicesOf({ spec, name, family, listeners, served }: Blueprint): Service[] {
  const { ipFamilies, ipFamilyPolicy, trafficDistribution, sessionAffinity, sessionAffinityConfig } = spec;
  const service = (type: ServiceType, ownName: string, ports: readonly Listener[], more?: ServiceSpec): Service[] => {
    if (ports.length === 0) return [];
    const isMarked = type === "headless" || type === "monitoring";
    const labels = { ...serviceTypeLabel(type), ...(isMarked && { [`${PREFIX}collector-${type}-service`]: "Exists" }) };
    const certificate = type === "headless" && {
      "service.beta.openshift.io/serving-cert-secret-name": `${ownName}-tls`,
    };
    const annotations = { ...family.marks.annotations, ...certificate };
    const isOnNodes = more?.type === "NodePort" || more?.type === "LoadBalancer";
    return [
      manifest(Service, {
        metadata: { ...family.metadata(type === "headless" ? name : ownName, { labels, annotations }), name: ownName },
        spec: {
          selector: family.selector,
          ports: ports.map(({ hostPort: _, nodePort, targetPort, ...port }) => ({
            ...port,
            // OpenShift's router speaks HTTP/2 to a backend only under this name.
            appProtocol: port.appProtocol === "grpc" && spec.ingress?.type === "route" ? "h2c" : port.appProtocol,
            targetPort: targetPort || port.port,
            nodePort: (isOnNodes && nodePort) || undefined,
          })),
          trafficDistribution,
          sessionAffinity: sessionAffinity || undefined,
          sessionAffinityConfig,
          ...more,
        },
      }),
    ];
  };
  const families = { ipFamilies, ipFamilyPolicy };
  const main = { ...families, internalTrafficPolicy: spec.mode === "daemonset" ? "Local" : "Cluster" };
  const monitoring = [{ name: "monitoring", port: listeners.metrics, protocol: "TCP" }];
  return [
    ...service("base", name, served, { ...main, type: spec.serviceType }),
    ...service("headless", headlessName(name), served, { ...main, clusterIP: "None" }),
    ...service("monitoring", childName`${name}-monitoring`, monitoring, families),
    ...service("extension", childName`${name}-extension`, mergePorts([], listeners.extensions)),
  ];
}
