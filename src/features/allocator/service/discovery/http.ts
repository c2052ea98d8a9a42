import { readFile } from "node:fs/promises";
import http, { type IncomingMessage, type OutgoingHttpHeaders } from "node:http";
import https from "node:https";
import type { SecureVersion } from "node:tls";
import { readLimited } from "../../../../runtime/http.ts";
import type { HttpConfig } from "../config/discovery.ts";
import { withoutPassword } from "../config/http-client.ts";
import { checkGroups, LARGEST_LIST_BYTES, type Lister, parseJson, refreshMs, targetsOf } from "./listed.ts";

const TIMEOUT_MS = 30_000;
const MOST_REDIRECTS = 10;
const TLS_VERSIONS: Record<string, SecureVersion> = {
  TLS10: "TLSv1",
  TLS11: "TLSv1.1",
  TLS12: "TLSv1.2",
  TLS13: "TLSv1.3",
};

/** The first setting of a block that this client cannot honour. */
export function unsupportedHttpSetting(config: HttpConfig): string | undefined {
  return (["oauth2", "proxy_url", "proxy_from_environment"] as const).find((field) => config[field]);
}

/** Files are read for each request, so that rotated credentials are used. */
async function contentOf(inline: string | undefined, path: string | undefined): Promise<string | undefined> {
  return path ? (await readFile(path, "utf8")).trim() : inline || undefined;
}

async function credentialHeaders(config: HttpConfig): Promise<OutgoingHttpHeaders> {
  const { basic_auth: basic, authorization } = config;
  const headers: OutgoingHttpHeaders = {};
  for (const [name, { values = [], secrets = [], files = [] }] of Object.entries(config.http_headers ?? {})) {
    const stored = await Promise.all(files.map(async (path) => (await contentOf(undefined, path)) ?? ""));
    headers[name] = [...values, ...secrets, ...stored];
  }
  const token = await contentOf(
    authorization?.credentials ?? config.bearer_token,
    authorization?.credentials_file ?? config.bearer_token_file,
  );
  if (token) headers.authorization = `${authorization?.type ?? "Bearer"} ${token}`;
  if (basic) {
    const pair = [
      await contentOf(basic.username, basic.username_file),
      await contentOf(basic.password, basic.password_file),
    ];
    headers.authorization = `Basic ${Buffer.from(pair.join(":")).toString("base64")}`;
  }
  return headers;
}

async function tlsOptions({ tls_config: tls = {} }: HttpConfig): Promise<https.RequestOptions> {
  return {
    ca: await contentOf(tls.ca, tls.ca_file),
    cert: await contentOf(tls.cert, tls.cert_file),
    key: await contentOf(tls.key, tls.key_file),
    rejectUnauthorized: !tls.insecure_skip_verify,
    minVersion: TLS_VERSIONS[tls.min_version ?? ""],
    maxVersion: TLS_VERSIONS[tls.max_version ?? ""],
    ...(tls.server_name ? { servername: tls.server_name } : {}),
  };
}

async function get(config: HttpConfig, plain: OutgoingHttpHeaders, signal: AbortSignal): Promise<IncomingMessage> {
  const [credentials, tls] = [await credentialHeaders(config), await tlsOptions(config)];
  let url = new URL(config.url);
  const { origin } = url;
  for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects += 1) {
    const headers = { ...plain, ...(url.origin === origin && credentials) };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      (url.protocol === "https:" ? https : http)
        .get(url, { ...tls, headers, signal, agent: false }, resolve)
        .on("error", reject);
    });
    const { statusCode = 0, headers: answer } = response;
    if (statusCode === 200) return response;
    response.destroy();
    if (!config.follow_redirects || !answer.location || statusCode < 300 || statusCode >= 400) {
      throw new Error(`it answered ${statusCode}`);
    }
    url = new URL(answer.location, url);
  }
  throw new Error(`it redirected more than ${MOST_REDIRECTS} times`);
}

export function httpLister(config: HttpConfig): Lister {
  const intervalMs = refreshMs(config.refresh_interval, 60);
  const headers = { accept: "application/json", "x-prometheus-refresh-interval-seconds": intervalMs / 1000 };
  return {
    intervalMs,
    keys: async () => [withoutPassword(config.url)],
    async read(shownUrl, _, closed) {
      const attempt = new AbortController();
      const abort = (): void => attempt.abort();
      const deadline = setTimeout(abort, TIMEOUT_MS);
      closed.addEventListener("abort", abort);
      try {
        const response = await get(config, headers, attempt.signal);
        if (!/^application\/json\s*(;|$)/i.test(response.headers["content-type"] ?? "")) {
          response.destroy();
          throw new Error("its Content-Type is not application/json");
        }
        const body = await readLimited(response, LARGEST_LIST_BYTES);
        return targetsOf(checkGroups(parseJson(body.toString())), { __meta_url: shownUrl });
      } catch (error) {
        throw attempt.signal.aborted ? new Error(`it did not answer within ${TIMEOUT_MS / 1000} s`) : error;
      } finally {
        clearTimeout(deadline);
        closed.removeEventListener("abort", abort);
      }
    },
  };
}
