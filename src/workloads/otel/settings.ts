import type { EnvVar } from "../../kube/generated/types.ts";
import type { Policy } from "../../runtime/feature.ts";

/** The release of the OpenTelemetry Operator whose defaults we share. */
export const UPSTREAM_VERSION = "0.158.0";

/** The version in a default image's tag. Upstream stops reconciling a resource whose status names a later one than its own. */
export function versionOfImage(image: string): string {
  return /:v?(\d+\.\d+\.\d+)[^:/]*(?:@|$)/.exec(image)?.[1] ?? UPSTREAM_VERSION;
}

/** What an administrator sets for collectors and allocators alike. */
export interface WorkloadSettings {
  readonly policy: Policy;
  /** Whether a resource's label with this key is kept from its children. */
  blocksLabel(key: string): boolean;
  blocksAnnotation(key: string): boolean;
  /** The operator's own proxy variables, which its Pods inherit. */
  readonly proxyEnv: readonly EnvVar[];
}

/** A proxy's login is the operator's own, and whoever reads a Pod would have it. */
export function proxyVariables({ proxyEnv, policy }: WorkloadSettings, namespace: string): readonly EnvVar[] {
  if (policy.trusts(namespace)) return proxyEnv;
  return proxyEnv.map(({ name, value }) => ({ name, value: value?.replace(/^(\w+:\/\/)?.*@/s, "$1") }));
}
