// How clients and scrapers reach a tenant's API server.
import { Service, ServiceMonitor } from "../../../kube/kinds.ts";
import { type KubeObject, manifest } from "../../../kube/objects.ts";
import type { Custom } from "../../../runtime/api/resource.ts";
import { type Problem, Refusal } from "../../../runtime/problems.ts";
import type { View } from "../../../runtime/view.ts";
import type { Endpoint } from "../api/common.ts";
import type { ApiServerSpec } from "../api/components.ts";
import { API_PORT, COMPONENT_NAME_LABEL, roleLabels, secretName, serviceHost, workloadName } from "../api/names.ts";
import { knownEndpoint } from "../cluster-api.ts";
import type { Plane } from "../plane.ts";
import type { Settings } from "../settings.ts";
import { patchedService } from "./patches.ts";
import { metadataOf } from "./workload.ts";

export function serviceOf(plane: Plane, { metadata, spec }: Custom<ApiServerSpec>, { policy }: Settings): Service {
  const { type = "ClusterIP", host, nodePort, annotations } = spec.service ?? {};
  if (type === "NodePort" && !host && !plane.statedEndpoint) {
    throw new Refusal({
      field: "spec.service.host",
      problem: "is missing, and the certificate needs an address for the node port",
      remedy: "Set it to a name or address at which clients reach the nodes.",
    });
  }
  if (type === "ClusterIP" && nodePort) {
    const remedy = "Remove it, or set spec.service.type to NodePort.";
    throw new Refusal({ field: "spec.service.nodePort", problem: "is set on a ClusterIP Service", remedy });
  }
  const service = manifest(Service, {
    metadata: { ...metadataOf(plane, "apiserver"), annotations },
    spec: {
      type,
      selector: { [COMPONENT_NAME_LABEL]: metadata.name, ...roleLabels(plane, "apiserver") },
      ports: [{ name: "api", port: API_PORT, protocol: "TCP", targetPort: "api", nodePort }],
    },
  });
  return patchedService(service, spec.patches, policy.trusts(plane.namespace));
}

/** Undefined until Kubernetes or the cloud has given the Service its address. */
export function exposedEndpoint(plane: Plane, spec: ApiServerSpec, service: Service | undefined): Endpoint | undefined {
  const { type = "ClusterIP", host } = spec.service ?? {};
  if (type === "ClusterIP")
    return { host: host ?? serviceHost(plane, workloadName(plane, "apiserver")), port: API_PORT };
  if (type === "NodePort") {
    const port = service?.spec?.ports?.find(({ name }) => name === "api")?.nodePort;
    return knownEndpoint({ host: host ?? plane.statedEndpoint?.host, port });
  }
  const [ingress] = service?.status?.loadBalancer?.ingress ?? [];
  return ingress && knownEndpoint({ host: host ?? (ingress.hostname || ingress.ip), port: API_PORT });
}

export function monitoring(plane: Plane, view: View): { monitors: KubeObject[]; warnings: Problem[] } {
  const { enabled, labels, interval } = plane.spec.metrics ?? {};
  if (!enabled) return { monitors: [], warnings: [] };
  if (!view.serves(ServiceMonitor)) {
    const field = "spec.metrics.enabled of the control plane";
    const remedy = "Install the ServiceMonitor CRD.";
    return {
      monitors: [],
      warnings: [{ field, problem: "has no effect while ServiceMonitors are not served", remedy }],
    };
  }
  const name = secretName(plane, "metricsClient");
  const metadata = metadataOf(plane, "apiserver");
  const tlsConfig = {
    serverName: "kubernetes",
    ca: { secret: { name, key: "ca.crt" } },
    cert: { secret: { name, key: "tls.crt" } },
    keySecret: { name, key: "tls.key" },
  };
  const monitor = manifest(ServiceMonitor, {
    metadata: { ...metadata, labels: { ...labels, ...metadata.labels } },
    spec: {
      selector: { matchLabels: roleLabels(plane, "apiserver") },
      endpoints: [{ port: "api", scheme: "https", interval: interval || undefined, tlsConfig }],
    },
  });
  return { monitors: [monitor], warnings: [] };
}
