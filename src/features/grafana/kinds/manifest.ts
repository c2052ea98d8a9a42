import { groupOf } from "../../../kube/objects.ts";
import { Refusal } from "../../../runtime/problems.ts";
import { GrafanaManifest } from "../api/content.ts";
import { allow, type GrafanaApi, path } from "../client/api.ts";
import { covers } from "../content/compare.ts";
import { defineContent } from "../content/kind.ts";
import { FOLDER_CONTENTS, removeFolder } from "./folder.ts";
import { collectionPath, type GrafanaObject, groupPath, notServed, objectStamp, writeObject } from "./objects.ts";
import { revisionOf } from "./values.ts";

interface Identity {
  readonly group: string;
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
}

/** An id is `group/Kind/namespace/name`. It has no version, since all versions show the same object. */
function parseId(id: string): Identity {
  const [group = "", kind = "", namespace = "", ...name] = id.split("/");
  return { group, kind, namespace, name: name.join("/") };
}

async function discover(
  api: GrafanaApi,
  apiVersion: string,
  { kind, namespace }: Identity,
): Promise<string | undefined> {
  type Served = { resources?: { name: string; kind: string; namespaced: boolean }[] };
  const served = await api.get<Served>(groupPath(apiVersion));
  const found = served?.resources?.find((resource) => resource.kind === kind && !resource.name.includes("/"));
  return found && collectionPath(apiVersion, found.namespaced ? namespace : undefined, found.name);
}

export const grafanaManifest = defineContent({
  resource: GrafanaManifest,
  noun: "Manifest",
  reads: FOLDER_CONTENTS,
  desire(resource) {
    const { template, patch } = resource.spec;
    if (patch) {
      const remedy = "Put the final values into spec.template.";
      throw new Refusal({ field: "spec.patch", problem: "is unsupported", remedy }, "Unsupported");
    }
    const { apiVersion, kind, metadata } = template;
    if (!/^[\w.-]+\/\w+$/.test(apiVersion) || `${kind}${metadata.namespace}`.includes("/")) {
      const remedy = "Give apiVersion as group/version, and no slash in kind or metadata.namespace.";
      throw new Refusal({ field: "spec.template", problem: "does not name an object", remedy });
    }
    return { desired: { id: metadata.name, revision: revisionOf(resource), template } };
  },
  identify: ({ template }, { tenantNamespace }) =>
    [groupOf(template), template.kind, template.metadata.namespace || tenantNamespace, template.metadata.name].join(
      "/",
    ),
  async find(api, id, { template }) {
    const identity = parseId(id);
    const collection = await discover(api, template.apiVersion, identity);
    return collection ? api.get<GrafanaObject>(collection + path`/${identity.name}`) : undefined;
  },
  matches({ template: { spec, metadata } }, live, { untouched }) {
    const { labels, annotations } = metadata;
    // Grafana computes this one when it answers.
    const described = covers(live.metadata, {
      labels,
      annotations: { ...annotations, "grafana.app/folderUrl": undefined },
    });
    return described && (untouched || covers(live.spec, spec));
  },
  stamp: objectStamp,
  async write(id, { template }, live, { api }) {
    const identity = parseId(id);
    const collection = await discover(api, template.apiVersion, identity);
    if (!collection) throw notServed(`${template.kind} in ${template.apiVersion}`);
    const object = { ...template, metadata: { ...template.metadata, namespace: identity.namespace } };
    return objectStamp(await writeObject(api, collection, object, live));
  },
  async remove(id, call) {
    const identity = parseId(id);
    if (identity.group === "folder.grafana.app" && identity.kind === "Folder") return removeFolder(identity.name, call);
    const group = await call.api.get<{ preferredVersion?: { groupVersion: string } }>(path`/apis/${identity.group}`);
    const collection =
      group?.preferredVersion && (await discover(call.api, group.preferredVersion.groupVersion, identity));
    // Grafana answers 403 for some objects that are gone.
    if (collection) await call.api.delete(collection + path`/${identity.name}`).catch(allow(403));
  },
});
