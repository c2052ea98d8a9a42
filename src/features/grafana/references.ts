// Values that a spec takes from Secrets and ConfigMaps.
import { ConfigMap, Secret } from "../../kube/kinds.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { secretText } from "../../kube/secrets.ts";
import { Refusal } from "../../runtime/problems.ts";
import type { View } from "../../runtime/view.ts";
import type { ValueSource } from "./api/common.ts";

export interface Referenced {
  readonly key: string;
  readonly value: string;
  readonly secret: boolean;
  /** Changes when the value may have, and says nothing about it. */
  readonly version: string;
}

function configMapText(object: ConfigMap | undefined, key: string): string | undefined {
  if (object?.data && Object.hasOwn(object.data, key)) return object.data[key];
  if (!object?.binaryData || !Object.hasOwn(object.binaryData, key)) return undefined;
  return Buffer.from(object.binaryData[key] ?? "", "base64").toString();
}

/** @throws Refusal if the object or its key is missing. */
export function readReference(
  view: View,
  namespace: string | undefined,
  { secretKeyRef, configMapKeyRef }: ValueSource,
  field: string,
  reason?: string,
): Referenced {
  const reference = secretKeyRef ?? configMapKeyRef;
  if (!reference?.name || (secretKeyRef && configMapKeyRef)) {
    throw new Refusal({ field, problem: "must name one Secret or one ConfigMap", remedy: "Give one name." }, reason);
  }
  const { name, key } = reference;
  const secret = secretKeyRef && view.get(Secret, { namespace, name });
  const configMap = configMapKeyRef && view.get(ConfigMap, { namespace, name });
  const object: KubeObject | undefined = secret ?? configMap;
  const value = secretKeyRef ? secretText(secret, key) : configMapText(configMap, key);
  if (!object || value === undefined) {
    const problem = `names ${secretKeyRef ? "Secret" : "ConfigMap"} ${name}, which ${object ? `has no key ${key}` : "does not exist"}`;
    throw new Refusal({ field, problem, remedy: "Create it, or correct the reference." }, reason);
  }
  return { key, value, secret: Boolean(secretKeyRef), version: object.metadata.resourceVersion ?? "" };
}
