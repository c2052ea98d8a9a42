// The stand-in's Kubernetes-style API, from version 12: dashboards in the v2 schema, and playlists.
import { isRecord, type JsonObject } from "../../../src/kube/json.ts";
import { checkFolder } from "./dashboards.ts";
import { found, Reply, type Request, type Routes, refuse, required } from "./state.ts";

const FOLDER = "grafana.app/folder";

interface Stored {
  readonly metadata: JsonObject;
  readonly spec: unknown;
  readonly version: number;
}

interface Collection {
  readonly group: string;
  readonly version: string;
  readonly kind: string;
  readonly plural: string;
  names(request: Request): string[];
  get(request: Request, name: string): Stored | undefined;
  put(request: Request, name: string, object: Stored): void;
  delete(request: Request, name: string): void;
}

const COLLECTIONS: readonly Collection[] = [
  {
    group: "dashboard.grafana.app",
    version: "v2beta1",
    kind: "Dashboard",
    plural: "dashboards",
    names: ({ db }) => [...db.dashboards.keys()],
    get({ db }, name) {
      const dashboard = db.dashboards.get(name);
      const annotations = dashboard?.folderUid ? { [FOLDER]: dashboard.folderUid } : {};
      return dashboard && { metadata: { annotations }, spec: dashboard.model, version: dashboard.version };
    },
    put(request, name, { metadata, spec, version }) {
      if (!isRecord(spec) || !isRecord(spec.elements) || !spec.layout) refuse(422, "spec is not a v2 dashboard");
      required(spec, "title");
      const folderUid = (metadata.annotations as Record<string, string> | undefined)?.[FOLDER] ?? "";
      checkFolder(request, folderUid);
      request.db.dashboards.set(name, {
        model: { cursorSync: "Off", editable: true, ...spec },
        folderUid,
        version,
        v2: true,
      });
    },
    delete: ({ db }, name) => db.dashboards.delete(name),
  },
  {
    group: "playlist.grafana.app",
    version: "v0alpha1",
    kind: "Playlist",
    plural: "playlists",
    names: ({ db }) => [...db.playlists.keys()],
    get: ({ db }, name) => db.playlists.get(name),
    put: ({ db }, name, object) => db.playlists.set(name, object),
    delete: ({ db }, name) => db.playlists.delete(name),
  },
];

function groupBody({ group, version }: Collection): JsonObject {
  const preferredVersion = { groupVersion: `${group}/${version}`, version };
  return { kind: "APIGroup", name: group, versions: [preferredVersion], preferredVersion };
}

function routesOf(collection: Collection): Routes {
  const { group, version, kind, plural } = collection;
  const apiVersion = `${group}/${version}`;
  const base = `/apis/${apiVersion}/namespaces/:namespace/${plural}`;
  const show = (request: Request, namespace: string, name: string): JsonObject => {
    const { metadata, spec, version: generation } = found(collection.get(request, name), kind);
    return {
      apiVersion,
      kind,
      metadata: { ...metadata, name, namespace, generation, resourceVersion: String(generation) },
      spec,
    };
  };
  const metadataOf = ({ body }: Request): JsonObject =>
    body.apiVersion === apiVersion && body.kind === kind && isRecord(body.metadata)
      ? body.metadata
      : refuse(400, `not a ${kind}`);
  return {
    [`GET /apis/${group}`]: () => groupBody(collection),
    [`GET /apis/${apiVersion}`]: () => ({
      kind: "APIResourceList",
      groupVersion: apiVersion,
      resources: [{ name: plural, kind, namespaced: true }],
    }),
    [`GET ${base}`]: (request, namespace) => {
      const names = collection.names(request);
      const start = Number(request.query.get("continue"));
      const end = start + ((request.usual("pagesObjects") && Number(request.query.get("limit"))) || names.length);
      const items = names.slice(start, end).map((name) => show(request, namespace, name));
      return { items, metadata: { continue: end < names.length ? String(end) : undefined } };
    },
    [`POST ${base}`]: (request, namespace) => {
      const metadata = metadataOf(request);
      const name = required(metadata, "name");
      if (collection.get(request, name)) refuse(409, `${name} already exists`);
      collection.put(request, name, { metadata, spec: request.body.spec, version: 1 });
      return new Reply(201, show(request, namespace, name));
    },
    [`GET ${base}/:name`]: show,
    [`PUT ${base}/:name`]: (request, namespace, name) => {
      const [metadata, old] = [metadataOf(request), found(collection.get(request, name), kind)];
      if (metadata.resourceVersion !== String(old.version)) refuse(409, "the object has been modified");
      collection.put(request, name, { metadata, spec: request.body.spec, version: old.version + 1 });
      return show(request, namespace, name);
    },
    [`DELETE ${base}/:name`]: (request, namespace, name) => {
      const last = show(request, namespace, name);
      collection.delete(request, name);
      return last;
    },
  };
}

export const OBJECT_ROUTES: Routes = Object.assign(
  { "GET /apis": () => ({ kind: "APIGroupList", apiVersion: "v1", groups: COLLECTIONS.map(groupBody) }) },
  ...COLLECTIONS.map(routesOf),
);
