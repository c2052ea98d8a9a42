// A pipeline's `output.otlp`.
import { isUtf8 } from "node:buffer";
import { type Problem, Refusal } from "../../../runtime/problems.ts";
import type { View } from "../../../runtime/view.ts";
import type { OtlpOutput, Value } from "../api/pipeline-fields.ts";
import type { Component, Expiry } from "../destination.ts";
import { checkEndpoint, type Endpoint, type EndpointRules, urlOf } from "../outputs/endpoint.ts";
import { otlpExporter } from "../outputs/exporters.ts";
import { basicAuthorization, checkHeaders, type Header } from "../outputs/headers.ts";
import { requireValue } from "../outputs/secrets.ts";
import { checkPems } from "../outputs/tls.ts";
import type { Surroundings } from "../surroundings.ts";
import { type Pipeline, pipelineName } from "./kinds.ts";

const AT = "spec.output.otlp";

function refuse(field: string, problem: string, remedy: string, reason = "EndpointInvalid"): never {
  throw new Refusal({ field: `${AT}.${field}`, problem, remedy }, reason);
}

function bytesOf(view: View, { value, valueFrom }: Value, field: string): Buffer {
  return requireValue(view, value, valueFrom?.secretKeyRef, `${AT}.${field}`);
}

function headersOf(view: View, { headers = [], authentication }: OtlpOutput): Header[] {
  const listed = headers.map((header, i) => {
    const prefix = Buffer.from(header.prefix?.trim() ? `${header.prefix.trim()} ` : "");
    return {
      field: `${AT}.headers[${i}]`,
      name: header.name,
      value: Buffer.concat([prefix, bytesOf(view, header, `headers[${i}]`)]),
    };
  });
  const basic = authentication?.basic;
  if (!basic) return listed;
  const read = (part: "user" | "password"): Buffer => bytesOf(view, basic[part], `authentication.basic.${part}`);
  const authorization = basicAuthorization(`${AT}.authentication.basic`, read("user"), read("password"));
  return listed.some(({ name }) => name.toLowerCase() === "authorization") ? listed : [...listed, authorization];
}

function endpointOf(text: string, { protocol, path, tls }: OtlpOutput, rules: EndpointRules): Endpoint {
  const base = checkEndpoint(text, protocol, `${AT}.endpoint`, rules);
  if (protocol === "grpc") {
    if (path) refuse("path", "is only for HTTP", "Set protocol: http, or remove it.");
    return { ...base, plaintext: base.plaintext || tls?.insecure === true };
  }
  if (base.query) refuse("endpoint", "has a query", "Put it in path.");
  return path
    ? checkEndpoint(`${urlOf(base).replace(/\/$/, "")}/${path.replace(/^\//, "")}`, "http", `${AT}.path`, rules)
    : base;
}

function oauth2Of(
  view: View,
  name: string,
  { authentication }: OtlpOutput,
  rules: EndpointRules,
): Component | undefined {
  const { oauth2, basic } = authentication ?? {};
  if (!oauth2) return undefined;
  if (basic) refuse("authentication", "has both basic and oauth2", "Keep one.", "InvalidSpec");
  if (Object.keys(oauth2.params ?? {}).some((key) => !/^[\w.-]{1,253}$/.test(key)))
    refuse(
      "authentication.oauth2.params",
      "has a name that is not valid",
      "Use letters, digits, dots and dashes.",
      "InvalidSpec",
    );
  const read = (part: "tokenURL" | "clientID" | "clientSecret"): string => {
    const field = `authentication.oauth2.${part}`;
    const bytes = bytesOf(view, oauth2[part], field);
    return bytes.length > 0 && isUtf8(bytes)
      ? bytes.toString()
      : refuse(field, "is empty, or is not text", "Correct it.", "InvalidSpec");
  };
  return {
    id: `oauth2client/${name}`,
    config: {
      token_url: urlOf(checkEndpoint(read("tokenURL"), "http", `${AT}.authentication.oauth2.tokenURL`, rules)),
      client_id: read("clientID"),
      client_secret: read("clientSecret"),
      scopes: oauth2.scopes,
      endpoint_params: oauth2.params,
    },
  };
}

interface Output {
  readonly exporter: Component;
  readonly extension: Component | undefined;
  readonly expiry: Expiry | undefined;
  readonly warnings: readonly Problem[];
}

/** @throws Refusal */
export function resolveOutput({ view, fleet, endpoints }: Surroundings, pipeline: Pipeline, otlp: OtlpOutput): Output {
  // Only an administrator can write a pipeline, so the list that confines teams does not confine it.
  const rules = { ...endpoints, onlyAllowed: false };
  const name = pipelineName(pipeline);
  const { protocol, tls } = otlp;
  const address = bytesOf(view, otlp.endpoint, "endpoint").toString();
  const headers = headersOf(view, otlp);
  const [ca, cert, key] = (["ca", "cert", "key"] as const).map(
    (part) => tls?.[part] && bytesOf(view, tls[part], `tls.${part}`).toString(),
  );
  const extension = oauth2Of(view, name, otlp, rules);
  const endpoint = endpointOf(address, otlp, rules);
  const unusedTls = endpoint.plaintext && Boolean(ca ?? cert);
  if (extension && endpoint.plaintext && (protocol === "grpc" || unusedTls))
    refuse("endpoint", "must use TLS, for OAuth 2", "Use https://.");
  const { pems, expiry } = checkPems({ ca, cert, key }, `${AT}.tls`);
  const backend = {
    name,
    endpoint,
    headers: checkHeaders(headers, protocol),
    pems,
    insecureSkipVerify: tls?.insecureSkipVerify,
    compression: otlp.compression,
    authenticator: extension?.id,
  };
  return {
    exporter: otlpExporter(backend, protocol, fleet, otlp.path ? pipeline.signal : undefined),
    extension,
    expiry,
    warnings: unusedTls
      ? [{ field: `${AT}.tls`, problem: "has certificates, but the endpoint uses no TLS", remedy: "Use https://." }]
      : [],
  };
}
