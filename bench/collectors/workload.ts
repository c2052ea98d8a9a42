import { OpenTelemetryCollector } from "../../src/features/collector/api/resource.ts";
import type { AnyObject, ObjectKey } from "../../src/kube/objects.ts";

export const NAMESPACES = 20;

export function namespaceOf(index: number): string {
  return `team-${String(index % NAMESPACES).padStart(2, "0")}`;
}

export function keyAt(index: number): Required<ObjectKey> {
  return { namespace: namespaceOf(index), name: `c${String(index).padStart(5, "0")}` };
}

/** It has eight children. Whatever upstream's admission would default is spelled out, so upstream needs no webhook. */
export function collectorAt(index: number): AnyObject {
  const readers = [{ pull: { exporter: { prometheus: { host: "0.0.0.0", port: 8888 } } } }];
  return {
    apiVersion: OpenTelemetryCollector.apiVersion,
    kind: OpenTelemetryCollector.kind,
    metadata: keyAt(index),
    spec: {
      mode: "deployment",
      replicas: 1,
      managementState: "managed",
      upgradeStrategy: "automatic",
      networkPolicy: { enabled: true },
      config: {
        receivers: { otlp: { protocols: { grpc: { endpoint: "0.0.0.0:4317" }, http: { endpoint: "0.0.0.0:4318" } } } },
        processors: { batch: { send_batch_size: 1000 } },
        exporters: { otlp: { endpoint: `backend-${index}.example:4317` } },
        service: {
          telemetry: { metrics: { readers } },
          pipelines: { traces: { receivers: ["otlp"], processors: ["batch"], exporters: ["otlp"] } },
        },
      },
    },
  };
}

export function batchSizePatch(size: number): object {
  return { spec: { config: { processors: { batch: { send_batch_size: size } } } } };
}
