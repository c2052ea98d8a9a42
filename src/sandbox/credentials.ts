import { readFile } from "node:fs/promises";
import { kubeconfigText } from "../kube/kubeconfig-text.ts";
import { createAuthority, issueLeaf, type KeyPair, type LeafRequest } from "../pki/certificates.ts";
import { LOOPBACK } from "./network.ts";
import type { Site } from "./site.ts";

const LIFETIME_MS = 365 * 24 * 3_600_000;

export const AUTHORITY_FILE = "pki/ca.crt";
export const CONTEXT_NAME = "signalbox-sandbox";

export type Subject = Pick<LeafRequest, "commonName" | "organizations" | "hosts">;

/** Resolves to the paths of the two files. */
export async function writeKeyPair(site: Site, name: string, { certificate, key }: KeyPair): Promise<KeyPair> {
  return {
    certificate: await site.write(`pki/${name}.crt`, certificate),
    key: await site.write(`pki/${name}.key`, key),
  };
}

export async function writeAuthority(site: Site): Promise<void> {
  await writeKeyPair(site, "ca", await createAuthority({ commonName: CONTEXT_NAME, lifetimeMs: LIFETIME_MS }));
}

export async function issue(site: Site, subject: Subject): Promise<KeyPair> {
  const certificate = await readFile(site.path(AUTHORITY_FILE), "utf8");
  const key = await readFile(site.path("pki/ca.key"), "utf8");
  const usages = subject.hosts ? (["server", "client"] as const) : (["client"] as const);
  return issueLeaf({ certificate, key }, { ...subject, usages, lifetimeMs: LIFETIME_MS });
}

/** Resolves to the path of a kubeconfig for the API server at a loopback port. */
export async function writeKubeconfig(site: Site, name: string, subject: Subject, port: number): Promise<string> {
  const text = kubeconfigText({
    ...(await issue(site, subject)),
    server: `https://${LOOPBACK}:${port}`,
    authority: await readFile(site.path(AUTHORITY_FILE), "utf8"),
    clusterName: CONTEXT_NAME,
    contextName: CONTEXT_NAME,
    userName: subject.commonName,
  });
  return site.write(`${name}.kubeconfig`, text);
}
