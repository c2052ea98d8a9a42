// Makes what a `Material` describes, keeping whatever the live Secret has that is still good.
import { randomBytes } from "node:crypto";
import type { Secret } from "../../kube/kinds.ts";
import { secretData, secretText } from "../../kube/secrets.ts";
import type { KeyPair } from "../../pki/certificates.ts";
import { renewalTime } from "../../pki/renewal.ts";
import type { Leaf, Material } from "../material.ts";
import { Refusal, Waiting } from "../problems.ts";

export interface Surroundings {
  readonly name: string;
  readonly live: Secret | undefined;
  issuer(name: string): Promise<Secret | undefined>;
  /** Whether a leaf that this Secret issued still exists. */
  hasIssued(): boolean;
}

export interface Filling {
  /** Encoded as a Secret's `data`. */
  readonly data: Record<string, string>;
  /** When to look again, in milliseconds since the epoch. */
  readonly renewAt?: number;
}

const certificates = (): Promise<typeof import("../../pki/certificates.ts")> => import("../../pki/certificates.ts");

export function keyPairOf(secret: Secret | undefined): KeyPair | undefined {
  const [certificate, key] = [secretText(secret, "tls.crt"), secretText(secret, "tls.key")];
  return certificate && key ? { certificate, key } : undefined;
}

export function keyPairData({ certificate, key }: KeyPair): Record<string, string> {
  return secretData({ "tls.crt": certificate, "tls.key": key });
}

async function fillLeaf(leaf: Leaf, { live, issuer }: Surroundings): Promise<Filling> {
  const authority = keyPairOf(await issuer(leaf.issuer));
  if (!authority)
    throw new Waiting(
      "IssuerMissing",
      `Secret ${leaf.issuer} must hold a certificate authority under tls.crt and tls.key.`,
    );
  const dueAt = (pair: KeyPair): number => renewalTime(pair, authority.certificate, leaf);
  const existing = keyPairOf(live);
  const pair =
    existing && dueAt(existing) > Date.now() ? existing : await (await certificates()).issueLeaf(authority, leaf);
  // Storing it would make every pass issue another, without pause.
  if (dueAt(pair) === 0) throw new Error(`The names asked for cannot be put in a certificate for ${leaf.commonName}.`);
  const extras = leaf.extras?.({ ...pair, authority: authority.certificate });
  return {
    data: { ...keyPairData(pair), ...secretData({ "ca.crt": authority.certificate, ...extras }) },
    renewAt: dueAt(pair),
  };
}

export async function fill(material: Material, surroundings: Surroundings): Promise<Filling> {
  const { live, name, hasIssued } = surroundings;
  if (material.type === "leaf") return fillLeaf(material, surroundings);
  if (material.type === "password") {
    const fresh = (): string =>
      randomBytes(material.bytes).toString("base64").replaceAll("+", "-").replaceAll("/", "_");
    return { data: secretData({ [material.key]: secretText(live, material.key) || fresh() }) };
  }
  const existing = keyPairOf(live);
  if (existing) return { data: keyPairData(existing) };
  if (material.type === "signing-key") {
    const { publicKey, key } = (await certificates()).createSigningKey();
    return { data: keyPairData({ certificate: publicKey, key }) };
  }
  if (live || hasIssued()) {
    const remedy = "Restore it from a backup, or delete it and the Secrets that it issued to start afresh.";
    throw new Refusal(
      { field: `Secret ${name}`, problem: "held a certificate authority that is now lost", remedy },
      "AuthorityLost",
    );
  }
  return { data: keyPairData(await (await certificates()).createAuthority(material)) };
}
