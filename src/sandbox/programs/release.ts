// Downloads from a program's makers, checked against the SHA-256 that they publish beside it.
import { createHash } from "node:crypto";
import { createWriteStream } from "node:fs";
import { rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { messageOf } from "../../kube/errors.ts";
import { digest } from "../../kube/json.ts";
import { execute } from "../execute.ts";
import type { FetchContext, Source } from "./source.ts";

export interface Release {
  /** The URL of the folder that holds both files. */
  readonly base: string;
  readonly asset: string;
  readonly checksums: string;
  /** The program's path in the asset, if that is an archive. */
  readonly member?: string;
}

/** Reads `sha256sum` output, or a file that holds one bare checksum. */
export function checksumOf(asset: string, listing: string): string | undefined {
  const rows = listing.trim().split(/\r?\n/);
  for (const [sum = "", name] of rows.map((row) => row.trim().split(/\s+\*?/))) {
    const isOurs = name === undefined ? rows.length === 1 : basename(name) === asset;
    if (isOurs && /^[0-9a-f]{64}$/i.test(sum)) return sum.toLowerCase();
  }
  return undefined;
}

async function get(original: string, { environment, signal }: FetchContext): Promise<Response> {
  const mirror = environment.SIGNALBOX_DOWNLOAD_MIRROR;
  if (mirror === "off") throw new Error("SIGNALBOX_DOWNLOAD_MIRROR is off");
  const url = mirror ? `${mirror.replace(/\/$/, "")}/${original.slice("https://".length)}` : original;
  const response = await fetch(url, { signal }).catch((error: Error) => {
    throw new Error(`${url} cannot be reached: ${messageOf(error.cause ?? error)}`, { cause: error });
  });
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return response;
}

async function save({ body }: Response, path: string): Promise<string> {
  const hash = createHash("sha256");
  async function* hashed(): AsyncGenerator<Uint8Array> {
    for await (const chunk of body ?? []) {
      hash.update(chunk);
      yield chunk;
    }
  }
  await pipeline(hashed, createWriteStream(path, { mode: 0o755 }));
  return hash.digest("hex");
}

export function fromRelease({ base, asset, checksums, member }: Release): Source {
  return {
    origin: "its release",
    entry: `release-${asset}-${digest(base, 8)}`,
    file: member ?? asset,
    async fetch(directory, context) {
      const expected = checksumOf(asset, await (await get(`${base}/${checksums}`, context)).text());
      if (!expected) throw new Error(`${checksums} has no checksum for ${asset}`);
      const path = join(directory, asset);
      const actual = await save(await get(`${base}/${asset}`, context), path);
      if (actual !== expected) throw new Error(`${asset} has the SHA-256 ${actual}, but ${expected} was published`);
      if (!member) return;
      await execute(["tar", "--no-same-owner", "-xf", path, "-C", directory], { signal: context.signal });
      await rm(path);
    },
  };
}
