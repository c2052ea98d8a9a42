// Decides when a leaf is due. This runs on every reconcile, so it uses nothing but node:crypto.
import { createPrivateKey, X509Certificate } from "node:crypto";
import { isIPv6, SocketAddress } from "node:net";
import type { KeyPair, LeafRequest } from "./certificates.ts";

/** Certificates are valid from this long before they are issued, for the sake of clocks that run behind. */
export const BACKDATE_MS = 5 * 60_000;

export const USAGE_OIDS = { server: "1.3.6.1.5.5.7.3.1", client: "1.3.6.1.5.5.7.3.2" } as const;

export function canonicalHost(host: string): string {
  return isIPv6(host) ? new SocketAddress({ address: host, family: "ipv6" }).address : host.toLowerCase();
}

function sameSet(a: readonly string[] = [], b: readonly string[] = []): boolean {
  return a.every((item) => b.includes(item)) && b.every((item) => a.includes(item));
}

function describes(request: LeafRequest, certificate: X509Certificate): boolean {
  const { CN, O = [] } = certificate.toLegacyObject().subject;
  const hosts = certificate.subjectAltName?.split(", ").map((name) => name.slice(name.indexOf(":") + 1));
  const usages = request.usages.map((usage) => USAGE_OIDS[usage]);
  return (
    CN === request.commonName &&
    sameSet([O].flat(), request.organizations) &&
    sameSet(hosts?.map(canonicalHost), request.hosts?.map(canonicalHost)) &&
    sameSet(certificate.keyUsage, usages)
  );
}

/**
 * When two thirds of the leaf's life will have passed, in milliseconds since the epoch. It is 0 if the leaf cannot be
 * read, does not match its key, was signed by another authority, or is not what the request describes.
 */
export function renewalTime(leaf: KeyPair, authorityCertificate: string, request: LeafRequest): number {
  try {
    const certificate = new X509Certificate(leaf.certificate);
    const authority = new X509Certificate(authorityCertificate);
    const sound =
      certificate.checkPrivateKey(createPrivateKey(leaf.key)) &&
      certificate.checkIssued(authority) &&
      certificate.verify(authority.publicKey) &&
      describes(request, certificate);
    if (!sound) return 0;
    const expiry = Date.parse(certificate.validTo);
    const issued = Math.min(Date.parse(certificate.validFrom) + BACKDATE_MS, expiry);
    return Math.round(issued + ((expiry - issued) * 2) / 3);
  } catch {
    return 0;
  }
}
