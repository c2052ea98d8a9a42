// Makes certificate authorities, leaves and signing keys. New keys are P-256, written as PKCS#8.
import { createPrivateKey, generateKeyPairSync, type KeyObject, webcrypto, X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import type * as X509 from "@peculiar/x509";
import { BACKDATE_MS, canonicalHost, USAGE_OIDS } from "./renewal.ts";

/** Both in PEM. */
export interface KeyPair {
  readonly certificate: string;
  readonly key: string;
}

export interface LeafRequest {
  readonly commonName: string;
  readonly organizations?: readonly string[];
  /** DNS names and IP addresses. */
  readonly hosts?: readonly string[];
  readonly usages: readonly ("server" | "client")[];
  readonly lifetimeMs: number;
}

/** How a key signs, by its curve or else its type. */
const SIGNING_ALGORITHMS: Record<string, { name: string; namedCurve?: string; hash?: string }> = {
  prime256v1: { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" },
  secp384r1: { name: "ECDSA", namedCurve: "P-384", hash: "SHA-384" },
  secp521r1: { name: "ECDSA", namedCurve: "P-521", hash: "SHA-512" },
  rsa: { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" },
  ed25519: { name: "Ed25519" },
};

/** The library costs 19 MB, and most runs issue nothing. */
async function loadLibrary(): Promise<typeof X509> {
  await import("reflect-metadata");
  const library: typeof X509 & { default?: typeof X509 } = await import("@peculiar/x509");
  return library.default ?? library;
}

async function signWith(
  key: KeyObject,
): Promise<{ signingKey: webcrypto.CryptoKey; signingAlgorithm: { name: string } }> {
  const type = key.asymmetricKeyDetails?.namedCurve ?? key.asymmetricKeyType ?? "";
  const signingAlgorithm = SIGNING_ALGORITHMS[type];
  if (!signingAlgorithm) throw new Error(`The authority's key is ${type}. Use RSA, P-256, P-384, P-521 or Ed25519.`);
  const der = key.export({ type: "pkcs8", format: "der" });
  return {
    signingKey: await webcrypto.subtle.importKey("pkcs8", der, signingAlgorithm, false, ["sign"]),
    signingAlgorithm,
  };
}

function validity(lifetimeMs: number): { notBefore: Date; notAfter: Date } {
  // Certificates hold whole seconds. Rounding up never shortens a life.
  const now = Math.ceil(Date.now() / 1000) * 1000;
  return { notBefore: new Date(now - BACKDATE_MS), notAfter: new Date(now + lifetimeMs) };
}

function nameOf(x509: typeof X509, commonName: string, organizations: readonly string[] = []): X509.Name {
  // The library reads "#", quotes and backslashes in a bare string as syntax.
  const parts = organizations.map((utf8String) => ({ O: [{ utf8String }] }));
  return new x509.Name([...parts, { CN: [{ utf8String: commonName }] }]);
}

/** A key for signing tokens, with its public half as SPKI. */
export function createSigningKey(): { publicKey: string; key: string } {
  const { publicKey, privateKey } = generateKeyPairSync("ec", {
    namedCurve: "P-256",
    publicKeyEncoding: { type: "spki", format: "pem" },
    privateKeyEncoding: { type: "pkcs8", format: "pem" },
  });
  return { publicKey, key: privateKey };
}

export async function createAuthority(request: Pick<LeafRequest, "commonName" | "lifetimeMs">): Promise<KeyPair> {
  const x509 = await loadLibrary();
  const pair = createSigningKey();
  const publicKey = new x509.PublicKey(pair.publicKey);
  const name = nameOf(x509, request.commonName);
  const { keyCertSign, cRLSign, digitalSignature } = x509.KeyUsageFlags;
  const certificate = await x509.X509CertificateGenerator.create({
    ...validity(request.lifetimeMs),
    ...(await signWith(createPrivateKey(pair.key))),
    subject: name,
    issuer: name,
    publicKey,
    extensions: [
      new x509.BasicConstraintsExtension(true, undefined, true),
      new x509.KeyUsagesExtension(keyCertSign | cRLSign | digitalSignature, true),
      await x509.SubjectKeyIdentifierExtension.create(publicKey),
    ],
  });
  return { certificate: `${certificate.toString("pem")}\n`, key: pair.key };
}

/** The authority may be anyone's: its key may be PKCS#8, PKCS#1 or SEC1, and of a chain the first certificate signs. */
export async function issueLeaf(authority: KeyPair, request: LeafRequest): Promise<KeyPair> {
  const x509 = await loadLibrary();
  const { signer, signerKey } = readAuthority(authority);
  const issuer = new x509.X509Certificate(signer.raw);
  const issuerKeyId = issuer.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;
  const hosts = [...new Set(request.hosts?.map(canonicalHost))];
  const names = hosts.map((value) => ({ type: isIP(value) ? ("ip" as const) : ("dns" as const), value }));
  const { publicKey, key } = createSigningKey();
  const certificate = await x509.X509CertificateGenerator.create({
    ...validity(request.lifetimeMs),
    ...(await signWith(signerKey)),
    subject: nameOf(x509, request.commonName, request.organizations),
    issuer: issuer.subjectName,
    publicKey: new x509.PublicKey(publicKey),
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension(request.usages.map((usage) => USAGE_OIDS[usage])),
      ...(issuerKeyId ? [new x509.AuthorityKeyIdentifierExtension(issuerKeyId)] : []),
      ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(names)] : []),
    ],
  });
  return { certificate: `${certificate.toString("pem")}\n`, key };
}

function readAuthority({ certificate, key }: KeyPair): { signer: X509Certificate; signerKey: KeyObject } {
  const parse = <T>(what: string, read: () => T): T => {
    try {
      return read();
    } catch (cause) {
      throw new Error(`The authority's ${what} is not in unencrypted PEM.`, { cause });
    }
  };
  const signer = parse("certificate", () => new X509Certificate(certificate));
  const signerKey = parse("key", () => createPrivateKey(key));
  if (!signer.ca) throw new Error("The authority's certificate is not that of a CA.");
  if (!signer.checkPrivateKey(signerKey)) throw new Error("The authority's key does not belong to its certificate.");
  return { signer, signerKey };
}
