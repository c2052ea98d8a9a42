// Builds the Dockerfile with buildah and no network, on a base made of this machine's Node.js and npm.
import { copyFile, mkdtemp, realpath, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Cluster } from "../../../src/sandbox/cluster-api.ts";
import { execute } from "../../../src/sandbox/execute.ts";
import { packImage, STANDARD_IMAGES } from "../../../src/sandbox/images.ts";
import { requireTool } from "../../../src/sandbox/programs/source.ts";

const BASE = "localhost/base:test";

async function packBase(scratch: string): Promise<string> {
  const setting = async (name: string): Promise<string> => (await execute(["npm", "config", "get", name])).trim();
  const texts = {
    "/usr/local/bin/npm": '#!/bin/sh\nexec node /usr/local/lib/npm/bin/npm-cli.js "$@"\n',
    "/source/.npmrc": `offline=true\ncache=/npm-cache\nregistry=${await setting("registry")}\n`,
    // Stands in for Fluentd, of which no image can be had offline. It only keeps its container running.
    "/usr/local/bin/fluentd": "#!/bin/sh\nexec sleep 86400\n",
  };
  const files: Record<string, string> = {
    ...(await STANDARD_IMAGES.node({ environment: process.env })).files,
    "/usr/local/lib/npm": join(await realpath(requireTool(["npm"], process.env)), "../.."),
  };
  for (const [path, text] of Object.entries(texts)) {
    files[path] = join(scratch, path.replaceAll("/", "_"));
    await writeFile(files[path], text, { mode: 0o755 });
  }
  return packImage({ name: BASE, files }, await mkdtemp(join(scratch, "base-")));
}

/** The one step that uses the network. Resolves to a cache from which `npm ci` works offline. */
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

  await buildah("pull", `docker-archive:${await packBase(scratch)}`);
  const npmCache = await fillNpmCache(scratch);
  const flags = ["--pull-never", "--layers", "--isolation=chroot", `--volume=${npmCache}:/npm-cache`];
  const bases = [`--build-arg=NODE_IMAGE=${BASE}`, `--build-arg=FLUENTD_IMAGE=${BASE}`];
  for (const [target, names] of Object.entries(targets)) {
    await buildah("build", ...flags, ...bases, `--target=${target}`, `--tag=${target}`, ".");
    for (const [i, name] of names.entries()) {
      const archive = join(scratch, `${target}-${i}.tar`);
      await buildah("push", target, `docker-archive:${archive}:${name}`);
      await cluster.importImage(archive);
    }
  }
}
