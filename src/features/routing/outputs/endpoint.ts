// Where an output may send.
import { isIP } from "node:net";
import { addressSet, containsAddress, specialRange } from "../../../runtime/addresses.ts";
import { Refusal } from "../../../runtime/problems.ts";
import { OLDER_OTLP_SERVICES, OTLP_SERVICE, PULL_SERVICE, workloadName } from "../api/names.ts";

export const OWN_SERVICES = [OTLP_SERVICE, ...OLDER_OTLP_SERVICES, PULL_SERVICE, workloadName("gateway")];

export interface EndpointRules {
  /** Host globs and CIDRs. */
  readonly allowed: readonly string[] | undefined;
  /** Whether what is not listed is refused, if there is a list. */
  readonly onlyAllowed: boolean;
  /** Where the collectors run, and their Services' addresses. */
  readonly namespace: string;
  readonly ownAddresses: readonly string[];
}

/** The collector is given these parts and never the text, so it cannot read another host out of it than we did. */
export interface Endpoint {
  readonly plaintext: boolean;
  readonly host: string;
  /** `host:port`. */
  readonly authority: string;
  readonly path: string;
  readonly query: string;
}

function matchesGlob(glob: string, host: string): boolean {
  const [first = "", ...rest] = glob.toLowerCase().split("*");
  const last = rest.pop();
  if (last === undefined) return host === first;
  let at = first.length;
  for (const middle of rest) {
    at = host.indexOf(middle, at);
    if (at < 0) return false;
    at += middle.length;
  }
  return host.startsWith(first) && host.endsWith(last) && at <= host.length - last.length;
}

function isOurs(host: string, { namespace, ownAddresses }: EndpointRules): boolean {
  if (isIP(host)) return containsAddress(addressSet(ownAddresses), host);
  const [service = "", inNamespace = namespace, zone = "svc"] = host.split(".");
  return OWN_SERVICES.includes(service) && inNamespace === namespace && zone === "svc";
}

function objectionTo(host: string, rules: EndpointRules): string | undefined {
  const { allowed = [] } = rules;
  if (allowed.some((entry) => entry.toLowerCase() === host || containsAddress(addressSet([entry]), host)))
    return undefined;
  // No glob opens these: `*` is far more likely to mean "anywhere outside".
  const range = specialRange(host);
  if (range) return `is a ${range} address`;
  if (isOurs(host, rules)) return "leads back to the collectors";
  const listed = allowed.some((entry) => matchesGlob(entry, host));
  return rules.onlyAllowed && rules.allowed && !listed ? "is not among the allowed endpoints" : undefined;
}

/** No message repeats the text, which may come from a Secret. @throws Refusal */
export function checkEndpoint(text: string, protocol: "grpc" | "http", field: string, rules: EndpointRules): Endpoint {
  const refuse = (problem: string, remedy: string, reason = "EndpointInvalid"): never => {
    throw new Refusal({ field, problem, remedy }, reason);
  };
  const example = protocol === "grpc" ? "https://otlp.example:4317" : "https://otlp.example:4318";
  const full = protocol === "grpc" && !text.includes("://") ? `https://${text}` : text;
  if (!/^https?:\/\/[^/]/.test(full) || /[\s\\#\p{Cc}]|%(?![\da-f]{2})/iu.test(full) || !URL.canParse(full))
    refuse("is not an http:// or https:// URL", `Write it like ${example}, with no space or line break.`);
  const url = new URL(full);
  const host = url.hostname.replace(/^\[|\]$|\.$/g, "");
  if (!isIP(host) && !/^(?=.{1,253}$)[\w-]+(\.[\w-]+)*$/.test(host))
    refuse("has no valid host", `Write it like ${example}.`);
  if (url.username || url.password)
    refuse("holds a user or a password", "Put them in a Secret, for basic authentication.");
  if (url.port === "0") refuse("has port 0", `Write it like ${example}.`);
  if (protocol === "grpc" && !/^https?:\/\/[^/?]+:\d+$/.test(full))
    refuse("must have a port and no path, for gRPC", `Write it like ${example}, or set protocol: http.`);
  const objection = objectionTo(host, rules);
  if (objection)
    refuse(
      objection,
      "Use another, or have it added to spec.routes.allowedEndpoints of the TelemetryGateway.",
      "EndpointNotAllowed",
    );
  const plaintext = url.protocol === "http:";
  const authority = protocol === "grpc" ? `${url.hostname}:${url.port || (plaintext ? 80 : 443)}` : url.host;
  return { plaintext, host, authority, path: url.pathname, query: url.search };
}

export function urlOf({ plaintext, authority, path, query }: Endpoint): string {
  return `${plaintext ? "http" : "https"}://${authority}${path}${query}`;
}
