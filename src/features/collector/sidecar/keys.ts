import type { Metadata } from "../../../kube/objects.ts";
import { instanceOf } from "../../../workloads/otel/metadata.ts";

/** Annotation on a Pod or a namespace: `true`, `false`, `name` or `namespace/name`. */
export const INJECT = "sidecar.opentelemetry.io/inject";
/** Label on a Pod: the collector whose sidecar it has. */
export const INJECTED = "sidecar.opentelemetry.io/injected";
/** Annotation on a Pod: a digest of what was injected. */
export const SIDECAR_DIGEST = "signalbox.dev/sidecar";

export function injectedValue(collector: Metadata): string {
  return instanceOf(collector);
}
