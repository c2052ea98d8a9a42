// How Prometheus is told to reach an HTTP server, and which of those settings are secret.
import * as z from "zod";
import { isRecord } from "../../../../kube/json.ts";
import { openObject } from "../../../../runtime/api/fields.ts";
import { exclusive, isUrl, scalar, scalarLists, scalarMap } from "./scalars.ts";

const text = scalar.optional();

export const tlsVersion = z.enum(["TLS10", "TLS11", "TLS12", "TLS13"]).optional();

const tlsConfig = z
  .object({
    ca: text,
    cert: text,
    key: text,
    ca_file: text,
    cert_file: text,
    key_file: text,
    server_name: text,
    insecure_skip_verify: z.boolean().optional(),
    min_version: tlsVersion,
    max_version: tlsVersion,
  })
  .superRefine(exclusive(["ca", "ca_file"], ["cert", "cert_file"], ["key", "key_file"]))
  .refine(
    (tls) => Boolean(tls.cert || tls.cert_file) === Boolean(tls.key || tls.key_file),
    "must have both a client certificate and its key, or neither",
  );

const PROXY_FIELDS = {
  proxy_url: scalar.refine((url) => url === "" || isUrl(url), "must be a URL").optional(),
  no_proxy: text,
  proxy_from_environment: z.boolean().optional(),
  proxy_connect_header: scalarLists.optional(),
};

type Proxy = z.output<z.ZodObject<typeof PROXY_FIELDS>>;

function checkProxy(proxy: Proxy, context: z.RefinementCtx): void {
  exclusive(["proxy_url", "proxy_from_environment"])(proxy, context);
  const needsProxy = (field: string): void =>
    context.addIssue({ code: "custom", path: [field], message: "needs a proxy URL" });
  if (proxy.no_proxy && !proxy.proxy_url) needsProxy("no_proxy");
  if (Object.keys(proxy.proxy_connect_header ?? {}).length > 0 && !proxy.proxy_url && !proxy.proxy_from_environment)
    needsProxy("proxy_connect_header");
}

const oauth2 = z
  .object({
    client_id: scalar.refine(Boolean, "must not be empty"),
    client_secret: text,
    client_secret_file: text,
    client_certificate_key_id: text,
    client_certificate_key: text,
    client_certificate_key_file: text,
    grant_type: text,
    signature_algorithm: z.enum(["RS256", "RS384", "RS512"]).optional(),
    iss: text,
    audience: text,
    claims: openObject.optional(),
    scopes: z.array(scalar).optional(),
    token_url: z.string().min(1),
    endpoint_params: scalarMap.optional(),
    tls_config: tlsConfig.optional(),
    ...PROXY_FIELDS,
  })
  .superRefine(
    exclusive(["client_secret", "client_secret_file"], ["client_certificate_key", "client_certificate_key_file"]),
  )
  .superRefine(checkProxy);

const list = z.array(scalar).optional();

/** Prometheus sets these itself, and refuses a configuration that does. */
const RESERVED_HEADER =
  /^(authorization|host|content-(encoding|length|type)|user-agent|connection|keep-alive|proxy-(authenticate|authorization)|www-authenticate|accept-encoding|x-prometheus-(remote-(write|read)-version|scrape-timeout-seconds)|x-amz-(date|security-token|content-sha256))$/i;

export const HTTP_CLIENT_FIELDS = {
  basic_auth: z
    .object({ username: text, username_file: text, password: text, password_file: text })
    .superRefine(exclusive(["username", "username_file"], ["password", "password_file"]))
    .optional(),
  authorization: z
    .object({
      type: z
        .string()
        .refine((type) => type.trim().toLowerCase() !== "basic", "must not be Basic, which has a field of its own")
        .default("Bearer"),
      credentials: text,
      credentials_file: text,
    })
    .superRefine(exclusive(["credentials", "credentials_file"]))
    .optional(),
  oauth2: oauth2.optional(),
  bearer_token: text,
  bearer_token_file: text,
  tls_config: tlsConfig.optional(),
  follow_redirects: z.boolean().default(true),
  enable_http2: z.boolean().default(true),
  http_headers: z
    .record(z.string(), z.object({ values: list, secrets: list, files: list }))
    .refine((headers) => !Object.keys(headers).some((name) => RESERVED_HEADER.test(name)), "sets a reserved header")
    .optional(),
  ...PROXY_FIELDS,
};

export type HttpClient = z.output<z.ZodObject<typeof HTTP_CLIENT_FIELDS>>;

export function checkHttpClient(client: HttpClient, context: z.RefinementCtx): void {
  exclusive(["basic_auth", "authorization", "oauth2", "bearer_token", "bearer_token_file"])(client, context);
  checkProxy(client, context);
}

/** The settings with the older spelling of a bearer token turned into the current one. */
export function withAuthorization<T extends HttpClient>(client: T): T {
  const { bearer_token: credentials, bearer_token_file: credentials_file } = client;
  if (!credentials && !credentials_file) return client;
  const authorization = { type: "Bearer", credentials, credentials_file };
  return { ...client, authorization, bearer_token: undefined, bearer_token_file: undefined };
}

const MASK = "<secret>";
const SECRET_FIELDS = new Set([
  "password",
  "credentials",
  "bearer_token",
  "client_secret",
  "client_certificate_key",
  "key",
  "secrets",
  "proxy_connect_header",
]);
const URL_FIELDS = new Set(["url", "proxy_url", "token_url", "api_server"]);
/** Maps whose keys the user chooses, and whose values are no secrets whatever they are called. */
const FREE_MAPS = new Set(["params", "labels", "endpoint_params", "claims"]);

export function withoutPassword(url: string): string {
  return url.replace(/^([^/]*\/\/[^/:]*):[^/]+@/, "$1:xxxxx@");
}

function mask(value: unknown, field: string, secret: boolean): unknown {
  if (Array.isArray(value)) return value.map((item) => mask(item, field, secret));
  if (isRecord(value)) {
    // The names of headers are the user's too, but what lies under them is ours.
    const named = !secret && field !== "http_headers";
    const entries = Object.entries(value).map(([key, item]) => [
      key,
      named && FREE_MAPS.has(key) ? item : mask(item, named ? key : "", secret || (named && SECRET_FIELDS.has(key))),
    ]);
    return Object.fromEntries(entries);
  }
  if (typeof value !== "string" || value === "") return value;
  // One PEM file often holds a certificate and its key, and is then named for both.
  if (secret || value.includes("PRIVATE KEY-----")) return MASK;
  return URL_FIELDS.has(field) ? withoutPassword(value) : value;
}

/** A copy of a scrape config with no credential in it. */
export function withoutSecrets<T>(config: T): T {
  return mask(config, "", false) as T;
}

/** The fields that make a scraper send what is in one of its own files. */
export function fileFields({ basic_auth, authorization, oauth2, tls_config, ...client }: HttpClient): string[] {
  const sections = [client, basic_auth, authorization, oauth2, oauth2?.tls_config, tls_config];
  return sections.flatMap((section) =>
    Object.entries(section ?? {}).flatMap(([field, value]) => (field.endsWith("_file") && value ? [field] : [])),
  );
}
