import * as z from "zod";
import { compareText } from "../../../kube/json.ts";
import type { Kind } from "../../../kube/objects.ts";
import type { Custom } from "../../../runtime/api/resource.ts";
import { Refusal } from "../../../runtime/problems.ts";
import type { View } from "../../../runtime/view.ts";
import { GrafanaAlertRuleGroup } from "../api/alerting.ts";
import { GrafanaDashboard, GrafanaFolder, GrafanaLibraryPanel } from "../api/dashboards.ts";
import { path } from "../client/api.ts";
import { type Call, defineContent, type Extras } from "../content/kind.ts";
import {
  chooseFolder,
  existingFolder,
  type FolderChoice,
  type FolderEntry,
  foldersTitled,
  ROOT,
  removeIfEmpty,
  uidIn,
} from "./folders.ts";

/** `kubectl delete -f` may reach a folder a moment before its contents. */
const EMPTYING_GRACE_MS = 10_000;

export const FOLDER_CONTENTS: readonly Kind<Custom>[] = [
  GrafanaDashboard,
  GrafanaLibraryPanel,
  GrafanaAlertRuleGroup,
  GrafanaFolder,
];

const grant = z.object({
  role: z.string().optional(),
  teamId: z.int().optional(),
  userId: z.int().optional(),
  permission: z.int(),
});

type Grant = z.output<typeof grant>;

interface DesiredFolder {
  readonly id: string;
  readonly title: string;
  readonly parent: FolderChoice;
  readonly grants: readonly Grant[] | undefined;
  readonly mayAdopt: boolean;
}

function readGrants(text: string | undefined): Grant[] | undefined {
  if (!text) return undefined;
  try {
    return z.object({ items: z.array(grant).default([]) }).parse(JSON.parse(text)).items;
  } catch {
    const remedy = 'Write it like {"items": [{"role": "Viewer", "permission": 1}]}.';
    throw new Refusal({ field: "spec.permissions", problem: "is not a list of permissions in JSON", remedy });
  }
}

function refuseCycle(view: View, { metadata, spec }: Custom<{ parentFolderRef?: string }>): void {
  const seen = new Set<string>();
  for (let name = spec.parentFolderRef; name && !seen.has(name); ) {
    if (name === metadata.name) {
      const problem = {
        field: "spec.parentFolderRef",
        problem: "leads back to this folder",
        remedy: "Break the circle.",
      };
      throw new Refusal(problem, "CyclicParent");
    }
    seen.add(name);
    name = view.get(GrafanaFolder, { namespace: metadata.namespace, name })?.spec?.parentFolderRef;
  }
}

/** Admins may do everything anyway, and not every version lists that. */
function grantKeys(grants: readonly (Grant & { inherited?: boolean })[]): string {
  const own = grants.filter(({ inherited, role }) => !inherited && role !== "Admin");
  const keys = own.map(({ role, teamId, userId, permission }) =>
    [role || "", teamId || 0, userId || 0, permission].join(),
  );
  return keys.sort(compareText).join(" ");
}

function isBeingEmptied(view: View, uid: string, { metadata }: Custom): boolean {
  return FOLDER_CONTENTS.some((kind) =>
    view.list(kind, { namespace: metadata.namespace }).some((content) => {
      const { folderRef, parentFolderRef, folderUID, parentFolderUID } = (content.spec ?? {}) as Record<
        string,
        unknown
      >;
      const inside = (folderRef ?? parentFolderRef) === metadata.name || (folderUID ?? parentFolderUID) === uid;
      return inside && content.metadata.deletionTimestamp !== undefined && content.metadata.uid !== metadata.uid;
    }),
  );
}

/** A folder that still holds something waits for the resources that are leaving it, and then stays. */
export async function removeFolder(uid: string, call: Call): Promise<void> {
  const { object, effects, target } = call;
  if (await removeIfEmpty(uid, call)) return;
  const leaving = await effects.read((view) => isBeingEmptied(view, uid, object));
  // The last of them may have left since we counted.
  if (!leaving && (await removeIfEmpty(uid, call))) return;
  if (leaving || Date.now() - Date.parse(object.metadata.deletionTimestamp ?? "") < EMPTYING_GRACE_MS) {
    throw new Error("the folder is not empty yet");
  }
  effects.event("Normal", "LeftInPlace", `The folder ${uid} stays in ${target.key}, as it is not empty.`);
}

function adoptionNotice(id: string, instance: string): Extras<never>["conditions"] {
  const message = `${instance} had a folder of this title, which is used under its own uid ${id} and will not be deleted.`;
  return [{ type: "FolderUIDMismatch", status: "True", reason: "FolderUIDInferred", message }];
}

export const folder = defineContent({
  resource: GrafanaFolder,
  noun: "Folder",
  reads: FOLDER_CONTENTS,
  desire(resource, view): { desired: DesiredFolder } {
    const { spec, metadata } = resource;
    const id = spec.uid ?? metadata.uid ?? metadata.name;
    if (spec.parentFolderUID === id) {
      const problem = { field: "spec.parentFolderUID", problem: "is this folder's own uid", remedy: "Name another." };
      throw new Refusal(problem, "CyclicParent");
    }
    refuseCycle(view, resource);
    const choice = { uid: spec.parentFolderUID, ref: spec.parentFolderRef };
    const parent = chooseFolder(view, metadata.namespace, choice, "spec.parentFolder") ?? ROOT;
    const grants = readGrants(spec.permissions);
    return { desired: { id, title: spec.title || metadata.name, parent, grants, mayAdopt: !spec.uid } };
  },
  find: (api, id) => api.get<FolderEntry>(path`/api/folders/${id}`),
  async findNamesake({ id, title, parent, mayAdopt }, call) {
    if (!mayAdopt) return undefined;
    const { previous, api } = call;
    if (previous?.adopted && previous.id !== id && (await api.get(path`/api/folders/${previous.id}`)))
      return previous.id;
    const found = await foldersTitled(title, uidIn(parent, call.target.key), call);
    const unheld = [];
    for (const uid of found) if (!(await call.holderOf(uid))) unheld.push(uid);
    if (unheld.length <= 1) return unheld[0];
    throw new Error(`several folders have this title (${unheld.slice(0, 5).join(", ")}). Pick one with spec.uid`);
  },
  matches: ({ title, parent }, live, { target }) =>
    live.title === title && (live.parentUid ?? "") === uidIn(parent, target.key),
  async write(uid, { title, parent }, live, call) {
    const parentUid = await existingFolder(parent, call);
    if (!live) await call.api.send("POST", "/api/folders", { uid, title, parentUid });
    else {
      if (live.title !== title) await call.api.send("PUT", path`/api/folders/${uid}`, { title, overwrite: true });
      if ((live.parentUid ?? "") !== parentUid)
        await call.api.send("POST", path`/api/folders/${uid}/move`, { parentUid });
    }
    call.forgetShared();
  },
  async finish(uid, { id, grants }, { api, target }) {
    const permissions = path`/api/folders/${uid}/permissions`;
    if (grants && grantKeys(await api.send<Grant[]>("GET", permissions)) !== grantKeys(grants)) {
      await api.send("POST", permissions, { items: grants });
    }
    return uid === id ? {} : { conditions: adoptionNotice(uid, target.key) };
  },
  remove: removeFolder,
});
