// A stand-in for Grafana's HTTP API, since Grafana itself cannot be run wherever these tests do.
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { getOrCreate, isRecord } from "../../../src/kube/json.ts";
import { readLimited, respond, serve } from "../../../src/runtime/http.ts";
import { ACCESS_ROUTES } from "./access.ts";
import { ALERTING_ROUTES } from "./alerting.ts";
import { DASHBOARD_ROUTES } from "./dashboards.ts";
import { OBJECT_ROUTES } from "./objects.ts";
import { Database, type Profile, Reply, type Routes, refuse, VERSIONS } from "./state.ts";

export const ADMIN = { user: "admin", password: "stand-in-password" };

const LOCKOUT = { failures: 5, windowMs: 300_000 };

const GENERAL_ROUTES: Routes = {
  "GET /api/health": ({ major }) => ({ database: "ok", version: VERSIONS[major], commit: "stand-in" }),
  "GET /api/login/ping": () => ({ message: "Logged in" }),
  "GET /api/frontend/settings": ({ major }) => ({ buildInfo: { version: VERSIONS[major] } }),
};

const ROUTES = Object.entries({
  ...GENERAL_ROUTES,
  ...DASHBOARD_ROUTES,
  ...ACCESS_ROUTES,
  ...ALERTING_ROUTES,
  ...OBJECT_ROUTES,
}).map(([route, handler]) => ({ pattern: new RegExp(`^${route.replace(/:\w+/g, "([^/]+)")}$`), handler }));

export class StandInGrafana {
  readonly url: string;
  db = new Database();
  profile: Profile;
  /** Undefined accepts any. */
  password: string | undefined = ADMIN.password;
  /** Each as `POST /api/folders`. */
  readonly requests: string[] = [];
  readonly failedLogins: number[] = [];
  /** Runs first. It may wait, answer in the server's place, or say `drop` to cut the connection. */
  interfere: ((request: string) => Promise<Reply | "drop" | undefined> | Reply | "drop" | undefined) | undefined;

  constructor(url: string, profile: Profile) {
    this.url = url;
    this.profile = profile;
  }

  get writes(): string[] {
    return this.requests.filter((request) => !request.startsWith("GET"));
  }

  /** As a restart does to a Grafana without storage. */
  wipe(): void {
    this.db = new Database();
  }

  async answer(request: IncomingMessage, path: string, query: URLSearchParams): Promise<Reply | "drop"> {
    const line = `${request.method} ${path}`;
    const bytes = request.method === "GET" ? undefined : await readLimited(request, 64 * 2 ** 20);
    this.requests.push(line);
    const interference = await this.interfere?.(line);
    if (interference) return interference;
    try {
      if (path !== "/api/health") this.#authenticate(request.headers.authorization ?? "");
      const { major, contrary = [] } = this.profile;
      const route =
        major >= 12 || !path.startsWith("/apis") ? ROUTES.find(({ pattern }) => pattern.test(line)) : undefined;
      if (!route) refuse(404, "Not found");
      const [, ...parameters] = route.pattern.exec(line) ?? [];
      const result = route.handler(
        {
          db: this.db,
          major,
          query,
          body: bytes?.length ? decode(bytes, request) : {},
          provenance: request.headers["x-disable-provenance"] === undefined ? "api" : "",
          usual: (doubt) => !contrary.includes(doubt),
        },
        ...parameters.map(decodeURIComponent),
      );
      return result instanceof Reply ? result : new Reply(200, result);
    } catch (error) {
      return error instanceof Reply ? error : new Reply(500, { message: String(error) });
    }
  }

  #authenticate(authorization: string): void {
    const [scheme, credential = ""] = authorization.split(" ");
    if (scheme === "Bearer") {
      const accounts = [...this.db.accounts.values()].filter(({ isDisabled }) => !isDisabled);
      if (accounts.some(({ tokens }) => tokens.some(({ key }) => key === credential))) return;
      refuse(401, "Invalid API key");
    }
    if (scheme !== "Basic") refuse(401, "Unauthorized");
    const recent = this.failedLogins.filter((time) => Date.now() - time < LOCKOUT.windowMs);
    if (recent.length >= LOCKOUT.failures) refuse(401, "Invalid username or password");
    if (this.password === undefined || atob(credential) === `${ADMIN.user}:${this.password}`) return;
    this.failedLogins.push(Date.now());
    refuse(401, "Invalid username or password");
  }
}

function decode(bytes: Buffer, { headers }: IncomingMessage): Record<string, unknown> {
  try {
    const body: unknown = JSON.parse(bytes.toString());
    if (isRecord(body) && headers["content-type"]?.startsWith("application/json")) return body;
  } catch {
    // Refused below, like any other body that is not a JSON object.
  }
  return refuse(400, "bad request data");
}

/** Any number of Grafanas behind one loopback port, told apart by a path prefix or else by the name that was called. */
export class StandInServer {
  port = 0;
  readonly #grafanas = new Map<string, StandInGrafana>();
  readonly #stop = new AbortController();

  static async start(): Promise<StandInServer> {
    const standIn = new StandInServer();
    const server = createServer({ keepAliveTimeout: 120_000 }, (request, response) => {
      standIn.#handle(request, response).catch(() => response.destroy());
    });
    standIn.port = await serve(server, { host: "127.0.0.1", port: 0 }, standIn.#stop.signal);
    return standIn;
  }

  /** Made on first use. */
  grafana(name: string, profile: Profile = { major: 13 }): StandInGrafana {
    return getOrCreate(
      this.#grafanas,
      name,
      () => new StandInGrafana(`http://127.0.0.1:${this.port}/at/${name}`, profile),
    );
  }

  all(): StandInGrafana[] {
    return [...this.#grafanas.values()];
  }

  stop(): void {
    this.#stop.abort();
  }

  async #handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { hostname, pathname, searchParams } = new URL(request.url ?? "", `http://${request.headers.host}`);
    const [, name = hostname, path = pathname] = /^\/at\/([^/]+)(.*)/.exec(pathname) ?? [];
    const reply = (await this.#grafanas.get(name)?.answer(request, path, searchParams)) ?? "drop";
    if (reply === "drop") response.destroy();
    else respond(response, reply.code, JSON.stringify(reply.body) ?? "", "application/json");
  }
}
