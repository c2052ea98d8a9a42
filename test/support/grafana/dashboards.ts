// The stand-in's dashboards, folders, library panels and preferences.
import { isRecord, type JsonObject, sameJson } from "../../../src/kube/json.ts";
import {
  type Database,
  found,
  isUid,
  newUid,
  page,
  type Request,
  type Routes,
  refuse,
  required,
  text,
} from "./state.ts";

const MOST_LEVELS = 4;

function withoutNulls<T>(value: T): T {
  return JSON.parse(JSON.stringify(value), function (this: unknown, _, member) {
    return member === null && !Array.isArray(this) ? undefined : member;
  });
}

export function checkFolder({ db, usual }: Request, uid: string): void {
  if (uid && !db.folders.has(uid) && usual("rejectsUnknownFolder")) refuse(400, "folder not found");
}

function saveDashboard(request: Request): unknown {
  const { db, body, major, usual } = request;
  const model = isRecord(body.dashboard) ? body.dashboard : refuse(400, "bad request data");
  if (model.elements || model.apiVersion) refuse(400, "dashboard appears to be in v2 format");
  const title = required(model, "title");
  const folderUid = text(body, "folderUid");
  const uid = text(model, "uid") || newUid();
  if (!isUid(uid) && usual("rejectsBadDashboardUid")) refuse(400, "uid contains illegal characters");
  checkFolder(request, folderUid);
  const old = db.dashboards.get(uid);
  if (model.id && model.id !== old?.model.id) refuse(404, "Dashboard not found");
  if (old?.provisioned && usual("guardsProvisionedDashboards")) refuse(400, "Cannot save provisioned dashboard");
  const conflict = usual("conflictIs412") ? 412 : 409;
  if (old && !body.overwrite && model.version !== old.version) {
    refuse(conflict, "The dashboard has been changed by someone else", "version-mismatch");
  }
  for (const [otherUid, other] of major === 11 ? db.dashboards : []) {
    if (otherUid === uid || other.folderUid !== folderUid || other.model.title !== title) continue;
    if (!body.overwrite) refuse(conflict, "A dashboard with the same name in the folder already exists", "name-exists");
    db.dashboards.delete(otherUid);
  }
  const id = old?.model.id ?? db.nextId();
  const stored = { ...(usual("keepsNulls") ? model : withoutNulls(model)), id, uid, version: old?.version };
  const identical = old?.folderUid === folderUid && sameJson(old.model, stored);
  const version = (old?.version ?? 0) + Number(!identical || usual("savesIdenticalContent"));
  db.dashboards.set(uid, { model: { ...stored, version }, folderUid, version, share: old?.share });
  return { id, uid, url: `/d/${uid}`, status: "success", title, version, folderUid };
}

function search({ db, query, usual }: Request): unknown {
  const asked = Number(query.get("limit") || (usual("searchDefaultsTo1000") ? 1000 : 5000));
  if (asked > 5000 && usual("rejectsLargeSearch")) refuse(422, "Limit is above maximum allowed (5000)");
  const hits = [
    ...[...db.folders].map(([uid, { title, parentUid }]) => ({
      uid,
      title,
      type: "dash-folder",
      folderUid: parentUid,
    })),
    ...[...db.dashboards].map(([uid, { model, folderUid }]) => ({
      uid,
      title: String(model.title),
      type: "dash-db",
      folderUid,
    })),
  ];
  const within = (key: string, value: string): boolean => !query.has(key) || query.getAll(key).includes(value);
  const words = (query.get("query") ?? "").toLowerCase();
  const matching = hits.filter(
    ({ uid, title, type, folderUid }) =>
      within("type", type) &&
      within("folderUIDs", folderUid) &&
      within("dashboardUIDs", uid) &&
      title.toLowerCase().includes(words),
  );
  return page(matching, query, Math.min(asked, 5000)).map((hit) => ({ ...hit, url: `/d/${hit.uid}`, tags: [] }));
}

function folderBody(db: Database, uid: string): JsonObject {
  const { title, parentUid, version } = found(db.folders.get(uid), "folder");
  return { uid, title, version, parentUid: parentUid || undefined };
}

function lineage(db: Database, uid: string): string[] {
  return uid ? [uid, ...lineage(db, found(db.folders.get(uid), "parent folder").parentUid)] : [];
}

function createFolder({ db, body, major, usual }: Request): unknown {
  const [title, parentUid, uid] = [required(body, "title"), text(body, "parentUid"), text(body, "uid") || newUid()];
  if (!isUid(uid)) refuse(400, "uid contains illegal characters");
  if (lineage(db, parentUid).length >= MOST_LEVELS) refuse(400, "Maximum nested folder depth reached");
  if (db.folders.has(uid)) refuse(usual("takenFolderIs409") ? 409 : 412, "a folder with the same uid already exists");
  const namesake = [...db.folders.values()].some((other) => other.title === title && other.parentUid === parentUid);
  if (major === 11 && namesake) refuse(409, "a folder with the same name already exists");
  const grants = [
    { role: "Editor", permission: 2 },
    { role: "Viewer", permission: 1 },
  ];
  db.folders.set(uid, { title, parentUid, version: 1, grants });
  return folderBody(db, uid);
}

/** The keys of all that lies in a folder, at any depth. */
function contents(db: Database, uid: string): Record<"folders" | "dashboards" | "panels" | "rules", string[]> {
  found(db.folders.get(uid), "folder");
  const tree = [...db.folders.keys()].filter((other) => lineage(db, other).includes(uid));
  const inside = <T>(things: Map<string, T>, folderOf: (thing: T) => unknown): string[] =>
    [...things].filter(([, thing]) => tree.includes(String(folderOf(thing)))).map(([key]) => key);
  return {
    folders: tree.filter((other) => other !== uid),
    dashboards: inside(db.dashboards, ({ folderUid }) => folderUid),
    panels: inside(db.panels, ({ folderUid }) => folderUid),
    rules: inside(db.rules, ({ folderUID }) => folderUID),
  };
}

function panelBody(db: Database, uid: string): { result: JsonObject & { meta: { connectedDashboards: number } } } {
  const panel = found(db.panels.get(uid), "library element");
  const uses = ({ model }: { model: JsonObject }): boolean =>
    Array.isArray(model.panels) && model.panels.some((item) => item?.libraryPanel?.uid === uid);
  const model = { description: "", ...(panel.model as JsonObject), libraryPanel: { uid, name: panel.name } };
  return {
    result: { ...panel, model, meta: { connectedDashboards: [...db.dashboards.values()].filter(uses).length } },
  };
}

function savePanel(request: Request, uid: string, version: number): unknown {
  const { db, body } = request;
  if (body.kind !== 1 || !isRecord(body.model)) refuse(400, "bad request data");
  const folderUid = text(body, "folderUid");
  checkFolder(request, folderUid);
  db.panels.set(uid, { uid, kind: 1, name: required(body, "name"), folderUid, model: body.model, version });
  return panelBody(db, uid);
}

const dashboardOf = (db: Database, uid: string) => found(db.dashboards.get(uid), "Dashboard");

function shareOf(db: Database, uid: string, shareUid?: string): JsonObject {
  const { share } = dashboardOf(db, uid);
  return found(shareUid === undefined || share?.uid === shareUid ? share : undefined, "Public dashboard");
}

export const DASHBOARD_ROUTES: Routes = {
  "POST /api/dashboards/db": saveDashboard,
  "GET /api/dashboards/uid/:uid": ({ db }, uid) => {
    const { model, folderUid, version, provisioned = false, v2 } = dashboardOf(db, uid);
    if (v2) refuse(406, "dashboard api version not supported, use /apis/dashboard.grafana.app");
    const folderTitle = db.folders.get(folderUid)?.title ?? "General";
    return { dashboard: model, meta: { folderUid, folderTitle, version, provisioned, url: `/d/${uid}` } };
  },
  "DELETE /api/dashboards/uid/:uid": ({ db, usual }, uid) => {
    const { model, provisioned } = dashboardOf(db, uid);
    if (provisioned && usual("guardsProvisionedDashboards")) refuse(400, "provisioned dashboard cannot be deleted");
    db.dashboards.delete(uid);
    return { uid, title: model.title, message: "Dashboard deleted" };
  },
  "GET /api/dashboards/uid/:uid/public-dashboards": ({ db }, uid) => shareOf(db, uid),
  "POST /api/dashboards/uid/:uid/public-dashboards": ({ db, body }, uid) => {
    const dashboard = dashboardOf(db, uid);
    if (dashboard.share) refuse(400, "Dashboard is already public");
    if (!/^([0-9a-f]{32})?$/i.test(text(body, "accessToken"))) refuse(400, "Invalid access token");
    dashboard.share = { uid: newUid(), accessToken: newUid(), ...body };
    return dashboard.share;
  },
  "PATCH /api/dashboards/uid/:uid/public-dashboards/:share": ({ db, body }, uid, share) => {
    const { uid: _, accessToken: __, ...settings } = body;
    return Object.assign(shareOf(db, uid, share), settings);
  },
  "DELETE /api/dashboards/uid/:uid/public-dashboards/:share": ({ db }, uid, share) => {
    shareOf(db, uid, share);
    dashboardOf(db, uid).share = undefined;
    return {};
  },
  "GET /api/search": search,

  "GET /api/folders": ({ db, query }) => {
    const level = [...db.folders].filter(([, { parentUid }]) => parentUid === (query.get("parentUid") ?? ""));
    return page(level, query, Number(query.get("limit") || 1000)).map(([uid]) => folderBody(db, uid));
  },
  "POST /api/folders": createFolder,
  "GET /api/folders/:uid": ({ db }, uid) => folderBody(db, uid),
  "PUT /api/folders/:uid": ({ db, body, usual }, uid) => {
    const folder = found(db.folders.get(uid), "folder");
    if (!body.overwrite && body.version !== folder.version)
      refuse(usual("takenFolderIs409") ? 409 : 412, "changed by someone else");
    Object.assign(folder, { title: required(body, "title"), version: folder.version + 1 });
    return folderBody(db, uid);
  },
  "DELETE /api/folders/:uid": ({ db, query, usual }, uid) => {
    const inside = contents(db, uid);
    if (inside.rules.length > 0 && query.get("forceDeleteRules") !== "true") {
      refuse(usual("refusalIs400") ? 400 : 409, "folder cannot be deleted: folder contains alert rules");
    }
    for (const [table, keys] of Object.entries(inside))
      for (const key of keys) db[table as keyof typeof inside].delete(key);
    db.folders.delete(uid);
    return { message: "Folder deleted" };
  },
  "POST /api/folders/:uid/move": ({ db, body }, uid) => {
    const parentUid = text(body, "parentUid");
    if (lineage(db, parentUid).includes(uid)) refuse(400, "circular reference detected");
    found(db.folders.get(uid), "folder").parentUid = parentUid;
    return folderBody(db, uid);
  },
  "GET /api/folders/:uid/counts": ({ db }, uid) => {
    const { folders, dashboards, panels, rules } = contents(db, uid);
    return {
      folder: folders.length,
      dashboard: dashboards.length,
      librarypanel: panels.length,
      alertrule: rules.length,
    };
  },
  "GET /api/folders/:uid/permissions": ({ db }, uid) =>
    found(db.folders.get(uid), "folder").grants.map((grant) => ({ teamId: 0, userId: 0, ...grant, inherited: false })),
  "POST /api/folders/:uid/permissions": ({ db, body, usual }, uid) => {
    const folder = found(db.folders.get(uid), "folder");
    const items: JsonObject[] = Array.isArray(body.items) ? body.items : [];
    if (items.some(({ permission }) => ![1, 2, 4].includes(Number(permission)))) refuse(400, "invalid permission");
    const kept = usual("permissionsReplace")
      ? []
      : folder.grants.filter(({ role }) => !items.some((item) => item.role === role));
    folder.grants = [...kept, ...items];
    return { message: "Folder permissions updated" };
  },

  "POST /api/library-elements": (request) => {
    const uid = text(request.body, "uid") || newUid();
    if (request.db.panels.has(uid)) refuse(request.usual("refusalIs400") ? 400 : 409, "library element already exists");
    return savePanel(request, uid, 1);
  },
  "GET /api/library-elements/:uid": ({ db }, uid) => panelBody(db, uid),
  "PATCH /api/library-elements/:uid": (request, uid) => {
    const { version } = found(request.db.panels.get(uid), "library element");
    if (request.body.version !== version) refuse(412, "the library element has been changed by someone else");
    return savePanel(request, uid, version + 1);
  },
  "DELETE /api/library-elements/:uid": ({ db, usual }, uid) => {
    if (panelBody(db, uid).result.meta.connectedDashboards > 0)
      refuse(usual("refusalIs400") ? 403 : 400, "the library element has connections");
    db.panels.delete(uid);
    return { message: "Library element deleted" };
  },

  "GET /api/org/preferences": ({ db }) => db.preferences,
  "PATCH /api/org/preferences": ({ db, body }) =>
    Object.assign(db.preferences, body) && { message: "Preferences updated" },
  "PUT /api/org/preferences": ({ db, body, usual }) => {
    db.preferences = { ...(!usual("preferencesPutResets") && db.preferences), ...body };
    return { message: "Preferences updated" };
  },
};
