// Builds the Dockerfile with buildah and no network, on bases made of conda-forge's Node.js and of busybox.
import { copyFile, cp, mkdtemp, readFile, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import type { Cluster } from "../../../src/sandbox/cluster-api.ts";
import { execute } from "../../../src/sandbox/execute.ts";
import { packImage } from "../../../src/sandbox/images.ts";
import { requireTool } from "../../../src/sandbox/programs/source.ts";
import { program } from "../programs.ts";

const BASES = { NODE_IMAGE: "localhost/node:test", FLUENTD_IMAGE: "localhost/fluentd:test" };

/** The major version of the Dockerfile's default base. */
export const NODE_MAJOR = /^ARG NODE_IMAGE=\S+:(\d+)/m.exec(await readFile("Dockerfile", "utf8"))?.[1];

/** @param texts The contents of further files, which are executable. */
async function packBase(
  scratch: string,
  name: string,
  files: Record<string, string>,
  texts: Record<string, string>,
): Promise<string> {
  const all: Record<string, string> = { ...files, "/bin/busybox": await program("busybox") };
  for (const [path, text] of Object.entries(texts)) {
    all[path] = join(scratch, path.replaceAll("/", "_"));
    await writeFile(all[path], text, { mode: 0o755 });
  }
  return packImage({ name, files: all }, await mkdtemp(join(scratch, "base-")));
}

async function packNodeBase(scratch: string): Promise<string> {
  const [prefix, local] = [join(scratch, "conda"), join(scratch, "local")];
  const conda = requireTool(["micromamba", "mamba", "conda"], process.env);
  const flags = ["--yes", "--quiet", "--override-channels", "--channel=conda-forge"];
  await execute([conda, "create", ...flags, `--prefix=${prefix}`, `nodejs=${NODE_MAJOR}`]);
  const take = (from: string, to: string): Promise<void> =>
    cp(from, join(local, to), { recursive: true, dereference: true });
  await take(join(prefix, "bin/node"), "bin/node");
  await take(join(prefix, "lib/node_modules/npm"), "lib/npm");
  // This Node.js looks for conda's libraries in ../lib, and for the system's where they always are.
  const files: Record<string, string> = { "/usr/local": local };
  for (const library of (await execute(["ldd", join(prefix, "bin/node")])).match(/\/\S+(?= \(0x)/g) ?? []) {
    if (library.startsWith(prefix)) await take(library, `lib/${basename(library)}`);
    else files[library] = library;
  }
  const registry = (await execute(["npm", "config", "get", "registry"])).trim();
  return packBase(scratch, BASES.NODE_IMAGE, files, {
    "/usr/local/bin/npm": '#!/bin/sh\nexec node /usr/local/lib/npm/bin/npm-cli.js "$@"\n',
    "/source/.npmrc": `offline=true\ncache=/npm-cache\nregistry=${registry}\n`,
  });
}

/** No image of Fluentd can be had offline. This one only keeps its container running, and has no library at all. */
function packFluentdBase(scratch: string): Promise<string> {
  return packBase(scratch, BASES.FLUENTD_IMAGE, {}, { "/usr/local/bin/fluentd": "#!/bin/sh\nexec sleep 86400\n" });
}

/** Resolves to a cache from which `npm ci` works offline. */
async function fillNpmCache(scratch: string): Promise<string> {
  const cwd = await mkdtemp(join(scratch, "npm-"));
  for (const file of ["package.json", "package-lock.json"]) await copyFile(file, join(cwd, file));
  await execute(["npm", "ci", "--include=dev", "--ignore-scripts", "--cache=cache"], { cwd });
  return join(cwd, "cache");
}

/** Builds targets of the Dockerfile, and gives each to the node under all its names. It needs root. */
export async function buildImages(cluster: Cluster, targets: Record<string, readonly string[]>): Promise<void> {
  const scratch = await mkdtemp(join(cluster.directory, "buildah-"));
  const env = { ...process.env, CONTAINERS_CONF: join(scratch, "containers.conf") };
  await writeFile(env.CONTAINERS_CONF, `[network]\nnetwork_config_dir = "${scratch}/network"\n`);
  const apart = ["unshare", "--mount", "--net", "sh", "-ec", 'mount -t tmpfs tmpfs /var/lib; exec "$@"', "sh"];
  const storage = [`--root=${scratch}/root`, `--runroot=${scratch}/run`, "--storage-driver=overlay"];
  const buildah = (...args: string[]): Promise<string> => execute([...apart, "buildah", ...storage, ...args], { env });

  for (const pack of [packNodeBase, packFluentdBase]) await buildah("pull", `docker-archive:${await pack(scratch)}`);
  const npmCache = await fillNpmCache(scratch);
  const flags = ["--pull-never", "--layers", "--isolation=chroot", `--volume=${npmCache}:/npm-cache`];
  const bases = Object.entries(BASES).map(([argument, image]) => `--build-arg=${argument}=${image}`);
  for (const [target, names] of Object.entries(targets)) {
    await buildah("build", ...flags, ...bases, `--target=${target}`, `--tag=${target}`, ".");
    for (const [i, name] of names.entries()) {
      const archive = join(scratch, `${target}-${i}.tar`);
      await buildah("push", target, `docker-archive:${archive}:${name}`);
      await cluster.importImage(archive);
    }
  }
}
