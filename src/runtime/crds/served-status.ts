import { apiRoot, type Client } from "../../kube/client.ts";
import { tolerate } from "../../kube/errors.ts";
import { versionOf } from "../../kube/objects.ts";
import type { Resource } from "../api/resource.ts";
import type { Structural } from "../api/structural.ts";
import { CustomResourceDefinition, crdName } from "./definition.ts";

type Published = Structural & { "x-kubernetes-group-version-kind"?: { kind: string }[] };

/**
 * The schema by which the API server prunes a kind's status, for a CRD that may be narrower than ours. It comes from
 * the CRD if we may read that, and else from the OpenAPI document, which anyone may. Undefined if neither has it.
 */
export async function servedStatusSchema(client: Client, resource: Resource): Promise<Structural | undefined> {
  const crd = await client.get(CustomResourceDefinition, { name: crdName(resource) }).catch(tolerate(403));
  if (crd)
    return crd.spec.versions.find(({ name }) => name === versionOf(resource))?.schema?.openAPIV3Schema.properties
      ?.status;
  const document = await client
    .json<{ components?: { schemas?: Record<string, Published> } }>({
      method: "GET",
      path: `/openapi/v3${apiRoot(resource.apiVersion)}`,
    })
    .catch(tolerate(403, 404));
  const schemas = Object.values(document?.components?.schemas ?? {});
  return schemas.find((schema) => schema["x-kubernetes-group-version-kind"]?.[0]?.kind === resource.kind)?.properties
    ?.status;
}
