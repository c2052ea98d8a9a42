import type { CoreTypes } from "../../../kube/generated/types.ts";
import { isRecord } from "../../../kube/json.ts";
import type { Labels, Metadata } from "../../../kube/objects.ts";
import { MergeError, strategicMerge } from "../../../kube/strategic-merge.ts";
import { Refusal } from "../../../runtime/problems.ts";
import type { Grafana } from "../api/grafana.ts";

const MANAGED_BY = { "app.kubernetes.io/managed-by": "grafana-operator" };

interface MetadataOverride {
  readonly metadata?: { readonly labels?: Labels; readonly annotations?: Labels };
}

export function childMetadata(grafana: Grafana, name: string, override?: MetadataOverride, notes?: Labels): Metadata {
  const { namespace, labels = {} } = grafana.metadata;
  const inherited = Object.entries(labels).filter(([key]) => !key.startsWith("applyset.kubernetes.io/"));
  const annotations = override?.metadata?.annotations;
  return {
    name,
    namespace,
    labels: { ...override?.metadata?.labels, ...Object.fromEntries(inherited), ...MANAGED_BY },
    ...((annotations || notes) && { annotations: { ...annotations, ...notes } }),
  };
}

/** In an override an empty list says nothing, so that `args: []` leaves the default arguments. */
export function withoutEmptyLists<T>(value: T): T {
  if (Array.isArray(value)) return value.map(withoutEmptyLists) as T;
  if (!isRecord(value)) return value;
  const kept = Object.entries(value).filter(([, member]) => !Array.isArray(member) || member.length > 0);
  return Object.fromEntries(kept.map(([key, member]) => [key, withoutEmptyLists(member)])) as T;
}

/** Lays `spec.<field>.spec` over a child's default spec. */
export function overridden<Type extends keyof CoreTypes>(
  { spec }: Grafana,
  field: "deployment" | "service" | "ingress" | "persistentVolumeClaim",
  type: Type,
  defaults: CoreTypes[Type],
): CoreTypes[Type] {
  try {
    return strategicMerge(type, defaults, withoutEmptyLists(spec[field]?.spec));
  } catch (error) {
    if (!(error instanceof MergeError)) throw error;
    const problem = { field: `spec.${field}.spec.${error.path}`, problem: error.message, remedy: "Add it." };
    throw new Refusal(problem, `Invalid${type.replace(/Spec$/, "")}Override`);
  }
}
