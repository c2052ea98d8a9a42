// Each cluster has a folder, claimed by the process that started it. Whoever starts next removes abandoned ones.
import { mkdir, mkdtemp, readdir, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { claim, isAbandoned, runtimeDirectory } from "./claims.ts";
import { execute } from "./execute.ts";
import { removeCgroups } from "./node/cgroups.ts";
import { AS_MAPPED_ROOT } from "./node/namespaces.ts";

const OWNER = "owner.sock";
const PREFIX = "cluster-";

export interface ClusterDirectory {
  readonly path: string;
  remove(): Promise<void>;
}

async function remove(directory: string): Promise<void> {
  await removeCgroups(directory);
  // The claim goes last, so that a removal that is cut short is taken up again.
  const contents = (await readdir(directory).catch(() => [])).filter((name) => name !== OWNER);
  for (const path of contents.map((name) => join(directory, name))) {
    await rm(path, { recursive: true, force: true, maxRetries: 5 }).catch(async (error: NodeJS.ErrnoException) => {
      if (error.code !== "EACCES" && error.code !== "EPERM") throw error;
      // Without root, the files of Pods belong to this user's subordinate ids.
      await execute([...AS_MAPPED_ROOT, "rm", "-rf", path]);
    });
  }
  await rm(directory, { recursive: true, force: true });
}

async function removeAbandoned(parent: string, onFailure: (directory: string, error: unknown) => void): Promise<void> {
  const clusters = (await readdir(parent)).filter((name) => name.startsWith(PREFIX));
  for (const directory of clusters.map((name) => join(parent, name))) {
    if (await isAbandoned(join(directory, OWNER)))
      await remove(directory).catch((error) => onFailure(directory, error));
  }
}

export async function createClusterDirectory(
  onLeftover: (directory: string, error: unknown) => void,
): Promise<ClusterDirectory> {
  const parent = await runtimeDirectory();
  await removeAbandoned(parent, onLeftover);
  const path = await mkdtemp(join(parent, PREFIX));
  // A socket refuses connections between being bound and listening, which must not pass for a dead owner.
  const release = await claim(join(path, "claim.sock"));
  await rename(join(path, "claim.sock"), join(path, OWNER));
  await mkdir(join(path, "logs"));
  return { path, remove: () => remove(path).finally(release) };
}
