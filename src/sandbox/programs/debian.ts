// Unpacks Debian packages into the cache. Installing them would need root, and would enable a containerd service.
import { existsSync } from "node:fs";
import { mkdir, readdir, rm, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execute } from "../execute.ts";
import { type FetchContext, requireTool, type Source } from "./source.ts";

const PROGRAM_FOLDERS = ["bin", "sbin", "usr/bin", "usr/sbin", "usr/lib/cni", "usr/libexec/cni", "usr/libexec/podman"];

/** Downloads the package, and whatever it depends on that this machine lacks, using package lists of its own. */
async function download(name: string, scratch: string, { environment: env, signal }: FetchContext): Promise<string[]> {
  const [lists, archives] = [join(scratch, "lists"), join(scratch, "archives")];
  for (const folder of [lists, archives]) await mkdir(join(folder, "partial"), { recursive: true });
  const settings = [`Dir::State::Lists=${lists}`, `Dir::Cache=${scratch}`, "Debug::NoLocking=1", "APT::Sandbox::User="];
  const apt = [requireTool(["apt-get"], env), "-qq", ...settings.flatMap((setting) => ["-o", setting])];
  await execute([...apt, "update"], { env, signal });
  await execute([...apt, "install", "--download-only", "--reinstall", "--no-install-recommends", name], {
    env,
    signal,
  });
  return (await readdir(archives)).filter((file) => file.endsWith(".deb")).map((file) => join(archives, file));
}

async function libraryFolders(root: string): Promise<string[]> {
  const found = ["lib", "usr/lib"].map(async (parent) => {
    const names = await readdir(join(root, parent)).catch(() => []);
    return names.filter((name) => name.includes("-linux-gnu")).map((name) => `${parent}/${name}`);
  });
  return (await Promise.all(found)).flat();
}

function launcher(program: string, libraries: readonly string[]): string {
  const libraryPath = libraries.map((folder) => `$root/${folder}`).join(":");
  return `#!/bin/sh
root=$(dirname "$(readlink -f "$0")")/root
LD_LIBRARY_PATH="${libraryPath}" exec "$root/${program}" "$@"
`;
}

/** `programs` are all that the sandbox takes from the package. */
export function fromDebian(name: string, programs: readonly string[], program: string): Source {
  return {
    origin: "Debian's packages",
    entry: `debian-${name}`,
    file: program,
    async fetch(directory, context) {
      const [scratch, root] = [join(directory, "apt"), join(directory, "root")];
      for (const archive of await download(name, scratch, context)) {
        await execute(["dpkg-deb", "--extract", archive, root], { env: context.environment });
      }
      await rm(scratch, { recursive: true });
      const libraries = await libraryFolders(root);
      for (const wanted of programs) {
        const path = PROGRAM_FOLDERS.map((folder) => join(folder, wanted)).find((at) => existsSync(join(root, at)));
        if (!path) throw new Error(`the package ${name} has no ${wanted}`);
        if (libraries.length === 0) await symlink(join("root", path), join(directory, wanted));
        else await writeFile(join(directory, wanted), launcher(path, libraries), { mode: 0o755 });
      }
    },
  };
}
