import { readFile } from "node:fs/promises";
import { messageOf } from "../../../kube/errors.ts";
import { digest, getOrCreate, isRecord } from "../../../kube/json.ts";
import { MODEL_LIMIT_BYTES } from "../api/model.ts";
import type { GrafanaSettings } from "../settings.ts";
import { Connections, ForbiddenAddress, type Route } from "./http.ts";

const TOKEN_REREAD_MS = 30_000;
const MESSAGE_LENGTH = 300;
const ROUTES_KEPT = 256;

/** How to call one instance. It holds credentials, so it never goes into a status or a log. */
export interface Access {
  readonly url: string;
  /** Absent for the operator's own token. */
  readonly authorization?: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly timeoutMs: number;
  readonly tls?: Route["tls"];
  /** Whether calls leave the cluster, and so use a proxy. */
  readonly external: boolean;
  /** Whether loopback and link-local addresses are refused. */
  readonly guarded: boolean;
}

/** A request failed. The code is 0 if Grafana gave no answer. */
export class GrafanaError extends Error {
  readonly code: number;

  constructor(code: number, message: string) {
    super(message);
    this.code = code;
  }
}

/** A rejection handler that turns the given status codes into `undefined`. */
export function allow(...codes: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!(error instanceof GrafanaError && codes.includes(error.code))) throw error;
  };
}

/** A path whose interpolated parts stay one segment, or one query value, whatever they hold. */
export function path(literals: TemplateStringsArray, ...values: (string | number)[]): string {
  return literals.reduce((text, literal, i) => {
    const value = String(values[i - 1]);
    if (/^\.{0,2}$/.test(value) && text.endsWith("/")) throw new Error(`"${value}" cannot be a name in Grafana`);
    return text + encodeURIComponent(value) + literal;
  });
}

export interface RequestOptions {
  /** Leaves a provisioned object open to changes in the UI. */
  readonly editable?: boolean;
  /** The body holds secrets, which an error might quote in any encoding, so Grafana's own words are left out. */
  readonly confidential?: boolean;
}

export interface Observer {
  /** Something that a request must wait for. */
  held?(): Promise<void> | undefined;
  /** Cancels the request by throwing. */
  before?(): void;
  after?(method: string, code: number): void;
}

export interface GrafanaApi {
  /** Undefined on 404. */
  get<T>(path: string): Promise<T | undefined>;
  /** Succeeds on 404. */
  delete(path: string, options?: RequestOptions): Promise<void>;
  /** @throws GrafanaError */
  send<T>(method: string, path: string, body?: unknown, options?: RequestOptions): Promise<T>;
}

function parse(body: Buffer): unknown {
  try {
    return body.length === 0 ? {} : JSON.parse(body.toString());
  } catch {
    return undefined;
  }
}

function explanation(answer: unknown, access: Access, options: RequestOptions | undefined): string {
  if (!isRecord(answer) || typeof answer.message !== "string") return "";
  if (options?.confidential) return " (its message is withheld, as the request held secrets; see Grafana's log)";
  const credential = access.authorization?.split(" ")[1];
  return `: ${(credential ? answer.message.replaceAll(credential, "***") : answer.message).slice(0, MESSAGE_LENGTH)}`;
}

/** Makes clients that share connections, and the operator's own token. */
export class Dialer {
  readonly #settings: Pick<GrafanaSettings, "allowedAddresses" | "proxyFor" | "tokenFile">;
  readonly #routes = new Map<string, Connections>();
  #token = { value: "", rereadAt: 0 };

  constructor(settings: Pick<GrafanaSettings, "allowedAddresses" | "proxyFor" | "tokenFile">) {
    this.#settings = settings;
  }

  connect(access: Access, observer: Observer = {}): GrafanaApi {
    const origin = new URL(access.url);
    const prefix = origin.pathname.replace(/\/+$/, "");
    const send = async <T>(method: string, to: string, body?: unknown, options?: RequestOptions): Promise<T> => {
      await observer.held?.();
      const headers = {
        accept: "application/json",
        "user-agent": "signalbox",
        authorization: access.authorization ?? (await this.#ownToken()),
        ...(body !== undefined && { "content-type": "application/json" }),
        ...(options?.editable && { "x-disable-provenance": "true" }),
        ...access.headers,
      };
      const exchange = {
        method,
        origin,
        path: prefix + to,
        headers,
        body: JSON.stringify(body),
        timeoutMs: access.timeoutMs,
        limitBytes: 2 * MODEL_LIMIT_BYTES,
      };
      let cancelled = true;
      const answer = await this.#connectionsFor(access)
        .send(exchange, () => {
          observer.before?.();
          cancelled = false;
        })
        .catch((error: unknown) => {
          if (cancelled && !(error instanceof ForbiddenAddress)) throw error;
          observer.after?.(method, 0);
          throw new GrafanaError(0, `${method} ${to} failed: ${messageOf(error)}`);
        });
      observer.after?.(method, answer.code);
      const value = parse(answer.body);
      if (answer.code < 300 && value !== undefined) return value as T;
      const detail = answer.code < 300 ? ", but not with JSON" : explanation(value, access, options);
      throw new GrafanaError(answer.code, `${method} ${to} was answered ${answer.code}${detail}`);
    };
    return {
      send,
      get: <T>(to: string) => send<T>("GET", to).catch(allow(404)),
      delete: (to, options) => send("DELETE", to, undefined, options).then(() => undefined, allow(404)),
    };
  }

  #connectionsFor({ url, external, guarded, tls }: Access): Connections {
    const proxy = external ? this.#settings.proxyFor(url) : undefined;
    // Rotated certificates leave routes behind. Their idle connections close by themselves.
    if (this.#routes.size > ROUTES_KEPT) this.#routes.clear();
    return getOrCreate(
      this.#routes,
      `${guarded} ${proxy} ${tls && digest(tls, 64)}`,
      () => new Connections({ proxy, tls, guard: guarded ? { allowed: this.#settings.allowedAddresses } : undefined }),
    );
  }

  async #ownToken(): Promise<string> {
    if (performance.now() >= this.#token.rereadAt) {
      const text = await readFile(this.#settings.tokenFile, "utf8").catch((error: unknown) => {
        throw new GrafanaError(0, `spec.client.useKubeAuth needs a token in the operator's Pod: ${messageOf(error)}`);
      });
      this.#token = { value: `Bearer ${text.trim()}`, rereadAt: performance.now() + TOKEN_REREAD_MS };
    }
    return this.#token.value;
  }
}
