// Pods and slices that exist only in the API server, with the status that a kubelet would have written.
import type { Client } from "../../../src/kube/client.ts";
import type { ContainerPort, PodSpec } from "../../../src/kube/generated/types.ts";
import { EndpointSlice, Pod } from "../../../src/kube/kinds.ts";
import { type Labels, type Metadata, manifest } from "../../../src/kube/objects.ts";

export const COLLECTOR_LABELS = { app: "collector" };

/** The part of an allocator's file that finds the Pods of {@link collectorPod}. */
export function collectorSettings(namespace: string): { collector_namespace: string; collector_selector: object } {
  return { collector_namespace: namespace, collector_selector: { matchlabels: COLLECTOR_LABELS } };
}

export function runningPod(metadata: Metadata, ip: string, ports: ContainerPort[], spec: Partial<PodSpec> = {}): Pod {
  const image = "example.com/app:1";
  const containerID = `containerd://${Buffer.from(metadata.name).toString("hex").padEnd(64, "0")}`;
  return manifest(Pod, {
    metadata,
    spec: {
      schedulerName: "none",
      terminationGracePeriodSeconds: 0,
      containers: [{ name: "app", image, ports }],
      ...spec,
    },
    status: {
      phase: "Running",
      podIP: ip,
      podIPs: [{ ip }],
      hostIP: "192.0.2.1",
      conditions: [{ type: "Ready", status: "True" }],
      containerStatuses: [{ name: "app", image, imageID: "", ready: true, restartCount: 0, containerID }],
    },
  });
}

export function collectorPod(namespace: string, name: string, nodeName: string): Pod {
  return runningPod({ namespace, name, labels: COLLECTOR_LABELS }, "192.0.2.2", [], { nodeName });
}

/** A slice that lists the Pods as ready, on the ports of the first one's first container. */
export function sliceOf(service: Metadata, pods: readonly Pod[], labels: Labels = {}): EndpointSlice {
  const { namespace, name } = service;
  return manifest(EndpointSlice, {
    metadata: {
      namespace,
      name: `${name}-1`,
      labels: { ...service.labels, ...labels, "kubernetes.io/service-name": name },
    },
    addressType: "IPv4",
    ports: pods[0]?.spec?.containers[0]?.ports?.map((port) => ({ name: port.name, port: port.containerPort })),
    endpoints: pods.map(({ metadata, spec, status }) => ({
      addresses: [status?.podIP ?? ""],
      conditions: { ready: true, serving: true, terminating: false },
      nodeName: spec?.nodeName,
      targetRef: { kind: "Pod", namespace, name: metadata.name },
    })),
  });
}

export async function createWithStatus(client: Client, { status, ...pod }: Pod): Promise<void> {
  await client.create(Pod, pod);
  await client.patch(Pod, pod.metadata, { status }, { subresource: "status" });
}
