import { type Client, type ListOptions, typed } from "./client.ts";
import { ApiError, hasCode } from "./errors.ts";
import type { Kind, KubeObject } from "./objects.ts";
import { advanced, isOvertaken, joined, type Position, type Resumption } from "./position.ts";
import { formatSelector } from "./selectors.ts";
import { backoff, pause } from "./time.ts";

export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
/** A watch that ends sooner than this counts as a failure, even if the server closed it politely. */
const HEALTHY_WATCH_MS = 1000;

/** What a follower is told. A list, and any later relist, comes as `begin`, one `put` for each object, then `synced`. */
export interface Follower<T> {
  begin?(partial?: boolean): void;
  put(object: T): void;
  /**
   * `resourceVersion` is the moment that the list shows. Objects that were not put since `begin` are gone, unless it was
   * only a list of what a {@link Resumption} gained.
   */
  synced?(resourceVersion: string, partial?: boolean): void;
  /** Instead of `put`, for a version that is older than a list: if that list did not show the object, it is gone. */
  overtaken?(object: T): void;
  reached?(position: Position): void;
  /** The object was deleted, or no longer matches the selector. */
  remove(object: T): void;
  /** A watch has been accepted, so whatever failed before is over. */
  watching?(): void;
  /** A request failed. It will be tried again. */
  failed?(error: unknown): void;
}

export interface FollowOptions extends ListOptions {
  readonly signal: AbortSignal;
  readonly resume?: Resumption;
  /** Report only what happens from now on: the list is empty, and costs one small request. */
  readonly changesOnly?: boolean;
  /** How long the server keeps each watch open. A connection that stays silent a little longer is dropped. */
  readonly timeoutSeconds?: number;
}

interface WatchEvent<T> {
  readonly type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK" | "ERROR";
  readonly object: T & { code?: number; message?: string; reason?: string };
}

/** Drops the bookkeeping that no reader needs, and then whatever the kind itself trims. Changes its argument. */
export function slim<T extends KubeObject>(kind: Kind<T>, object: T): T {
  const { managedFields: _, ...metadata } = object.metadata;
  if (metadata.annotations?.[LAST_APPLIED] !== undefined) {
    const { [LAST_APPLIED]: __, ...annotations } = metadata.annotations;
    metadata.annotations = annotations;
  }
  object.metadata = metadata;
  return kind.trim ? kind.trim(typed(kind, object)) : typed(kind, object);
}

async function list<T extends KubeObject>(
  client: Client,
  kind: Kind<T>,
  options: FollowOptions,
  follower: Follower<T>,
): Promise<Position> {
  let resourceVersion = "";
  follower.begin?.();
  for await (const page of client.pages(kind, options.changesOnly ? { ...options, pageSize: 1 } : options)) {
    options.signal.throwIfAborted();
    resourceVersion = page.resourceVersion;
    if (options.changesOnly) break;
    for (const object of page.items) follower.put(slim(kind, object));
  }
  options.signal.throwIfAborted();
  follower.synced?.(resourceVersion);
  return { resourceVersion, ahead: [] };
}

/** Lists a gain in one request if it is small, and else one value at a time. */
async function listGain<T extends KubeObject>(
  client: Client,
  kind: Kind<T>,
  options: FollowOptions,
  follower: Follower<T>,
  { from, growth }: Required<Resumption>,
): Promise<Position> {
  let [position, { kept }] = [from, growth];
  const take = async (values: readonly string[]): Promise<void> => {
    const gained = { ...growth.gained, values };
    const labelSelector = `${options.labelSelector},${formatSelector([gained])}`;
    const page = await client.cachedList(kind, { ...options, labelSelector }, values.length > 1 ? "first page" : "all");
    options.signal.throwIfAborted();
    if (page.next) {
      for (const value of values) await take([value]);
      return;
    }
    for (const object of page.items) follower.put(slim(kind, object));
    position = joined(position, { gained, kept }, page.resourceVersion);
    kept = [...kept, ...values];
  };
  follower.begin?.(true);
  await take(growth.gained.values);
  options.signal.throwIfAborted();
  follower.synced?.(position.resourceVersion, true);
  return position;
}

function eachLine(
  stream: NodeJS.ReadableStream & { destroy(error?: Error): void },
  handle: (line: string) => void,
): Promise<void> {
  return new Promise((resolve, reject) => {
    let partial: Buffer[] = [];
    stream.on("data", (chunk: Buffer) => {
      try {
        let start = 0;
        for (let end = chunk.indexOf(10); end >= 0; end = chunk.indexOf(10, start)) {
          const rest = chunk.subarray(start, end);
          const line = (partial.length ? Buffer.concat([...partial, rest]) : rest).toString();
          [partial, start] = [[], end + 1];
          if (line) handle(line);
        }
        if (start < chunk.length) partial.push(chunk.subarray(start));
      } catch (error) {
        reject(error);
        stream.destroy();
      }
    });
    stream.on("end", resolve);
    stream.on("error", reject);
  });
}

/** Lists and then watches until the signal aborts, resuming after any break and listing again when it must. Never rejects. */
export async function follow<T extends KubeObject>(
  client: Client,
  kind: Kind<T>,
  options: FollowOptions,
  follower: Follower<T>,
): Promise<void> {
  const { signal } = options;
  let position = options.resume?.from;
  let unlisted = options.resume?.growth;
  let failures = 0;

  const catchUp = async (): Promise<Position> => {
    if (!position) return list(client, kind, options, follower);
    return unlisted ? listGain(client, kind, options, follower, { from: position, growth: unlisted }) : position;
  };

  const handle = (line: string): void => {
    signal.throwIfAborted();
    const { type, object } = JSON.parse(line) as WatchEvent<T>;
    if (type === "ERROR") throw new ApiError(object.code ?? 500, object.message ?? "the watch failed", object.reason);
    position = advanced(position as Position, object.metadata.resourceVersion ?? "");
    if (type === "DELETED") follower.remove(slim(kind, object));
    else if (type !== "BOOKMARK")
      follower[isOvertaken(position, object.metadata) ? "overtaken" : "put"]?.(slim(kind, object));
    follower.reached?.(position);
  };

  while (!signal.aborted) {
    let watchingSince = Number.POSITIVE_INFINITY;
    try {
      [position, unlisted] = [await catchUp(), undefined];
      follower.reached?.(position);
      const timeout = options.timeoutSeconds ?? 180 + Math.floor(Math.random() * 120);
      const stream = await client.watch(kind, position.resourceVersion, timeout, options);
      watchingSince = performance.now();
      follower.watching?.();
      await eachLine(stream, handle);
    } catch (error) {
      // 410: our position was compacted away. 504: it lies ahead of the server's, as after a restore.
      if (hasCode(error, 404, 410, 504)) position = undefined;
      if (!signal.aborted && !hasCode(error, 410)) follower.failed?.(error);
    }
    failures = performance.now() - watchingSince < HEALTHY_WATCH_MS ? failures + 1 : 0;
    if (failures > 0) await pause(backoff(failures, 100, 5000), signal);
  }
}
