// Routing's resources for tests, and what they resolve to with no cluster.
import type { Fleet } from "../../../src/features/routing/api/gateway.ts";
import { Catalog } from "../../../src/features/routing/catalog.ts";
import type { Destination } from "../../../src/features/routing/destination.ts";
import type { RoutingSettings } from "../../../src/features/routing/settings.ts";
import type { AnyObject, KubeObject } from "../../../src/kube/objects.ts";
import { secretData } from "../../../src/kube/secrets.ts";
import { NO_CLUSTER, Snapshot } from "../../../src/runtime/render/snapshot.ts";
import type { View } from "../../../src/runtime/view.ts";

export const SETTINGS: RoutingSettings = {
  policy: { namespace: "telemetry", strict: false, trusts: () => true, signalboxImage: undefined, mirrored: String },
  image: "collector",
  debounceMs: 3000,
  minIntervalMs: 30_000,
  progressDeadlineMs: 300_000,
  probeIntervalMs: 0,
};

const OURS = "signalbox.dev/v1alpha1";

export function route(namespace: string, name: string, spec: object): AnyObject {
  return { apiVersion: OURS, kind: "TelemetryRoute", metadata: { name, namespace }, spec };
}

export function gateway(spec: object): AnyObject {
  return { apiVersion: OURS, kind: "TelemetryGateway", metadata: { name: "default" }, spec };
}

export function pipeline(signal: "Trace" | "Metric" | "Log", name: string, spec: object): AnyObject {
  return { apiVersion: "telemetry.kyma-project.io/v1beta1", kind: `${signal}Pipeline`, metadata: { name }, spec };
}

export function secret(namespace: string, name: string, values: Record<string, string | Buffer>): AnyObject {
  return { apiVersion: "v1", kind: "Secret", metadata: { name, namespace }, data: secretData(values) };
}

/** A route's output, over HTTP unless `otlp` says otherwise. */
export function output(endpoint: string, otlp: object = {}, name = "main"): object {
  return { name, otlp: { endpoint, protocol: "http", ...otlp } };
}

/** A pipeline's output, over HTTP unless `otlp` says otherwise. */
export function pipelineOutput(endpoint: string, otlp: object = {}): object {
  return { otlp: { endpoint: { value: endpoint }, protocol: "http", ...otlp } };
}

export function viewOf(objects: readonly KubeObject[]): View {
  return new Snapshot(objects, NO_CLUSTER, Date.now()).view(() => {});
}

export function resolveAll(objects: readonly KubeObject[]): { fleet: Fleet; destinations: readonly Destination[] } {
  const [catalog, view] = [new Catalog(SETTINGS), viewOf(objects)];
  return { fleet: catalog.requireFleet(view), destinations: catalog.roster(view).destinations };
}
