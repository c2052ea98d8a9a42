import type { JsonObject } from "../../../kube/json.ts";
import { Refusal } from "../../../runtime/problems.ts";
import { GrafanaFolder, GrafanaLibraryPanel } from "../api/dashboards.ts";
import { path } from "../client/api.ts";
import { covers } from "../content/compare.ts";
import { type Call, defineContent } from "../content/kind.ts";
import { chooseFolder, existingFolder, ROOT, uidIn } from "./folders.ts";
import { download, loadModel, type Resolved, resolveModel } from "./sources.ts";

const PANEL = 1;

interface Element {
  readonly name: string;
  readonly folderUid?: string;
  readonly version: number;
  readonly model: JsonObject;
  readonly meta?: { readonly connectedDashboards?: number };
}

type Answer = { readonly result: Element };

const elementPath = (uid: string): string => path`/api/library-elements/${uid}`;

async function modelOf(desired: Resolved, call: Call): Promise<JsonObject> {
  return { ...(await loadModel(GrafanaLibraryPanel, desired, call)).body, id: null, uid: desired.id };
}

export const libraryPanel = defineContent({
  resource: GrafanaLibraryPanel,
  noun: "LibraryPanel",
  reads: [GrafanaFolder],
  observe: async (resource, ...rest) => (resource.spec.grafanaCom ? undefined : download(resource, ...rest)),
  desire(resource, view, { observed }) {
    const { spec, metadata } = resource;
    if (spec.grafanaCom) {
      throw new Refusal({
        field: "spec.grafanaCom",
        problem: "offers no library panels",
        remedy: "Use another source.",
      });
    }
    const { model, ...report } = resolveModel(resource, view, observed);
    const folder = chooseFolder(view, metadata.namespace, { uid: spec.folderUID, ref: spec.folderRef }) ?? ROOT;
    const desired = { ...model, name: model.name ?? metadata.name, revision: model.digest.slice(0, 8), folder };
    return { ...report, desired, status: { uid: model.id, hash: model.digest } };
  },
  find: async (api, uid) => (await api.get<Answer>(elementPath(uid)))?.result,
  matches: async (desired, live, call) =>
    live.name === desired.name &&
    (live.folderUid ?? "").replace(/^general$/, "") === uidIn(desired.folder, call.target.key) &&
    (call.untouched || covers(live.model, await modelOf(desired, call))),
  stamp: ({ version }) => version,
  async write(uid, desired, live, call) {
    const folderUid = await existingFolder(desired.folder, call);
    const element = { uid, name: desired.name, kind: PANEL, folderUid, model: await modelOf(desired, call) };
    const { result } = live
      ? await call.api.send<Answer>("PATCH", elementPath(uid), { ...element, version: live.version })
      : await call.api.send<Answer>("POST", "/api/library-elements", element);
    return result.version;
  },
  async remove(uid, { api }) {
    const users = (await api.get<Answer>(elementPath(uid)))?.result.meta?.connectedDashboards;
    if (users) throw new Error(`${users} dashboards still use the panel`);
    await api.delete(elementPath(uid));
  },
});
