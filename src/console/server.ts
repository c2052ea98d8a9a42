import { readFile } from "node:fs/promises";
import { createServer, type RequestListener, type ServerResponse } from "node:http";
import { isIP } from "node:net";
import { join } from "node:path";
import { Inventory } from "../inspect/inventory.ts";
import { STATES, type Standing, type State } from "../inspect/standing.ts";
import { tolerate } from "../kube/errors.ts";
import { Lease } from "../kube/kinds.ts";
import { specialRange } from "../runtime/addresses.ts";
import type { CacheContext } from "../runtime/cache/watches.ts";
import { type Routes, router } from "../runtime/endpoints.ts";
import type { Feature } from "../runtime/feature.ts";
import { type ListenAddress, respond, serve } from "../runtime/http.ts";
import { ROLE } from "../runtime/keys.ts";
import type { ResourcePage } from "./api.ts";
import { shardRows } from "./shards.ts";
import { TrafficMeter } from "./traffic.ts";

const PAGE_SIZE = 100;
/** However many pages are open, the cluster is asked no more often than this. */
const FRESH_MS = 1500;
const FILES = {
  "/": ["index.html", "text/html; charset=utf-8"],
  "/main.js": ["main.js", "text/javascript"],
  "/style.css": ["style.css", "text/css"],
} as const;
const HEADERS = new Map([
  [
    "content-security-policy",
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; frame-ancestors 'none'",
  ],
  ["x-content-type-options", "nosniff"],
  ["cache-control", "no-store"],
]);

export interface ConsoleOptions {
  readonly features: readonly Feature[];
  readonly address: ListenAddress;
  /** The folder that holds the built page. */
  readonly pageFolder: string;
}

/** The resources that contain every word of the search, in any of their fields. A state's name picks that state. */
export function search(all: readonly Standing[], text: string): Omit<ResourcePage, "notes"> {
  const given = text.toLowerCase().split(/\s+/).filter(Boolean);
  const states = STATES.filter((state) => given.includes(state.toLowerCase()));
  const words = given.filter((word) => !states.some((state) => state.toLowerCase() === word));
  const counts: Partial<Record<State, number>> = {};
  for (const { state } of all) counts[state] = (counts[state] ?? 0) + 1;
  const matching = all.filter(({ kind, namespace, name, state, reason, message }) => {
    if (states.length > 0 && !states.includes(state)) return false;
    const haystack =
      words.length > 0 ? `${kind} ${namespace ?? ""}/${name} ${state} ${reason} ${message}`.toLowerCase() : "";
    return words.every((word) => haystack.includes(word));
  });
  return { counts, matching: matching.length, items: matching.slice(0, PAGE_SIZE) };
}

function throttled<T>(load: () => Promise<T>): () => Promise<T> {
  let last: { readonly result: Promise<T>; staleAt: number } | undefined;
  return () => {
    if (!last || performance.now() > last.staleAt) {
      const current = {
        staleAt: Number.POSITIVE_INFINITY,
        result: load().finally(() => (current.staleAt = performance.now() + FRESH_MS)),
      };
      last = current;
    }
    return last.result;
  };
}

/** A page from the internet can point a name of its own at loopback. It cannot make the browser send another Host. */
function guarded(listener: RequestListener, { host = "" }: ListenAddress): RequestListener {
  return (request, response) => {
    const named = (request.headers.host ?? "").replace(/:\d+$/, "").replace(/^\[|\]$/g, "");
    response.setHeaders(HEADERS);
    if (specialRange(host) === "loopback" && !isIP(named) && named !== "localhost")
      respond(response, 403, "Open the console as localhost.\n");
    else if (request.method !== "GET") respond(response, 405, "The console is read-only.\n");
    else listener(request, response);
  };
}

/** Serves until the context's signal aborts, and resolves to the port. It shows what the context's client may read. */
export async function startConsole(
  context: CacheContext,
  { features, address, pageFolder }: ConsoleOptions,
): Promise<number> {
  const { client, signal } = context;
  const inventory = await Inventory.start(context, features);
  const meter = new TrafficMeter(
    client,
    features.flatMap((feature) => feature.meter ?? []),
  );
  const traffic = throttled(() => meter.measure());
  const shards = throttled(async () =>
    shardRows((await client.list(Lease, { labelSelector: ROLE }).catch(tolerate(403))) ?? [], Date.now()),
  );
  const json = (response: ServerResponse, value: unknown): void =>
    respond(response, 200, JSON.stringify(value), "application/json");
  const routes: Routes = {
    "/api/resources": (response, query) =>
      json(response, { ...search(inventory.all(), query.get("q") ?? ""), notes: inventory.caveats() }),
    "/api/traffic": async (response) => json(response, await traffic()),
    "/api/shards": async (response) => json(response, await shards()),
  };
  for (const [path, [file, type]] of Object.entries(FILES)) {
    const content = await readFile(join(pageFolder, file));
    routes[path] = (response) => respond(response, 200, content, type);
  }
  return serve(createServer(guarded(router(routes), address)), address, signal);
}
