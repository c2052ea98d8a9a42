// The node gets a cgroup of its own in each hierarchy, and sees those as the roots.
import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rmdir, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { pause } from "../../kube/time.ts";
import type { Site } from "../site.ts";

const ROOT = "/sys/fs/cgroup";
const RECORD = "cgroups.json";
const REMOVAL_PATIENCE_MS = 30_000;

export interface Hierarchy {
  readonly mountPoint: string;
  /** The arguments with which `mount` mounts it. */
  readonly mountArguments: readonly string[];
  /** The folder of the cgroup under which the node's is made. */
  readonly parent: string;
}

export function isUnified(): boolean {
  return existsSync(join(ROOT, "cgroup.controllers"));
}

/** The hierarchies that `/proc/self/cgroup` lists on a host with cgroup v1. */
export function legacyHierarchies(membership: string): Hierarchy[] {
  return [...membership.matchAll(/^\d+:([^:]*):(.*)$/gm)].map(([, controllers = "", path = ""]) => {
    const mountPoint = join(ROOT, controllers.replace("name=", "") || "unified");
    const options = controllers.startsWith("name=") ? `none,${controllers}` : controllers;
    const mountArguments = controllers ? ["-t", "cgroup", "-o", options, "cgroup"] : ["-t", "cgroup2", "cgroup2"];
    return { mountPoint, mountArguments, parent: join(mountPoint, path) };
  });
}

export async function hierarchies(): Promise<Hierarchy[]> {
  // Under v2 a cgroup that holds processes, as the caller's does, cannot pass controllers to a child.
  if (isUnified()) return [{ mountPoint: ROOT, mountArguments: ["-t", "cgroup2", "cgroup2"], parent: ROOT }];
  return legacyHierarchies(await readFile("/proc/self/cgroup", "utf8")).filter(({ parent }) => existsSync(parent));
}

const nameFor = (clusterDirectory: string): string => `signalbox-${basename(clusterDirectory)}`;

/** Resolves to their folders, which are recorded first so that they can be removed whatever happens next. */
export async function createCgroups(site: Site, within: readonly Hierarchy[]): Promise<string[]> {
  const cgroups = within.map(({ parent }) => join(parent, nameFor(site.directory)));
  await site.write(RECORD, cgroups);
  for (const cgroup of cgroups) {
    await mkdir(cgroup);
    // Under v1 a new cpuset has no CPUs, and so can hold no process.
    for (const file of isUnified() ? [] : ["cpuset.cpus", "cpuset.mems"]) {
      if (existsSync(join(cgroup, file)))
        await writeFile(join(cgroup, file), await readFile(join(dirname(cgroup), file)));
    }
  }
  return cgroups;
}

async function removeTree(cgroup: string): Promise<void> {
  const children = (await readdir(cgroup, { withFileTypes: true })).filter((entry) => entry.isDirectory());
  for (const { name } of children) await removeTree(join(cgroup, name));
  await rmdir(cgroup);
}

/** A cgroup can go only once it is empty, so this also waits for the node's processes to end. */
export async function removeCgroups(clusterDirectory: string): Promise<void> {
  const cgroups: string[] = await readFile(join(clusterDirectory, RECORD), "utf8")
    .then(JSON.parse)
    .catch(() => []);
  const deadline = performance.now() + REMOVAL_PATIENCE_MS;
  for (const cgroup of cgroups.filter((path) => basename(path) === nameFor(clusterDirectory))) {
    while (existsSync(cgroup)) {
      await removeTree(cgroup).catch(async (error) => {
        if (performance.now() > deadline) throw error;
        await pause(50);
      });
    }
  }
}
