import type { JsonObject } from "../../../kube/json.ts";
import { Refusal } from "../../../runtime/problems.ts";
import { GrafanaDashboard, GrafanaFolder } from "../api/dashboards.ts";
import { modelDigest } from "../api/model.ts";
import { allow, type GrafanaApi, GrafanaError, path } from "../client/api.ts";
import { covers } from "../content/compare.ts";
import { type Call, defineContent } from "../content/kind.ts";
import {
  chooseFolder,
  existingFolder,
  type FolderChoice,
  folderForTitle,
  foldersTitled,
  ownFolderUid,
  ROOT,
  tidyFolder,
  uidIn,
} from "./folders.ts";
import { collectionPath, FOLDER_ANNOTATION, type GrafanaObject, objectStamp, writeObject } from "./objects.ts";
import { download, loadModel, type Resolved, resolveModel } from "./sources.ts";

/** What the classic API answers for a dashboard that it cannot convert from the v2 schema. */
const NOT_CLASSIC = 406;

interface Share {
  readonly uid: string | undefined;
  readonly accessToken: string;
  readonly isEnabled: boolean;
  readonly annotationsEnabled: boolean;
  readonly timeSelectionEnabled: boolean;
}

interface DesiredDashboard extends Resolved {
  readonly revision: string | undefined;
  /** A folder, or the title of a top-level one. */
  readonly folder: FolderChoice | string;
  readonly share: Share | undefined;
}

interface LiveDashboard {
  readonly folderUid: string;
  readonly classic?: JsonObject;
  readonly v2?: GrafanaObject;
}

async function findClassic(api: GrafanaApi, uid: string): Promise<LiveDashboard | undefined> {
  try {
    const found = await api.get<{ dashboard: JsonObject; meta?: { folderUid?: string } }>(
      path`/api/dashboards/uid/${uid}`,
    );
    return found && { classic: found.dashboard, folderUid: found.meta?.folderUid ?? "" };
  } catch (error) {
    if (error instanceof GrafanaError && error.code === NOT_CLASSIC) return { folderUid: "" };
    throw error;
  }
}

async function findV2(
  api: GrafanaApi,
  uid: string,
  apiVersion: string,
  tenant: string,
): Promise<LiveDashboard | undefined> {
  const v2 = await api.get<GrafanaObject>(collectionPath(apiVersion, tenant, "dashboards") + path`/${uid}`);
  return v2 && { v2, folderUid: v2.metadata.annotations?.[FOLDER_ANNOTATION] ?? "" };
}

async function isInFolder({ folder }: DesiredDashboard, { folderUid }: LiveDashboard, call: Call): Promise<boolean> {
  if (typeof folder !== "string") return folderUid === uidIn(folder, call.target.key);
  return folderUid === ownFolderUid(folder) || (await foldersTitled(folder, "", call)).includes(folderUid);
}

async function destination(desired: DesiredDashboard, live: LiveDashboard | undefined, call: Call): Promise<string> {
  if (live && (await isInFolder(desired, live, call))) return live.folderUid;
  const { folder } = desired;
  return typeof folder === "string" ? folderForTitle(folder, call) : existingFolder(folder, call);
}

async function save(
  uid: string,
  desired: DesiredDashboard,
  live: LiveDashboard | undefined,
  call: Call,
): Promise<unknown> {
  const { api, target } = call;
  const { body, apiVersion } = await loadModel(GrafanaDashboard, desired, call);
  const folderUid = await destination(desired, live, call);
  if (apiVersion) {
    const namespace = target.tenantNamespace;
    const metadata = { name: uid, namespace, ...(folderUid && { annotations: { [FOLDER_ANNOTATION]: folderUid } }) };
    const object = { apiVersion, kind: "Dashboard", metadata, spec: body };
    return objectStamp(await writeObject(api, collectionPath(apiVersion, namespace, "dashboards"), object, live?.v2));
  }
  // With `overwrite`, Grafana 11 would replace anybody's dashboard of the same title, so we give the version instead.
  const overwrite = live !== undefined && !live.classic;
  const dashboard = { ...body, id: null, uid, version: live?.classic?.version };
  await api.send("POST", "/api/dashboards/db", { dashboard, folderUid, overwrite });
  return undefined;
}

async function syncShare(uid: string, share: Share | undefined, api: GrafanaApi): Promise<void> {
  const shares = path`/api/dashboards/uid/${uid}/public-dashboards`;
  const found = await api.get<Share>(shares);
  const live = found?.uid ? found : undefined;
  const own = live && shares + path`/${live.uid ?? ""}`;
  if (own && live.accessToken === share?.accessToken) {
    const { uid: _, accessToken: __, ...settings } = share;
    if (!covers(live, settings)) await api.send("PATCH", own, settings);
    return;
  }
  if (own) await api.delete(own);
  if (share) await api.send("POST", shares, share);
}

async function makeHome(uid: string, api: GrafanaApi): Promise<void> {
  const preferences = await api.get<{ homeDashboardUID?: string }>("/api/org/preferences");
  if (preferences?.homeDashboardUID !== uid) await api.send("PATCH", "/api/org/preferences", { homeDashboardUID: uid });
}

function shareOf({ spec: { publicSharing }, metadata }: GrafanaDashboard): Share | undefined {
  return (
    publicSharing && {
      uid: metadata.uid,
      accessToken: (publicSharing.accessToken || (metadata.uid ?? "")).replaceAll("-", ""),
      isEnabled: publicSharing.enabled,
      annotationsEnabled: publicSharing.annotationsEnabled ?? false,
      timeSelectionEnabled: publicSharing.timeSelectionEnabled ?? false,
    }
  );
}

export const dashboard = defineContent({
  resource: GrafanaDashboard,
  noun: "Dashboard",
  reads: [GrafanaFolder],
  observe: download,
  desire(resource, view, { observed }) {
    const { spec, metadata } = resource;
    const { model, ...report } = resolveModel(resource, view, observed);
    if (spec.folder && (spec.folderUID || spec.folderRef)) {
      const problem = {
        field: "spec.folder",
        problem: "is set together with folderUID or folderRef",
        remedy: "Remove one.",
      };
      throw new Refusal(problem, "FieldsMutuallyExclusive");
    }
    const title = spec.folder || (metadata.namespace ?? "");
    const chosen = chooseFolder(view, metadata.namespace, { uid: spec.folderUID, ref: spec.folderRef });
    const folder = chosen ?? (title.toLowerCase() === "general" ? ROOT : title);
    const share = shareOf(resource);
    // Grafana adds defaults to a v2 model, so its digest cannot be compared with ours.
    const revision = model.apiVersion && model.digest.slice(0, 8);
    const desired: DesiredDashboard = { ...model, revision, folder, share };
    const publicSharingPath = share && `/public-dashboards/${share.accessToken}`;
    return { ...report, desired, status: { uid: model.id, hash: model.digest, publicSharingPath } };
  },
  find: (api, id, { apiVersion }, target) =>
    apiVersion ? findV2(api, id, apiVersion, target.tenantNamespace) : findClassic(api, id),
  async matches(desired, live, call) {
    if (!(await isInFolder(desired, live, call))) return false;
    if (!live.v2) return live.classic !== undefined && modelDigest(live.classic) === desired.digest;
    return call.untouched || covers(live.v2.spec, (await loadModel(GrafanaDashboard, desired, call)).body);
  },
  stamp: ({ v2 }) => v2 && objectStamp(v2),
  async write(uid, desired, live, call) {
    const stamp = await save(uid, desired, live, call);
    if (live && !(await isInFolder(desired, live, call))) await tidyFolder(live.folderUid, call);
    return stamp;
  },
  async finish(uid, { share }, { api, target, previous }) {
    if (share || previous?.shared) await syncShare(uid, share, api);
    if (target.homeDashboardUid === uid) await makeHome(uid, api);
    return { shared: share !== undefined };
  },
  unshare: (uid, { api }) => syncShare(uid, undefined, api),
  async remove(uid, call) {
    const { api, target, object } = call;
    let live = await findClassic(api, uid);
    if (live && !live.classic) {
      live = await findV2(api, uid, "dashboard.grafana.app/v2beta1", target.tenantNamespace).catch(allow(400, 403));
    }
    await api.delete(path`/api/dashboards/uid/${uid}`);
    // An earlier attempt may have deleted the dashboard and then failed.
    const title = (object.spec as Partial<GrafanaDashboard["spec"]> | undefined)?.folder || object.metadata.namespace;
    await tidyFolder(live?.folderUid ?? ownFolderUid(title ?? ""), call);
  },
});
