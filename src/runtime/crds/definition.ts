import packageJson from "../../../package.json" with { type: "json" };
import type { WebhookClientConfig } from "../../kube/generated/types.ts";
import type { JsonObject } from "../../kube/json.ts";
import { groupOf, type Kind, type KubeObject, manifest, versionOf } from "../../kube/objects.ts";
import { READY_COLUMNS, type Resource, statusSchema, type VersionSchema } from "../api/resource.ts";
import { type Structural, structural } from "../api/structural.ts";
import { RELEASE } from "../keys.ts";

export interface CrdVersion extends JsonObject {
  name: string;
  served: boolean;
  storage: boolean;
  schema?: { openAPIV3Schema: Structural };
}

export interface CustomResourceDefinition extends KubeObject {
  spec: {
    group: string;
    scope: string;
    names: JsonObject;
    versions: CrdVersion[];
    conversion?: {
      strategy: string;
      webhook?: { conversionReviewVersions: string[]; clientConfig: WebhookClientConfig };
    };
  };
  status?: { conditions?: { type: string; status: string }[]; storedVersions?: string[] };
}

export const CustomResourceDefinition: Kind<CustomResourceDefinition> = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  plural: "customresourcedefinitions",
  namespaced: false,
};

/** Deleting a CRD deletes every resource of its kind, so no tool may do that as a side effect. */
export const KEEP_ANNOTATIONS = {
  "helm.sh/resource-policy": "keep",
  "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
};

export function crdName(kind: Kind): string {
  return `${kind.plural}.${groupOf(kind)}`;
}

/** Leaves out the notes that are ours alone. */
function published({ unsupported, coreType: _, ...schema }: Structural): Structural {
  const { items, properties, additionalProperties } = schema;
  if (items) schema.items = published(items);
  if (typeof additionalProperties === "object") schema.additionalProperties = published(additionalProperties);
  if (properties)
    schema.properties = Object.fromEntries(Object.entries(properties).map(([key, member]) => [key, published(member)]));
  if (unsupported) schema.description = `${schema.description ?? ""} Has no effect. ${unsupported}`.trim();
  return schema;
}

function version(
  resource: Resource,
  name: string,
  schema: VersionSchema,
): Omit<CrdVersion, "served" | "storage"> & { name: string } {
  const spec = published(structural(schema.spec));
  const openAPIV3Schema: Structural = {
    type: "object",
    description: resource.description,
    properties: {
      apiVersion: { type: "string" },
      kind: { type: "string" },
      metadata: { type: "object" },
      spec,
      status: published(structural(statusSchema(schema))),
    },
  };
  if (spec.required?.length) openAPIV3Schema.required = ["spec"];
  return {
    name,
    schema: { openAPIV3Schema },
    subresources: { status: {}, scale: resource.scale },
    additionalPrinterColumns: (schema.columns ?? resource.columns ?? READY_COLUMNS).map((column) => ({
      type: "string",
      ...column,
    })),
  };
}

/** @param conversion How to reach the conversion webhook. Without it, versions that need conversion are not served. */
export function crdOf(resource: Resource, conversion?: WebhookClientConfig): CustomResourceDefinition {
  const { kind, plural, shortNames, categories, otherVersions = [] } = resource;
  const others = otherVersions.map((other) => ({
    ...version(resource, other.name, other),
    served: conversion !== undefined,
    storage: false,
    ...(other.deprecation ? { deprecated: true, deprecationWarning: other.deprecation } : {}),
  }));
  return manifest(CustomResourceDefinition, {
    metadata: {
      name: crdName(resource),
      labels: resource.crdLabels,
      annotations: { [RELEASE]: packageJson.version, ...KEEP_ANNOTATIONS },
    },
    spec: {
      group: groupOf(resource),
      scope: resource.namespaced ? "Namespaced" : "Cluster",
      names: { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase(), shortNames, categories },
      versions: [{ ...version(resource, versionOf(resource), resource), served: true, storage: true }, ...others],
      conversion:
        conversion && others.length > 0
          ? { strategy: "Webhook", webhook: { conversionReviewVersions: ["v1"], clientConfig: conversion } }
          : { strategy: "None" },
    },
  });
}
