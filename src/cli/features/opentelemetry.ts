// The flags that collectors and allocators share.

import { messageOf } from "../../kube/errors.ts";
import type { EnvVar } from "../../kube/generated/types.ts";
import type { Policy } from "../../runtime/feature.ts";
import type { WorkloadSettings } from "../../workloads/otel/settings.ts";
import { repeated, UsageError, type Values } from "../flags.ts";

export const FILTER_FLAGS = {
  labelsFilter: repeated("A regex for labels that collectors and allocators do not hand down", {
    env: ["LABELS_FILTER"],
  }),
  annotationsFilter: repeated("The same for annotations", { env: ["ANNOTATIONS_FILTER"] }),
};

/** No key has a comma, so one outside a repeat count separates patterns, as in upstream's variables. */
async function filter(flag: string, texts: readonly string[]): Promise<(key: string) => boolean> {
  const patterns = texts.flatMap((text) => text.split(/,(?!\d*\})/)).filter(Boolean);
  if (patterns.length === 0) return () => false;
  const { RE2JS } = await import("re2js");
  const compiled = patterns.map((pattern) => {
    try {
      return RE2JS.compile(pattern);
    } catch (cause) {
      throw new UsageError(`${flag}: ${messageOf(cause)}`, { cause });
    }
  });
  return (key) => compiled.some((pattern) => pattern.matcher(key).find());
}

/** In upstream's order, which is part of the Pod template. */
function proxyVariables(environment: NodeJS.ProcessEnv): EnvVar[] {
  return ["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"].flatMap((name) => {
    const value = environment[name];
    return value === undefined ? [] : [name, name.toLowerCase()].map((spelling) => ({ name: spelling, value }));
  });
}

export async function workloadSettings(
  values: Values<typeof FILTER_FLAGS>,
  policy: Policy,
  environment: NodeJS.ProcessEnv,
): Promise<WorkloadSettings> {
  return {
    policy,
    blocksLabel: await filter("--labels-filter", values.labelsFilter),
    blocksAnnotation: await filter("--annotations-filter", values.annotationsFilter),
    // Outside a cluster the proxy is that of somebody's workstation, which means nothing to a Pod.
    proxyEnv: environment.KUBERNETES_SERVICE_HOST ? proxyVariables(environment) : [],
  };
}
