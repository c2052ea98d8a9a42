// Finding, making and tidying the folders that content goes into.
import { compareText, sha256 } from "../../../kube/json.ts";
import { Refusal, Waiting } from "../../../runtime/problems.ts";
import type { View } from "../../../runtime/view.ts";
import { GrafanaFolder } from "../api/dashboards.ts";
import { allow, type GrafanaApi, path } from "../client/api.ts";
import type { Call } from "../content/kind.ts";
import { readLedger } from "../content/ledger.ts";

/** Marks the folders that we made for a title, which are the only such folders that we delete. */
const OUR_PREFIX = "signalbox-";
const OUR_UID = new RegExp(`^${OUR_PREFIX}[0-9a-f]{20}$`);
const PAGE_SIZE = 1000;

export interface FolderEntry {
  readonly uid: string;
  readonly title: string;
  readonly parentUid?: string;
}

/** A folder by uid; the empty uid is the root. */
export interface FolderChoice {
  readonly uid: string;
  /** Its uid in the instances where it was adopted under another. */
  readonly adopted?: Readonly<Record<string, string>>;
}

export const ROOT: FolderChoice = { uid: "" };

function referredFolder(
  view: View,
  namespace: string,
  name: string,
): { choice: FolderChoice; placed: number } | undefined {
  const folder = view.get(GrafanaFolder, { namespace, name });
  if (!folder) return undefined;
  const uid = folder.spec?.uid || (folder.metadata.uid ?? name);
  const receipts = readLedger(folder);
  const others = receipts.filter(({ id }) => id && id !== uid).map(({ instance, id }) => [instance, id]);
  // The count wakes content that was waiting for the folder to arrive in an instance.
  return { choice: { uid, adopted: Object.fromEntries(others) }, placed: receipts.length };
}

/** Undefined if neither is set. `field` is the stem of the two fields' names. */
export function chooseFolder(
  view: View,
  namespace: string | undefined,
  { uid, ref }: { readonly uid?: string; readonly ref?: string },
  field = "spec.folder",
): FolderChoice | undefined {
  if (uid && ref) {
    const problem = { field: `${field}Ref`, problem: `is set together with ${field}UID`, remedy: "Remove one." };
    throw new Refusal(problem, "FieldsMutuallyExclusive");
  }
  if (!ref) return uid ? { uid } : undefined;
  const found = view.derive(referredFolder, namespace ?? "", ref);
  if (!found) throw new Waiting("NoMatchingFolder", `${field}Ref names GrafanaFolder ${ref}, which does not exist.`);
  return found.choice;
}

export function uidIn(choice: FolderChoice, instance: string): string {
  return choice.adopted?.[instance] ?? choice.uid;
}

/** The folder's uid, once it is known to exist: some servers accept content for a folder that does not. */
export async function existingFolder(choice: FolderChoice, { api, target, shared }: Call): Promise<string> {
  const uid = uidIn(choice, target.key);
  if (uid) {
    await shared(`folder ${uid}`, async () => {
      if (!(await api.get(path`/api/folders/${uid}`))) throw new Error(`it has no folder with the uid ${uid}`);
    });
  }
  return uid;
}

async function listFolders(api: GrafanaApi, parentUid: string): Promise<FolderEntry[]> {
  const all: FolderEntry[] = [];
  for (let page = 1; ; page += 1) {
    const query = path`/api/folders?limit=${PAGE_SIZE}&page=${page}` + (parentUid && path`&parentUid=${parentUid}`);
    const entries = (await api.get<FolderEntry[]>(query)) ?? [];
    all.push(...entries.map(({ uid, title }) => ({ uid, title })));
    if (entries.length < PAGE_SIZE || all[0]?.uid === all[PAGE_SIZE]?.uid) return all;
  }
}

/** The uids of the folders of a title, whatever its case, directly in a parent. */
export async function foldersTitled(title: string, parentUid: string, { api, shared }: Call): Promise<string[]> {
  const entries = await shared(`folders in ${parentUid}`, () => listFolders(api, parentUid));
  const lower = title.toLowerCase();
  return entries
    .filter((entry) => entry.title.toLowerCase() === lower)
    .map(({ uid }) => uid)
    .sort(compareText);
}

/** The uid follows from the title, so that workers who race to make the folder make only one. */
export function ownFolderUid(title: string): string {
  return OUR_PREFIX + sha256(title.toLowerCase()).slice(0, 20);
}

/** The top-level folder of a title, made if there is none. */
export async function folderForTitle(title: string, call: Call): Promise<string> {
  const own = ownFolderUid(title);
  const found = await foldersTitled(title, "", call);
  if (found[0] !== undefined) return found.includes(own) ? own : found[0];
  await call.shared(`made ${own}`, async () => {
    const made = await call.api.send("POST", "/api/folders", { uid: own, title }).catch(allow(409, 412));
    if (!made) await existingFolder({ uid: own }, call);
  });
  return own;
}

/** Deleting a folder takes all that is in it, so only an empty one is deleted. False if it stays. */
export async function removeIfEmpty(uid: string, call: Call): Promise<boolean> {
  const folder = path`/api/folders/${uid}`;
  const counts = await call.api.get<Record<string, number>>(`${folder}/counts`);
  if (!counts) return !(await call.api.get(folder));
  if (Object.values(counts).some((count) => count > 0)) return false;
  await call.api.delete(folder);
  // Something may have arrived in it between the two requests.
  call.recheckAll();
  return true;
}

/** For a folder that something has just left. */
export async function tidyFolder(uid: string | undefined, call: Call): Promise<void> {
  if (uid !== undefined && OUR_UID.test(uid)) await removeIfEmpty(uid, call);
}
