import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { createSecureContext } from "node:tls";
import { urlToHttpOptions } from "node:url";
import { isDeepStrictEqual } from "node:util";
import type { Connection, Credentials } from "./connection.ts";
import { ApiError } from "./errors.ts";
import { backoff, pause } from "./time.ts";

const CREDENTIAL_LIFETIME_MS = 60_000;
const SILENCE_LIMIT_MS = 65_000;
const MAX_ATTEMPTS = 6;
const MAX_CONNECTIONS = 32;

export interface Request {
  readonly method: string;
  readonly path: string;
  readonly body?: unknown;
  readonly contentType?: string;
  readonly accept?: string;
  readonly signal?: AbortSignal;
  /** How long the server may say nothing before the request fails. */
  readonly silenceMs?: number;
  /** A long-lived answer, which gets a connection of its own. */
  readonly streaming?: boolean;
  /** Runs just before each attempt goes out, and cancels the request by throwing. */
  readonly guard?: () => void;
}

export type ResponseListener = (method: string, code: number) => void;

interface Session {
  readonly credentials: Credentials;
  readonly pooled: http.Agent;
  readonly streaming: http.Agent;
}

export function readBody(response: IncomingMessage): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    response.on("data", (chunk: Buffer) => chunks.push(chunk));
    response.on("end", () => resolve((chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks)).toString()));
    response.on("error", reject);
  });
}

export function failure(code: number, body: string): ApiError {
  try {
    const { message, reason } = JSON.parse(body) as { message?: string; reason?: string };
    return new ApiError(code, message ?? `HTTP ${code}`, reason);
  } catch {
    return new ApiError(code, `HTTP ${code}: ${body.slice(0, 200).trim()}`);
  }
}

/** HTTP to one API server: kept-alive connections, fresh credentials, and patience when asked to slow down. */
export class Transport {
  readonly #connection: Connection;
  readonly #target: http.RequestOptions;
  readonly #pathPrefix: string;
  readonly #protocol: typeof http | typeof https;
  readonly #onResponse: ResponseListener | undefined;
  #session: Promise<Session> | undefined;
  #current: Session | undefined;
  #refreshAt = 0;

  constructor(connection: Connection, onResponse?: ResponseListener) {
    const url = new URL(connection.server);
    this.#connection = connection;
    this.#target = urlToHttpOptions(url);
    this.#pathPrefix = url.pathname.replace(/\/$/, "");
    this.#protocol = url.protocol === "http:" ? http : https;
    this.#onResponse = onResponse;
  }

  /**
   * Resolves to a successful response with its body unread.
   * @throws ApiError for any other answer that retrying did not cure.
   */
  async open(request: Request): Promise<IncomingMessage> {
    for (let attempt = 1; ; attempt += 1) {
      const response = await this.#send(request, await this.#currentSession());
      const code = response.statusCode ?? 0;
      this.#onResponse?.(request.method, code);
      if (code < 300) return response;
      const error = failure(code, await readBody(response));
      const retryAfter = Number(response.headers["retry-after"]);
      if (code === 401 && attempt === 1) this.#refreshAt = 0;
      else if (attempt < MAX_ATTEMPTS && (code === 429 || (code >= 500 && retryAfter >= 0))) {
        await pause(retryAfter >= 0 ? Math.min(retryAfter, 60) * 1000 : backoff(attempt, 250, 8000), request.signal);
      } else throw error;
    }
  }

  close(): void {
    this.#current?.pooled.destroy();
    this.#current?.streaming.destroy();
  }

  #currentSession(): Promise<Session> {
    if (!this.#session || performance.now() >= this.#refreshAt) {
      this.#refreshAt = performance.now() + CREDENTIAL_LIFETIME_MS;
      this.#session = this.#connection.credentials().then(
        (credentials) => this.#adopt(credentials),
        (error: unknown) => {
          this.#session = undefined;
          throw error;
        },
      );
    }
    return this.#session;
  }

  #adopt(credentials: Credentials): Session {
    const { tls = {}, agent } = credentials;
    const reusable = this.#current && isDeepStrictEqual(this.#current.credentials.tls, credentials.tls);
    // The certificates go into one shared context. Given as options, they would be copied into every request's pool key.
    const createAgent = (options: http.AgentOptions): http.Agent =>
      agent ??
      new this.#protocol.Agent({
        ...options,
        secureContext: createSecureContext(tls),
        rejectUnauthorized: tls.rejectUnauthorized ?? true,
        ...(tls.servername ? { servername: tls.servername } : {}),
      });
    this.#current =
      this.#current && reusable
        ? { ...this.#current, credentials }
        : {
            credentials,
            pooled: createAgent({ keepAlive: true, maxSockets: MAX_CONNECTIONS }),
            streaming: createAgent({}),
          };
    return this.#current;
  }

  #send(request: Request, session: Session): Promise<IncomingMessage> {
    const { method, path, body, signal, silenceMs = SILENCE_LIMIT_MS, guard } = request;
    const payload = body === undefined ? undefined : JSON.stringify(body);
    const headers: http.OutgoingHttpHeaders = {
      ...session.credentials.headers,
      accept: request.accept ?? "application/json",
      "user-agent": "signalbox",
    };
    if (payload !== undefined) {
      headers["content-type"] = request.contentType ?? "application/json";
      headers["content-length"] = Buffer.byteLength(payload);
    }
    return new Promise((resolve, reject) => {
      const outgoing = this.#protocol.request({
        hostname: this.#target.hostname,
        port: this.#target.port,
        path: this.#pathPrefix + path,
        agent: request.streaming ? session.streaming : session.pooled,
        method,
        headers,
        signal,
        timeout: silenceMs,
      });
      let answered = false;
      outgoing.on("response", (response) => {
        answered = true;
        resolve(response);
      });
      outgoing.on("timeout", () =>
        outgoing.destroy(new Error(`the API server said nothing for ${silenceMs / 1000} s`)),
      );
      outgoing.on("error", (error: NodeJS.ErrnoException) => {
        // The server closed an idle connection just as we reused it. A POST is the one request that is unsafe to repeat.
        const stale = !answered && outgoing.reusedSocket && error.code === "ECONNRESET" && method !== "POST";
        if (stale) resolve(this.#send(request, session));
        else reject(error);
      });
      // A request can wait long for a free connection, so the guard runs only once it has one.
      outgoing.on("socket", () => {
        try {
          guard?.();
          outgoing.end(payload);
        } catch (error) {
          outgoing.destroy(error as Error);
        }
      });
    });
  }
}
