// The operator's plain HTTP endpoints: metrics, probes and profiles.
import { createServer, type RequestListener, type ServerResponse } from "node:http";
import { pipeline } from "node:stream/promises";
import { getHeapSnapshot } from "node:v8";
import type { Registry } from "prom-client";
import { messageOf } from "../kube/errors.ts";
import { pause } from "../kube/time.ts";
import { type ListenAddress, respond, serve } from "./http.ts";
import type { Logger } from "./log.ts";

export type Routes = Record<string, (response: ServerResponse, query: URLSearchParams) => void | Promise<void>>;

const LONGEST_PROFILE_SECONDS = 300;

export function metricsRoutes(registry: Registry): Routes {
  return { "/metrics": async (response) => respond(response, 200, await registry.metrics(), registry.contentType) };
}

export function probeRoutes(isReady: () => boolean): Routes {
  return {
    "/healthz": (response) => respond(response, 200, "ok\n"),
    "/readyz": (response) => (isReady() ? respond(response, 200, "ok\n") : respond(response, 503, "starting\n")),
  };
}

/** Both answers open in Chrome's developer tools. A heap snapshot holds everything in memory, Secrets included. */
export const PROFILE_ROUTES: Routes = {
  async "/debug/pprof/profile"(response, query) {
    const session = new (await import("node:inspector/promises")).Session();
    session.connect();
    try {
      await session.post("Profiler.enable");
      await session.post("Profiler.start");
      await pause(Math.min(Number(query.get("seconds")) || 30, LONGEST_PROFILE_SECONDS) * 1000);
      respond(response, 200, JSON.stringify((await session.post("Profiler.stop")).profile), "application/json");
    } finally {
      session.disconnect();
    }
  },
  "/debug/pprof/heap": (response) =>
    pipeline(getHeapSnapshot(), response.writeHead(200, { "content-type": "application/json" })),
};

export function router(routes: Routes): RequestListener {
  return async (request, response) => {
    const [path = "", query] = (request.url ?? "").split("?");
    try {
      if (!Object.hasOwn(routes, path)) respond(response, 404, `Try ${Object.keys(routes).join(" or ")}\n`);
      else await routes[path]?.(response, new URLSearchParams(query));
    } catch (error) {
      if (response.headersSent) response.destroy();
      else respond(response, 500, `${messageOf(error)}\n`);
    }
  };
}

/** Does nothing without an address. */
export async function serveRoutes(
  name: string,
  routes: Routes,
  address: ListenAddress | undefined,
  log: Logger,
  signal: AbortSignal,
): Promise<void> {
  if (!address) return;
  const port = await serve(createServer(router(routes)), address, signal).catch((cause: unknown) => {
    throw new Error(`The ${name} server cannot listen: ${messageOf(cause)}. Choose another address, or 0 for none.`, {
      cause,
    });
  });
  log.info({ server: name, port }, "listening");
}
