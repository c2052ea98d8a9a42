import { execFileSync } from "node:child_process";
import { generateKeyPairSync, X509Certificate } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { createAuthority, issueLeaf } from "./certificates.ts";
import { renewalTime } from "./renewal.ts";

const HOUR = 3_600_000;
const request = {
  commonName: '#web, "one"\\',
  organizations: ["system:masters", "a+b"],
  hosts: ["Web.example", "*.web.svc", "10.0.0.1", "fd00:0::1", "::1"],
  usages: ["server", "client"],
  lifetimeMs: 3 * HOUR,
};
const authority = await createAuthority({ commonName: "test", lifetimeMs: 24 * HOUR });
const leaf = await issueLeaf(authority, request);
const scratch = mkdtempSync(join(tmpdir(), "pki-"));
afterAll(() => rmSync(scratch, { recursive: true }));

function openssl(command, files) {
  for (const [name, text] of Object.entries(files)) writeFileSync(join(scratch, name), text);
  return execFileSync("openssl", command.split(" "), { cwd: scratch, encoding: "utf8" });
}
const verify = (issuer, issued) =>
  openssl("verify -purpose sslserver -CAfile ca leaf", { ca: issuer.certificate, leaf: issued.certificate });

test("OpenSSL accepts a leaf, for the hosts asked for", () => {
  expect(verify(authority, leaf)).toContain("OK");
  const certificate = new X509Certificate(leaf.certificate);
  expect(certificate.checkHost("web.example")).toBeDefined();
  expect(certificate.checkIP("fd00::1")).toBeDefined();
  expect(certificate.checkIP("10.0.0.2")).toBeUndefined();
});

test.each([
  ["RSA in PKCS#1", "rsa", { modulusLength: 2048 }, "pkcs1"],
  ["P-384 in SEC1", "ec", { namedCurve: "P-384" }, "sec1"],
  ["Ed25519", "ed25519", {}, "pkcs8"],
])("issues from someone else's authority: %s", async (_, type, options, encoding) => {
  const key = generateKeyPairSync(type, options).privateKey.export({ type: encoding, format: "pem" });
  const certificate = openssl("req -x509 -key key -subj /C=DE/O=Theirs/CN=root", { key });
  const issued = await issueLeaf({ certificate, key }, request);
  expect(verify({ certificate }, issued)).toContain("OK");
  expect(renewalTime(issued, certificate, request)).toBeGreaterThan(0);
});

test("says what is wrong with an authority", async () => {
  await expect(issueLeaf({ ...authority, key: leaf.key }, request)).rejects.toThrow("does not belong");
  await expect(issueLeaf({ ...authority, key: "?" }, request)).rejects.toThrow("key is not in unencrypted PEM");
  await expect(issueLeaf(leaf, request)).rejects.toThrow("not that of a CA");
});

test("a leaf is due with a third of its life left, however short that is", async () => {
  for (const lifetimeMs of [6000, 3 * HOUR]) {
    const issued = await issueLeaf(authority, { ...request, lifetimeMs });
    const expiry = Date.parse(new X509Certificate(issued.certificate).validTo);
    expect(renewalTime(issued, authority.certificate, request)).toBe(expiry - lifetimeMs / 3);
  }
});

test("a leaf is due at once when it is not what was asked for", async () => {
  const namesake = await createAuthority({ commonName: "test", lifetimeMs: HOUR });
  expect(renewalTime(leaf, namesake.certificate, request)).toBe(0);
  expect(renewalTime({ ...leaf, key: authority.key }, authority.certificate, request)).toBe(0);
  expect(renewalTime({ ...leaf, certificate: "" }, authority.certificate, request)).toBe(0);
  for (const change of [{ commonName: "x" }, { organizations: [] }, { hosts: ["10.0.0.1"] }, { usages: ["server"] }]) {
    expect(renewalTime(leaf, authority.certificate, { ...request, ...change })).toBe(0);
  }
});
