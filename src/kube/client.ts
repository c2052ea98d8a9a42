import type { IncomingMessage } from "node:http";
import type { Connection } from "./connection.ts";
import { tolerate } from "./errors.ts";
import type { Kind, KubeObject, ObjectKey } from "./objects.ts";
import { type Request, type ResponseListener, readBody, Transport } from "./transport.ts";

export const FIELD_MANAGER = "signalbox";

const PAGE_SIZE = 250;
/** A kind that is trimmed may have large objects, so its pages start small and are then sized by their text. */
const TRIMMED_PAGES = { first: 50, least: 10, characters: 1_000_000 };
const PATCH_TYPES = {
  merge: "application/merge-patch+json",
  json: "application/json-patch+json",
  strategic: "application/strategic-merge-patch+json",
  apply: "application/apply-patch+yaml",
} as const;

export interface ListOptions {
  readonly namespace?: string;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
  readonly metadataOnly?: boolean;
  readonly pageSize?: number;
  readonly signal?: AbortSignal;
}

export interface WriteOptions {
  readonly subresource?: string;
  readonly dryRun?: boolean;
  readonly fieldManager?: string;
  readonly signal?: AbortSignal;
}

export interface PatchOptions extends WriteOptions {
  /** A JSON merge patch unless said. */
  readonly type?: keyof typeof PATCH_TYPES;
}

export interface DeleteOptions {
  readonly preconditions?: { readonly uid?: string; readonly resourceVersion?: string };
  readonly propagationPolicy?: "Background" | "Foreground" | "Orphan";
  readonly gracePeriodSeconds?: number;
}

export interface Page<T> {
  readonly items: T[];
  readonly resourceVersion: string;
  /** Set if there is more. */
  readonly next?: string;
}

type Query = Record<string, string | number | boolean | undefined>;

export function apiRoot(apiVersion: string): string {
  return apiVersion.includes("/") ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
}

function segment(name: string): string {
  if (name === "" || name === "." || name === "..") throw new Error(`"${name}" is not the name of an object`);
  return `/${encodeURIComponent(name)}`;
}

function pathOf(kind: Kind, { namespace, name }: Partial<ObjectKey>, query: Query, subresource?: string): string {
  let path = apiRoot(kind.apiVersion);
  if (kind.namespaced && namespace) path += `/namespaces${segment(namespace)}`;
  path += `/${kind.plural}`;
  if (name !== undefined) path += segment(name);
  if (subresource) path += `/${subresource}`;
  let separator = "?";
  for (const [key, value] of Object.entries(query)) {
    if (value === undefined || value === "") continue;
    path += `${separator}${key}=${encodeURIComponent(value)}`;
    separator = "&";
  }
  return path;
}

function firstPageSize({ trim }: Kind): number {
  return trim ? TRIMMED_PAGES.first : PAGE_SIZE;
}

function selection({ narrowing }: Kind, options: ListOptions): Query {
  const both = (field: "labelSelector" | "fieldSelector"): string =>
    [narrowing?.[field], options[field]].filter(Boolean).join(",");
  return { labelSelector: both("labelSelector"), fieldSelector: both("fieldSelector") };
}

function acceptFor(kind: Kind, options: ListOptions, as: string): string | undefined {
  const metadataOnly = options.metadataOnly ?? kind.narrowing?.metadataOnly;
  return metadataOnly ? `application/json;as=${as};g=meta.k8s.io;v=v1,application/json` : undefined;
}

/** Gives a listed item, or a bare metadata object, the type that it was asked for as. */
export function typed<T extends KubeObject>(kind: Kind<T>, object: T): T {
  object.apiVersion = kind.apiVersion;
  object.kind = kind.kind;
  return object;
}

/** Typed requests to the API server. Every refusal is an {@link ApiError}. */
export class Client {
  readonly #transport: Transport;
  readonly #guard: (() => void) | undefined;

  private constructor(transport: Transport, guard?: () => void) {
    this.#transport = transport;
    this.#guard = guard;
  }

  static connect(connection: Connection, onResponse?: ResponseListener): Client {
    return new Client(new Transport(connection, onResponse));
  }

  /** A client on the same connections that calls `guard` just before each write, and sends nothing if it throws. */
  guarded(guard: () => void): Client {
    return new Client(this.#transport, guard);
  }

  /** Any request whose answer is text, such as a Pod's log. */
  async text(request: Request): Promise<string> {
    const guard = request.method === "GET" ? undefined : this.#guard;
    return readBody(await this.#transport.open({ guard, ...request }));
  }

  async json<T>(request: Request): Promise<T> {
    return JSON.parse(await this.text(request));
  }

  /** Undefined if there is no such object. */
  get<T extends KubeObject>(kind: Kind<T>, key: ObjectKey, signal?: AbortSignal): Promise<T | undefined> {
    return this.json<T>({ method: "GET", path: pathOf(kind, key, {}), signal }).catch(tolerate(404));
  }

  /** One consistent list, a page at a time. */
  async *pages<T extends KubeObject>(kind: Kind<T>, options: ListOptions = {}): AsyncGenerator<Page<T>> {
    let token: string | undefined;
    let limit = firstPageSize(kind);
    do {
      const { page, characters } = await this.#page(kind, options, {
        limit: options.pageSize ?? limit,
        continue: token,
      });
      const fitting = Math.floor((TRIMMED_PAGES.characters * (page.items.length || limit)) / characters);
      if (kind.trim) limit = Math.min(Math.max(fitting, TRIMMED_PAGES.least), PAGE_SIZE);
      token = page.next;
      yield page;
    } while (token);
  }

  /**
   * A list from the server's memory, which may lag, but spares it the seconds that a large collection takes to read from
   * etcd. It cannot be continued, since etcd may have forgotten so old a version.
   */
  async cachedList<T extends KubeObject>(
    kind: Kind<T>,
    options: ListOptions,
    extent: "first page" | "all",
  ): Promise<Page<T>> {
    const limit = extent === "all" ? undefined : firstPageSize(kind);
    // Version 0 means the same, but has the limit ignored.
    return (await this.#page(kind, options, { resourceVersion: "1", resourceVersionMatch: "NotOlderThan", limit }))
      .page;
  }

  async list<T extends KubeObject>(kind: Kind<T>, options?: ListOptions): Promise<T[]> {
    const all: T[] = [];
    for await (const page of this.pages(kind, options)) all.push(...page.items);
    return all;
  }

  /** The raw stream of one watch request. Use `follow` for one that lasts. */
  watch(kind: Kind, resourceVersion: string, timeoutSeconds: number, options: ListOptions): Promise<IncomingMessage> {
    const query = {
      ...selection(kind, options),
      watch: true,
      allowWatchBookmarks: true,
      resourceVersion,
      timeoutSeconds,
    };
    return this.#transport.open({
      method: "GET",
      path: pathOf(kind, { namespace: options.namespace }, query),
      accept: acceptFor(kind, options, "PartialObjectMetadata"),
      signal: options.signal,
      streaming: true,
      silenceMs: timeoutSeconds * 1100 + 1000,
    });
  }

  create<T extends KubeObject>(kind: Kind<T>, object: NoInfer<T>, options: WriteOptions = {}): Promise<T> {
    const { namespace, name } = object.metadata;
    return this.#write("POST", kind, options.subresource ? { namespace, name } : { namespace }, object, options);
  }

  /** Fails with 409 if the object's `resourceVersion` is no longer current. */
  replace<T extends KubeObject>(kind: Kind<T>, object: NoInfer<T>, options: WriteOptions = {}): Promise<T> {
    return this.#write("PUT", kind, object.metadata, object, options);
  }

  patch<T extends KubeObject>(kind: Kind<T>, key: ObjectKey, patch: unknown, options: PatchOptions = {}): Promise<T> {
    return this.#write("PATCH", kind, key, patch, options);
  }

  /** Server-side apply, forced. */
  apply<T extends KubeObject>(kind: Kind<T>, object: NoInfer<T>, options: WriteOptions = {}): Promise<T> {
    return this.patch(kind, object.metadata, object, { ...options, type: "apply" });
  }

  /** Succeeds if the object is already gone. */
  async delete(kind: Kind, key: ObjectKey, options: DeleteOptions = {}): Promise<void> {
    const body = { propagationPolicy: "Background", ...options };
    await this.text({ method: "DELETE", path: pathOf(kind, key, {}), body }).catch(tolerate(404));
  }

  close(): void {
    this.#transport.close();
  }

  async #page<T extends KubeObject>(
    kind: Kind<T>,
    options: ListOptions,
    query: Query,
  ): Promise<{ page: Page<T>; characters: number }> {
    const text = await this.text({
      method: "GET",
      path: pathOf(kind, { namespace: options.namespace }, { ...selection(kind, options), ...query }),
      accept: acceptFor(kind, options, "PartialObjectMetadataList"),
      signal: options.signal,
    });
    const { items, metadata } = JSON.parse(text) as {
      items: T[] | null;
      metadata: { resourceVersion: string; continue?: string };
    };
    const { resourceVersion, continue: next } = metadata;
    return {
      page: { items: (items ?? []).map((item) => typed(kind, item)), resourceVersion, next },
      characters: text.length,
    };
  }

  #write<T>(method: string, kind: Kind, key: Partial<ObjectKey>, body: unknown, options: PatchOptions): Promise<T> {
    const { type = "merge", fieldManager = FIELD_MANAGER, dryRun, subresource, signal } = options;
    const query = { fieldManager, force: type === "apply" || undefined, dryRun: dryRun ? "All" : undefined };
    const contentType = method === "PATCH" ? PATCH_TYPES[type] : undefined;
    return this.json({ method, path: pathOf(kind, key, query, subresource), body, contentType, signal });
  }
}
