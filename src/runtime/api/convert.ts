import { type AnyObject, groupOf, versionOf } from "../../kube/objects.ts";
import type { OtherVersion, Resource } from "./resource.ts";

/** Undefined for the stored version. @throws for one that the kind does not have. */
export function otherVersion(resource: Resource, apiVersion: string): OtherVersion | undefined {
  if (apiVersion === resource.apiVersion) return undefined;
  const version = resource.otherVersions?.find(({ name }) => name === versionOf({ apiVersion }));
  if (!version) throw new Error(`${resource.kind} has no version ${apiVersion} in ${groupOf(resource)}`);
  return version;
}

/** An object of any of a kind's versions, as any other. */
export function convert(resource: Resource, object: AnyObject, apiVersion: string): AnyObject {
  if (object.apiVersion === apiVersion) return object;
  const stored = {
    ...(otherVersion(resource, object.apiVersion)?.toStored(object) ?? object),
    apiVersion: resource.apiVersion,
  };
  return { ...(otherVersion(resource, apiVersion)?.fromStored(stored) ?? stored), apiVersion };
}
