import type { ServiceSpec } from "../../../kube/generated/types.ts";
import { PodDisruptionBudget, Service } from "../../../kube/kinds.ts";
import { type KubeObject, manifest } from "../../../kube/objects.ts";
import type { Fleet } from "../api/gateway.ts";
import { OLDER_OTLP_SERVICES, OTLP_SERVICE, PORTS, PULL_SERVICE, type Role, workloadName } from "../api/names.ts";
import { COMPONENT, labelsOf } from "./observed.ts";
import { DELIVERS } from "./workloads.ts";

function service(
  name: string,
  role: Role,
  { namespace }: Fleet,
  ports: Record<string, number | false>,
  spec?: ServiceSpec,
): Service {
  const open = Object.entries(ports).flatMap(([portName, port]) =>
    port ? [{ name: portName, port, targetPort: port, protocol: "TCP" }] : [],
  );
  return manifest(Service, {
    metadata: { name, namespace, labels: labelsOf(role) },
    spec: { selector: labelsOf(role), ports: open, ...spec },
  });
}

/** Only a Pod's own node can tell who it is from its address. */
export function agentServices(fleet: Fleet, withOlderNames: boolean): Service[] {
  const { otlp, fluentForward } = fleet.inputs;
  if (!otlp && !fluentForward) return [];
  const ports = {
    "grpc-collector": otlp && PORTS.grpc,
    "http-collector": otlp && PORTS.http,
    "tcp-forward": fluentForward && PORTS.forward,
  };
  return [OTLP_SERVICE, ...(withOlderNames ? OLDER_OTLP_SERVICES : [])].map((name) =>
    service(name, "agent", fleet, ports, { internalTrafficPolicy: "Local" }),
  );
}

export function gatewayService(fleet: Fleet): KubeObject[] {
  const name = workloadName("gateway");
  const labels = labelsOf("gateway");
  return [
    service(name, "gateway", fleet, { "tls-otlp": PORTS.grpc }),
    manifest(PodDisruptionBudget, {
      metadata: { name, namespace: fleet.namespace, labels },
      spec: { maxUnavailable: 1, selector: { matchLabels: labels } },
    }),
  ];
}

/** Headless, since each collector has different series and every one must be scraped. */
export function pullService(fleet: Fleet, port: number): Service {
  const { [COMPONENT]: _, ...ours } = labelsOf("agent");
  return service(
    PULL_SERVICE,
    "agent",
    fleet,
    { "http-metrics": port },
    { clusterIP: "None", selector: { ...ours, ...DELIVERS } },
  );
}
