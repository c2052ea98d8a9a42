// Objects of Grafana's Kubernetes-style API, under /apis.
import type { Labels } from "../../../kube/objects.ts";
import { type GrafanaApi, GrafanaError, path } from "../client/api.ts";

export const FOLDER_ANNOTATION = "grafana.app/folder";

export interface GrafanaObject {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: {
    readonly name: string;
    readonly namespace?: string;
    readonly labels?: Labels;
    readonly annotations?: Labels;
    readonly resourceVersion?: string;
    readonly generation?: number;
  };
  readonly spec?: unknown;
}

export function groupPath(apiVersion: string): string {
  const [group = "", version = ""] = apiVersion.split("/");
  return path`/apis/${group}/${version}`;
}

export function collectionPath(apiVersion: string, namespace: string | undefined, plural: string): string {
  return groupPath(apiVersion) + (namespace === undefined ? "" : path`/namespaces/${namespace}`) + path`/${plural}`;
}

export function objectStamp({ metadata }: GrafanaObject): string | number | undefined {
  return metadata?.generation ?? metadata?.resourceVersion;
}

export async function writeObject(
  api: GrafanaApi,
  collection: string,
  object: GrafanaObject,
  live: GrafanaObject | undefined,
): Promise<GrafanaObject> {
  if (live) {
    const metadata = { ...object.metadata, resourceVersion: live.metadata.resourceVersion };
    return api.send("PUT", collection + path`/${metadata.name}`, { ...object, metadata });
  }
  return api.send<GrafanaObject>("POST", collection, object).catch((error: unknown) => {
    throw error instanceof GrafanaError && error.code === 404 ? notServed(object.apiVersion) : error;
  });
}

export function notServed(what: string): Error {
  return new Error(`it does not serve ${what}. That takes Grafana 12 or later, and sometimes a feature toggle`);
}
