// Servers older than Kubernetes 1.16 take CRDs only as apiextensions.k8s.io/v1beta1.
import type { JsonObject } from "../../kube/json.ts";
import type { Kind } from "../../kube/objects.ts";
import { CustomResourceDefinition } from "./definition.ts";

export const LegacyCustomResourceDefinition: Kind<CustomResourceDefinition> = {
  ...CustomResourceDefinition,
  apiVersion: "apiextensions.k8s.io/v1beta1",
};

/** The stored version alone, with its schema, subresources and columns where that API wants them. */
export function legacyCrd(crd: CustomResourceDefinition): CustomResourceDefinition {
  const { group, scope, names, versions } = crd.spec;
  const stored = versions.filter(({ storage }) => storage);
  const columns = (stored[0]?.additionalPrinterColumns ?? []) as JsonObject[];
  const spec = {
    group,
    scope,
    names,
    version: stored[0]?.name,
    versions: stored.map(({ name, served, storage }) => ({ name, served, storage })),
    validation: stored[0]?.schema,
    subresources: stored[0]?.subresources,
    additionalPrinterColumns: columns.map(({ jsonPath, ...column }) => ({ ...column, JSONPath: jsonPath })),
  };
  return { ...crd, apiVersion: LegacyCustomResourceDefinition.apiVersion, spec };
}
