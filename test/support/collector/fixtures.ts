// Collectors and allocators for tests, and a way to render them over the children of an earlier render.
import { ALLOCATOR_LABEL } from "../../../src/features/allocator/api/link.ts";
import { TargetAllocator } from "../../../src/features/allocator/api/resource.ts";
import { OpenTelemetryCollector } from "../../../src/features/collector/api/resource.ts";
import type { JsonObject } from "../../../src/kube/json.ts";
import type { ConfigMap } from "../../../src/kube/kinds.ts";
import type { AnyObject, Kind, KubeObject, Metadata } from "../../../src/kube/objects.ts";
import { parseYaml } from "../../../src/kube/yaml.ts";
import { sealed } from "../../../src/runtime/reconcile/ownership.ts";
import { type Rendered, rendered } from "../render.ts";

/** One pipeline from all the receivers to all the exporters. */
export function configOf(
  receivers: JsonObject = { otlp: { protocols: { grpc: {} } } },
  exporters: JsonObject = { debug: {} },
  signal = "traces",
): { receivers: JsonObject; exporters: JsonObject; service: JsonObject } {
  const pipeline = { receivers: Object.keys(receivers), exporters: Object.keys(exporters) };
  return { receivers, exporters, service: { pipelines: { [signal]: pipeline } } };
}

function resource({ apiVersion, kind }: Kind, spec: JsonObject, metadata: Partial<Metadata>): AnyObject {
  const { name = "app" } = metadata;
  return { apiVersion, kind, metadata: { name, namespace: "default", ...metadata }, spec };
}

export function collector(spec: JsonObject = {}, metadata: Partial<Metadata> = {}): AnyObject {
  return resource(OpenTelemetryCollector, { config: configOf(), ...spec }, metadata);
}

export function allocator(spec: JsonObject = {}, metadata: Partial<Metadata> = {}): AnyObject {
  return resource(TargetAllocator, spec, { name: "shared", ...metadata });
}

export function job(name: string, target = "db:9187"): JsonObject {
  return { job_name: name, static_configs: [{ targets: [target] }] };
}

/** A collector that joins the allocator `shared`. */
export function scraper(name: string, jobs: JsonObject[], spec: JsonObject = {}, namespace = "default"): AnyObject {
  const config = configOf({ prometheus: { config: { scrape_configs: jobs } } }, undefined, "metrics");
  return collector(
    { mode: "statefulset", config, ...spec },
    { name, namespace, labels: { [ALLOCATOR_LABEL]: "shared" } },
  );
}

export function renderOtel(objects: readonly object[], flags: Record<string, string> = {}): Promise<Rendered> {
  return rendered(objects, { controllers: "collector,allocator", ...flags });
}

/** What a render made, as it would be in the cluster. Give it to the next render as context. */
export function applied({ objects }: Rendered): KubeObject[] {
  return objects.map(sealed);
}

/** The one file in a ConfigMap, parsed. */
export function fileOf(configMap: ConfigMap | undefined): JsonObject {
  return parseYaml(Object.values(configMap?.data ?? {})[0] ?? "") as JsonObject;
}
