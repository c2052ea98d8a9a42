// Packs files of this machine into container images, with no Docker and no registry.
import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { chmod, cp, mkdir, mkdtemp, readdir, readFile, rm, stat, symlink, writeFile } from "node:fs/promises";
import { dirname, join, normalize } from "node:path";
import { digest } from "../kube/json.ts";
import { withLock } from "./claims.ts";
import type { ImageSpec, SandboxImage } from "./cluster-api.ts";
import { execute } from "./execute.ts";
import { packageFile } from "./package-files.ts";
import { type ProgramOptions, programPath } from "./programs/index.ts";
import { ARCH } from "./programs/source.ts";
import type { Site } from "./site.ts";

const BUSYBOX = "/bin/busybox";
const SHELL = "/bin/sh";
const NODE = "/usr/local/bin/node";
const BASE_FILES = {
  "etc/passwd": "root:x:0:0:root:/:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n",
  "etc/group": "root:x:0:\nnobody:x:65534:\n",
  "etc/nsswitch.conf": "hosts: files dns\n",
};

export const STANDARD_IMAGES: Record<SandboxImage, (options: ProgramOptions) => Promise<ImageSpec>> = {
  async collector(options) {
    const program = await programPath("otelcol", options);
    // The operator reads a collector's version from its tag.
    const [version = "unknown"] = /\d+\.\d+\.\d+/.exec(await execute([program, "--version"])) ?? [];
    return {
      name: `localhost/otelcol:${version}`,
      files: { "/otelcol": program },
      entrypoint: ["/otelcol"],
      user: 10001,
    };
  },
  async node(options) {
    return {
      name: "localhost/node",
      files: { [NODE]: process.execPath, [BUSYBOX]: await programPath("busybox", options) },
    };
  },
  async signalbox(options) {
    const { files } = await STANDARD_IMAGES.node(options);
    const own = { "/app/dist": packageFile("dist"), "/app/package.json": packageFile("package.json") };
    return {
      name: "localhost/signalbox",
      files: { ...files, ...own },
      entrypoint: ["node", "/app/dist/signalbox.js"],
      user: 65532,
    };
  },
};

/** Changes whenever the spec or one of its files does. */
async function fingerprint(spec: ImageSpec): Promise<string> {
  const stamp = async (path: string): Promise<unknown> => {
    const stats = await stat(path);
    if (!stats.isDirectory()) return [path, stats.size, stats.mtimeMs];
    return Promise.all((await readdir(path)).map((name) => stamp(join(path, name))));
  };
  return digest([spec, await Promise.all(Object.values(spec.files).map(stamp))], 12);
}

async function librariesOf(path: string): Promise<string[]> {
  if (!(await stat(path)).isFile()) return [];
  // ldd fails on whatever is not a dynamically linked program.
  const listing = await execute(["ldd", path]).catch(() => "");
  // It says this of a program that needs no library, but is still started by the dynamic loader.
  if (listing.trim() === "statically linked" && path !== SHELL)
    return (await librariesOf(SHELL)).filter((library) => /\/ld-[^/]+$/.test(library));
  return listing.match(/\/\S+(?= \(0x)/g) ?? [];
}

/** Resolves to the folders in which it put libraries. */
async function assemble({ files }: ImageSpec, root: string): Promise<string[]> {
  const libraries = (await Promise.all(Object.values(files).map(librariesOf))).flat();
  for (const folder of ["etc", "tmp"]) await mkdir(join(root, folder), { recursive: true });
  await chmod(join(root, "tmp"), 0o1777);
  for (const [path, text] of Object.entries(BASE_FILES)) await writeFile(join(root, path), text);
  for (const [path, source] of Object.entries({ ...Object.fromEntries(libraries.map((at) => [at, at])), ...files })) {
    await mkdir(dirname(join(root, path)), { recursive: true });
    await cp(source, join(root, path), { recursive: true, dereference: true });
  }
  const applets = files[BUSYBOX] ? (await execute([files[BUSYBOX], "--list"])).trim().split("\n") : [];
  for (const applet of applets) {
    if (applet !== "busybox" && !files[`/bin/${applet}`]) await symlink("busybox", join(root, "bin", applet));
  }
  return [...new Set(libraries.map((library) => dirname(normalize(library))))];
}

async function sha256Of(path: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path, { highWaterMark: 2 ** 20 })) hash.update(chunk);
  return hash.digest("hex");
}

/** Writes a Docker archive into an empty folder, and resolves to its path. The spec's name must have a tag. */
export async function packImage(spec: ImageSpec, cwd: string): Promise<string> {
  const libraryFolders = await assemble(spec, join(cwd, "root"));
  // A program that has been moved, such as conda's Node.js, no longer finds its libraries beside itself.
  const Env = ["PATH=/usr/local/bin:/usr/bin:/bin", `LD_LIBRARY_PATH=${libraryFolders.join(":")}`];
  // A Pod may run as any user.
  const ownership = ["--owner=0", "--group=0", "--numeric-owner", "--mode=a+rX"];
  await execute(["tar", "--sort=name", "--mtime=@0", ...ownership, "-C", "root", "-cf", "layer.tar", "."], { cwd });
  const config = {
    architecture: ARCH,
    os: "linux",
    config: { Env, Entrypoint: spec.entrypoint, User: spec.user?.toString() },
    rootfs: { type: "layers", diff_ids: [`sha256:${await sha256Of(join(cwd, "layer.tar"))}`] },
    history: [{ created_by: "the Signalbox sandbox" }],
  };
  const contents = [{ Config: "config.json", RepoTags: [spec.name], Layers: ["layer.tar"] }];
  await writeFile(join(cwd, "config.json"), JSON.stringify(config));
  await writeFile(join(cwd, "manifest.json"), JSON.stringify(contents));
  await execute(["tar", "-cf", "image.tar", "manifest.json", "config.json", "layer.tar"], { cwd });
  return join(cwd, "image.tar");
}

export async function importImage(site: Site, archive: string): Promise<void> {
  await site.inner("execute", ["ctr", "--namespace=k8s.io", "images", "import", archive]);
}

/** Packs and imports an image unless the node has it, and resolves to its name. Without a node it only names it. */
export async function loadImage(site: Site, spec: ImageSpec): Promise<string> {
  const wanted = await fingerprint(spec);
  // Left without a tag it would be `latest`, which kubelet always tries to pull.
  const name = /:[^/]+$/.test(spec.name) ? spec.name : `${spec.name}:${wanted}`;
  if (!site.hasNode) return name;
  const record = `images/${digest(name)}`;
  await withLock(site.path(record), async () => {
    if ((await readFile(site.path(record), "utf8").catch(() => "")) === wanted) return;
    const scratch = await mkdtemp(site.path("image-"));
    try {
      await importImage(site, await packImage({ ...spec, name }, scratch));
      await site.write(record, wanted);
    } finally {
      await rm(scratch, { recursive: true });
    }
  });
  return name;
}
