// One bad PEM stops a whole collector, and its `validate` does not notice.
import { createPrivateKey, type KeyObject, X509Certificate } from "node:crypto";
import { type Problem, Refusal } from "../../../runtime/problems.ts";
import type { Expiry } from "../destination.ts";

export interface Pems {
  readonly ca?: string;
  readonly cert?: string;
  readonly key?: string;
}

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g;
const CURVES = ["prime256v1", "secp384r1", "secp521r1"];
const MOST_CHARACTERS = 300 * 1024;
const WARNING_MS = 14 * 24 * 3_600_000;

/** OpenSSL reads more kinds of key than Go does. */
function isUsable({ asymmetricKeyType: type, asymmetricKeyDetails: details }: KeyObject): boolean {
  if (type === "rsa") return (details?.modulusLength ?? 0) >= 1024 && (details?.publicExponent ?? 0n) < 2n ** 31n;
  return type === "ed25519" || (type === "ec" && CURVES.includes(details?.namedCurve ?? ""));
}

/** What is returned was written out again from what was parsed, so the collector gets nothing that went unchecked. @throws Refusal */
export function checkPems({ ca, cert, key }: Pems, field: string): { pems: Pems; expiry?: Expiry } {
  const refuse = (problem: string, remedy: string): never => {
    throw new Refusal({ field, problem, remedy }, "TLSConfigurationInvalid");
  };
  const read = <T>(what: string, text: string, parse: (pem: string) => T | undefined): T => {
    let result: T | undefined;
    try {
      if (text.length <= MOST_CHARACTERS) result = parse(text.replaceAll("\\n", "\n"));
    } catch {
      // OpenSSL's message would not help, and could quote the input.
    }
    return (
      result ??
      refuse(
        `has ${what} that cannot be read`,
        "Give it as unencrypted PEM of up to 300 KiB, with an RSA, P-256, P-384, P-521 or Ed25519 key.",
      )
    );
  };
  const certificates = (pem: string): X509Certificate[] | undefined => {
    const all = (pem.match(CERTIFICATE) ?? []).map((block) => new X509Certificate(block));
    const whole = all.length > 0 && all.length === pem.split("-----BEGIN CERTIFICATE").length - 1;
    return whole && all.every((one) => isUsable(one.publicKey) && !one.serialNumber.startsWith("-")) ? all : undefined;
  };

  if ((cert === undefined) !== (key === undefined))
    refuse("has only one of a certificate and a key", "Give both, or neither.");
  const authorities = ca === undefined ? undefined : read("an authority", ca, certificates);
  const chain = cert === undefined ? undefined : read("a certificate", cert, certificates);
  const privateKey = key === undefined ? undefined : read("a key", key, createPrivateKey);
  if (authorities && !authorities.some((one) => one.ca))
    refuse("has an authority that is not marked as one", "Give the issuer's certificate.");
  if (privateKey && !chain?.[0]?.checkPrivateKey(privateKey))
    refuse("has a key that is not its certificate's", "Give a matching pair.");

  // A bundle serves for as long as any of its authorities does.
  const end = (one: X509Certificate): number => Date.parse(one.validTo);
  const ends = [authorities, chain?.slice(0, 1)].flatMap((some) => (some ? [Math.max(...some.map(end))] : []));
  return {
    pems: {
      ca: authorities?.join(""),
      cert: chain?.join(""),
      key: privateKey?.export({ type: "pkcs8", format: "pem" }).toString(),
    },
    expiry: ends.length > 0 ? { field, at: Math.min(...ends) } : undefined,
  };
}

export function hasExpired(expiry: Expiry | undefined, now: number): boolean {
  return expiry !== undefined && expiry.at <= now;
}

/** A warning in a certificate's last two weeks, and when to look again. @throws Refusal once it has expired. */
export function watchExpiry(expiry: Expiry | undefined, now: number): { warning?: Problem; recheckInMs?: number } {
  if (!expiry) return {};
  const about = (verb: string): Problem => ({
    field: expiry.field,
    problem: `has a certificate that ${verb} on ${new Date(expiry.at).toISOString().slice(0, 10)}`,
    remedy: "Renew it.",
  });
  if (hasExpired(expiry, now)) throw new Refusal(about("expired"), "TLSCertificateExpired");
  const left = expiry.at - now;
  return left <= WARNING_MS
    ? { warning: about("expires"), recheckInMs: left }
    : { recheckInMs: Math.min(left - WARNING_MS, WARNING_MS) };
}
