// Finds a program on this machine, or else fetches it into a cache that all checkouts share.
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readdir, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { messageOf } from "../../kube/errors.ts";
import { formatDuration } from "../../kube/time.ts";
import { withLock } from "../claims.ts";
import { fromCollectorBuilder } from "./builder.ts";
import { CATALOG, KUBERNETES_VERSION, type Program, type ProgramName } from "./catalog.ts";
import { type FetchContext, findProgram, type Source, searchPath } from "./source.ts";

export type { ProgramName };

const REPORT_INTERVAL_MS = 30_000;

export interface ProgramOptions extends FetchContext {
  /** For Kubernetes' own programs: exactly this version, whatever is installed. */
  readonly kubernetesVersion?: string;
}

function cacheDirectory({ SIGNALBOX_CACHE, XDG_CACHE_HOME }: NodeJS.ProcessEnv): string {
  return resolve(SIGNALBOX_CACHE || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "signalbox"));
}

function mustBuild(name: ProgramName, { SIGNALBOX_COLLECTOR_SOURCE: source }: NodeJS.ProcessEnv): boolean {
  if (name !== "otelcol" || !source || source === "auto") return false;
  if (source !== "build") throw new Error(`SIGNALBOX_COLLECTOR_SOURCE is "${source}". It must be auto or build.`);
  return true;
}

async function fill(cache: string, source: Source, options: ProgramOptions): Promise<void> {
  const prefix = `.partial-${source.entry}-`;
  await mkdir(cache, { recursive: true });
  const leftovers = (await readdir(cache)).filter((name) => name.startsWith(prefix));
  for (const name of leftovers) await rm(join(cache, name), { recursive: true, force: true });
  const partial = await mkdtemp(join(cache, prefix));
  try {
    await source.fetch(partial, options);
    if (!existsSync(join(partial, source.file))) throw new Error(`it holds no ${source.file}`);
    await rm(join(cache, source.entry), { recursive: true, force: true });
    await rename(partial, join(cache, source.entry));
  } finally {
    await rm(partial, { recursive: true, force: true });
  }
}

async function obtain(name: string, cache: string, source: Source, options: ProgramOptions): Promise<string> {
  const { progress, signal } = options;
  const path = join(cache, source.entry, source.file);
  let ticks = 0;
  const report = (): void => progress?.(`Still fetching ${name} (${formatDuration(++ticks * REPORT_INTERVAL_MS)})`);
  const reports = setInterval(report, REPORT_INTERVAL_MS);
  const work = async (): Promise<void> => {
    if (existsSync(path)) return;
    progress?.(`Fetching ${name} from ${source.origin}`);
    await fill(cache, source, options);
  };
  const onWait = (): void => progress?.(`Waiting for another process to fetch ${name}`);
  await withLock(join(cache, source.entry), work, { signal, onWait }).finally(() => clearInterval(reports));
  return path;
}

/** Tries `KUBEBUILDER_ASSETS`, PATH, the cache, and then each of the program's sources in turn. */
export async function programPath(name: ProgramName, options: ProgramOptions): Promise<string> {
  const { environment, kubernetesVersion } = options;
  const { names = [name], folders = [], remedy, sources }: Program = CATALOG[name];
  const build = mustBuild(name, environment);
  const pinned = kubernetesVersion !== undefined && name.startsWith("kube");
  if (!build && !pinned) {
    const assets = environment.KUBEBUILDER_ASSETS ? [environment.KUBEBUILDER_ASSETS] : [];
    const installed = findProgram(names, [...assets, ...searchPath(environment), ...folders]);
    if (installed) return installed;
  }

  const cache = cacheDirectory(environment);
  const candidates = build ? [fromCollectorBuilder()] : sources(name, kubernetesVersion ?? KUBERNETES_VERSION);
  const cached = candidates.map(({ entry, file }) => join(cache, entry, file)).find((path) => existsSync(path));
  if (cached) return cached;

  const failures: string[] = [];
  for (const source of candidates) {
    try {
      return await obtain(name, cache, source, options);
    } catch (error) {
      options.signal?.throwIfAborted();
      failures.push(`From ${source.origin}: ${messageOf(error)}`);
      if (source !== candidates.at(-1)) options.progress?.(`That failed: ${messageOf(error)}`);
    }
  }
  throw new Error([`${name} is not installed and could not be fetched. ${remedy}`, ...failures].join("\n  "));
}

/** One after another, since package managers lock their own caches. */
export async function programPaths<Name extends ProgramName>(
  names: readonly Name[],
  options: ProgramOptions,
): Promise<Record<Name, string>> {
  const paths: [Name, string][] = [];
  for (const name of names) paths.push([name, await programPath(name, options)]);
  return Object.fromEntries(paths) as Record<Name, string>;
}
