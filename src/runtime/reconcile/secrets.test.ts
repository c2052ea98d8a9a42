import { expect, test } from "vitest";
import { createAuthority } from "../../pki/certificates.ts";
import { fill, keyPairData } from "./secrets.ts";

test("a leaf that would be due again at once is not stored", async () => {
  const data = keyPairData(await createAuthority({ commonName: "ca", lifetimeMs: 3_600_000 }));
  const leafFor = (host) =>
    fill(
      { type: "leaf", issuer: "ca", commonName: "leaf", hosts: [host], usages: ["server"], lifetimeMs: 3_600_000 },
      { name: "leaf", issuer: async () => ({ data }) },
    );
  expect((await leafFor("a.example")).renewAt).toBeGreaterThan(Date.now());
  await expect(leafFor("a.example, b.example")).rejects.toThrow("cannot be put in a certificate");
});
