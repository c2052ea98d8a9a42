// A monitor's way of reaching its targets in Prometheus's terms, with what it refers to read from its own namespace.
import type { JsonObject } from "../../../../kube/json.ts";
import type { EitherReference, HttpClientSpec, KeyReference, ProxySpec, ScrapeClass, TlsSpec } from "./schemas.ts";

export type ReferenceKind = "Secret" | "ConfigMap";

/** Gives the value of a key. `field` is where the resource refers to it. */
export type ReadKey = (kind: ReferenceKind, reference: KeyReference, field: string) => string | undefined;

/** Reads the references of one part of a resource. */
class References {
  readonly #read: ReadKey;
  readonly #at: string;

  constructor(read: ReadKey, at: string) {
    this.#read = read;
    this.#at = at;
  }

  within(field: string): References {
    return new References(this.#read, `${this.#at}.${field}`);
  }

  key(field: string, reference: KeyReference | undefined, kind: ReferenceKind = "Secret"): string | undefined {
    return reference?.name ? this.#read(kind, reference, `${this.#at}.${field}`) : undefined;
  }

  either(field: string, { secret, configMap }: EitherReference = {}): string | undefined {
    return this.key(`${field}.secret`, secret) ?? this.key(`${field}.configMap`, configMap, "ConfigMap");
  }
}

function tlsOf(
  spec: TlsSpec | undefined,
  references: References,
  base?: ScrapeClass["tlsConfig"],
): JsonObject | undefined {
  const tls: TlsSpec | undefined = spec ?? base;
  if (!tls) return undefined;
  const [ca, cert] = [references.either("ca", tls.ca), references.either("cert", tls.cert)];
  const key = references.key("keySecret", tls.keySecret);
  return {
    ca,
    cert,
    key,
    ca_file: tls.caFile || (ca ? undefined : base?.caFile),
    cert_file: tls.certFile || (cert ? undefined : base?.certFile),
    key_file: tls.keyFile || (key ? undefined : base?.keyFile),
    server_name: tls.serverName,
    insecure_skip_verify: tls.insecureSkipVerify,
    min_version: tls.minVersion,
    max_version: tls.maxVersion,
  };
}

function proxyOf(spec: ProxySpec, references: References): JsonObject {
  const headers = Object.entries(spec.proxyConnectHeader ?? {}).map(([name, values]) => [
    name,
    values.flatMap((value, i) => references.key(`proxyConnectHeader.${name}[${i}]`, value) ?? []),
  ]);
  return {
    proxy_url: spec.proxyUrl,
    no_proxy: spec.noProxy,
    proxy_from_environment: spec.proxyFromEnvironment,
    proxy_connect_header: headers.length > 0 ? Object.fromEntries(headers) : undefined,
  };
}

export function proxySettings(spec: ProxySpec, read: ReadKey, at: string): JsonObject {
  return proxyOf(spec, new References(read, at));
}

/** The class supplies TLS files that the resource leaves open, and credentials if the resource has none. */
export function clientSettings(
  spec: HttpClientSpec & { readonly bearerTokenFile?: string },
  read: ReadKey,
  at: string,
  scrapeClass?: ScrapeClass,
): JsonObject {
  const references = new References(read, at);
  const { basicAuth, oauth2, authorization } = spec;
  const own = {
    bearer_token: references.key("bearerTokenSecret", spec.bearerTokenSecret),
    bearer_token_file: spec.bearerTokenFile || undefined,
    authorization: authorization && {
      type: authorization.type || undefined,
      credentials: references.key("authorization.credentials", authorization.credentials),
    },
    basic_auth: basicAuth && {
      username: references.key("basicAuth.username", basicAuth.username),
      password: references.key("basicAuth.password", basicAuth.password),
    },
    oauth2: oauth2 && {
      client_id: references.either("oauth2.clientId", oauth2.clientId),
      client_secret: references.key("oauth2.clientSecret", oauth2.clientSecret),
      token_url: oauth2.tokenUrl,
      scopes: oauth2.scopes,
      endpoint_params: oauth2.endpointParams,
      tls_config: tlsOf(oauth2.tlsConfig, references.within("oauth2.tlsConfig")),
      ...proxyOf(oauth2, references.within("oauth2")),
    },
  };
  const inherited = Object.values(own).some(Boolean) ? undefined : scrapeClass?.authorization;
  return {
    ...own,
    ...(inherited && {
      authorization: { type: inherited.type || undefined, credentials_file: inherited.credentialsFile },
    }),
    tls_config: tlsOf(spec.tlsConfig, references.within("tlsConfig"), scrapeClass?.tlsConfig),
    follow_redirects: spec.followRedirects,
    enable_http2: spec.enableHttp2 ?? spec.enableHTTP2,
    ...proxyOf(spec, references),
  };
}
