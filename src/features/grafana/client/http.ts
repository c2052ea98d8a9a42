// One HTTP exchange, with a deadline, a size limit and a guard on where it may go.
import { lookup as resolveName } from "node:dns";
import http from "node:http";
import https from "node:https";
import { type BlockList, isIP, type LookupFunction } from "node:net";
import type { ConnectionOptions } from "node:tls";
import { containsAddress, specialRange } from "../../../runtime/addresses.ts";

/** Shorter than the idle limit of common servers and load balancers, so that it is we who close. */
const IDLE_CONNECTION_MS = 4000;

export class ForbiddenAddress extends Error {}

export interface Route {
  /** Absent, every address may be called. */
  readonly guard?: { readonly allowed: BlockList | undefined };
  readonly proxy?: string;
  readonly tls?: Pick<ConnectionOptions, "ca" | "cert" | "key" | "rejectUnauthorized">;
}

export interface Exchange {
  readonly method: string;
  readonly origin: URL;
  readonly path: string;
  readonly headers: http.OutgoingHttpHeaders;
  readonly body?: string;
  readonly timeoutMs: number;
  readonly limitBytes: number;
}

export interface Answer {
  readonly code: number;
  readonly headers: http.IncomingHttpHeaders;
  readonly body: Buffer;
}

function refusal(address: string, allowed: BlockList | undefined): ForbiddenAddress | undefined {
  const range = specialRange(address);
  if (!range || containsAddress(allowed, address)) return undefined;
  return new ForbiddenAddress(`${address} is a ${range} address, which --grafana-allow-addresses does not allow`);
}

/** Checks the very addresses that the connection will use, so a name cannot change its answer in between. */
export function guardedLookup(allowed: BlockList | undefined, resolve = resolveName as LookupFunction): LookupFunction {
  return (host, options, done) =>
    resolve(host, options, (error, found, family) => {
      if (error) return done(error, found, family);
      const addresses = typeof found === "string" ? [found] : found.map(({ address }) => address);
      done(addresses.map((address) => refusal(address, allowed)).find(Boolean) ?? null, found, family);
    });
}

const hostOf = (url: URL): string => url.hostname.replace(/^\[|\]$/g, "");

/** Connections along one route. Those of different routes are never shared, as each was checked by its own rules. */
export class Connections {
  readonly #route: Route;
  readonly #lookup: LookupFunction | undefined;
  readonly #agents = new Map<string, Promise<http.Agent>>();

  constructor(route: Route) {
    this.#route = route;
    this.#lookup = route.guard && guardedLookup(route.guard.allowed);
  }

  /** `beforeSending` runs just before the request goes out, and cancels it by throwing. */
  async send(exchange: Exchange, beforeSending?: () => void): Promise<Answer> {
    if (this.#route.guard) await this.#check(hostOf(exchange.origin), this.#route.guard.allowed);
    const { protocol } = exchange.origin;
    if (!this.#agents.has(protocol)) this.#agents.set(protocol, this.#createAgent(protocol));
    return this.#request(exchange, await this.#agents.get(protocol), beforeSending);
  }

  /** Covers what the agent's lookup never sees: a literal address, and a name that a proxy will resolve. */
  async #check(host: string, allowed: BlockList | undefined): Promise<void> {
    let error: Error | null | undefined;
    if (isIP(host)) error = refusal(host, allowed);
    else if (this.#route.proxy) error = await new Promise((done) => this.#lookup?.(host, { all: true }, done));
    if (error instanceof ForbiddenAddress) throw error;
  }

  async #createAgent(protocol: string): Promise<http.Agent> {
    const { proxy, tls } = this.#route;
    const secure = protocol === "https:";
    if (proxy) return (await import("./proxy.ts")).proxyAgent(proxy, secure);
    const options = { keepAlive: true, timeout: IDLE_CONNECTION_MS, ...(this.#lookup && { lookup: this.#lookup }) };
    return secure ? new https.Agent({ ...options, ...tls }) : new http.Agent(options);
  }

  #request(exchange: Exchange, agent: http.Agent | undefined, beforeSending?: () => void): Promise<Answer> {
    const { method, origin, path, headers, body, timeoutMs, limitBytes } = exchange;
    return new Promise<Answer>((resolve, reject) => {
      beforeSending?.();
      const request = (origin.protocol === "https:" ? https : http).request({
        ...(this.#route.proxy && this.#route.tls),
        hostname: hostOf(origin),
        port: origin.port,
        method,
        path,
        headers,
        agent,
      });
      let repeatable = method === "GET";
      const fail = (error: Error): void => {
        repeatable = false;
        clearTimeout(deadline);
        reject(error);
        request.destroy();
      };
      const deadline = setTimeout(() => fail(new Error(`no answer came within ${timeoutMs / 1000} s`)), timeoutMs);
      request.on("response", (response) => {
        repeatable = false;
        const chunks: Buffer[] = [];
        let size = 0;
        response.on("data", (chunk: Buffer) => {
          size += chunk.length;
          if (size > limitBytes) fail(new Error(`the answer is larger than ${limitBytes} bytes`));
          else chunks.push(chunk);
        });
        response.on("error", fail);
        response.on("end", () => {
          clearTimeout(deadline);
          const whole = chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks);
          resolve({ code: response.statusCode ?? 0, headers: response.headers, body: whole });
        });
      });
      request.on("error", (error: NodeJS.ErrnoException) => {
        // The server closed an idle connection just as we reused it.
        if (!(repeatable && request.reusedSocket && error.code === "ECONNRESET")) return fail(error);
        clearTimeout(deadline);
        resolve(this.#request(exchange, agent, beforeSending));
      });
      request.end(body);
    });
  }
}

export function basicAuthorization(user: string, password: string): string {
  return `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}`;
}
