// Lays a control plane's spec over the template that it names.
import { isRecord } from "../../kube/json.ts";
import { describe, type Labels } from "../../kube/objects.ts";
import { parsed } from "../../runtime/api/parse.ts";
import { formatProblems, Refusal, Waiting } from "../../runtime/problems.ts";
import type { View } from "../../runtime/view.ts";
import { type ControlPlane, type ControlPlaneSettings, NestedControlPlaneTemplate } from "./api/control-plane.ts";

export interface Templated {
  readonly spec: ControlPlaneSettings;
  /** For the default components. */
  readonly metadata?: { readonly labels?: Labels; readonly annotations?: Labels };
}

/** Maps merge, lists are joined with the template's items first, and any other value of the control plane wins. */
function overlay(base: unknown, own: unknown): unknown {
  if (Array.isArray(base) && Array.isArray(own)) return [...base, ...own];
  if (!isRecord(base) || !isRecord(own)) return own ?? base;
  return Object.fromEntries(Object.keys({ ...base, ...own }).map((key) => [key, overlay(base[key], own[key])]));
}

export function templated({ metadata, spec }: ControlPlane, view: View, operatorNamespace: string): Templated {
  if (!spec.templateRef) return { spec };
  const { name, namespace } = spec.templateRef;
  const allowed = [...new Set([metadata.namespace, operatorNamespace])];
  if (namespace && !allowed.includes(namespace)) {
    throw new Refusal({
      field: "spec.templateRef.namespace",
      problem: "is neither the control plane's namespace nor the operator's",
      remedy: `Use ${allowed.join(" or ")}.`,
    });
  }
  const searched = namespace ? [namespace] : allowed;
  for (const candidate of searched) {
    const object = view.get(NestedControlPlaneTemplate, { namespace: candidate, name });
    if (!object) continue;
    const result = parsed(NestedControlPlaneTemplate, object);
    if (!result.ok)
      throw new Waiting("TemplateInvalid", `${describe(object)} is not valid: ${formatProblems(result.problems)}`);
    const { template } = result.value.spec;
    return { spec: overlay(template.spec, spec) as ControlPlaneSettings, metadata: template.metadata };
  }
  throw new Waiting(
    "TemplateNotFound",
    `spec.templateRef names the NestedControlPlaneTemplate ${name}, which is not in ${searched.join(" or ")}. Create it.`,
  );
}
