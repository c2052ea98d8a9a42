import type { Client } from "../../kube/client.ts";
import { tolerate } from "../../kube/errors.ts";
import { Secret } from "../../kube/kinds.ts";
import { manifest, type ObjectKey } from "../../kube/objects.ts";
import { secretData, secretText } from "../../kube/secrets.ts";
import type { KeyPair, LeafRequest } from "../../pki/certificates.ts";
import { renewalTime } from "../../pki/renewal.ts";
import { ROLE } from "../keys.ts";
import { keyPairData, keyPairOf } from "../reconcile/secrets.ts";

const AUTHORITY_LIFETIME_MS = 30 * 365 * 24 * 3600 * 1000;

export interface ServingIdentity extends KeyPair {
  readonly authority: string;
  /** Milliseconds since the epoch. */
  readonly renewAt: number;
}

/** The certificate that every replica serves, from their shared Secret. Whichever finds it missing or due issues it. */
export async function servingIdentity(client: Client, key: ObjectKey, request: LeafRequest): Promise<ServingIdentity> {
  for (;;) {
    const secret = await client.get(Secret, key);
    const [certificate, authorityKey] = [secretText(secret, "ca.crt"), secretText(secret, "ca.key")];
    const leaf = keyPairOf(secret);
    const renewAt = leaf && certificate ? renewalTime(leaf, certificate, request) : 0;
    if (leaf && certificate && renewAt > Date.now()) return { ...leaf, authority: certificate, renewAt };

    const { createAuthority, issueLeaf } = await import("../../pki/certificates.ts");
    const authority =
      certificate && authorityKey
        ? { certificate, key: authorityKey }
        : await createAuthority({ commonName: "Signalbox webhooks", lifetimeMs: AUTHORITY_LIFETIME_MS });
    const issued = await issueLeaf(authority, request);
    const data = {
      ...keyPairData(issued),
      ...secretData({ "ca.crt": authority.certificate, "ca.key": authority.key }),
    };
    const metadata = secret?.metadata ?? { ...key, labels: { [ROLE]: "webhook" } };
    const wanted = manifest(Secret, { metadata, type: secret?.type ?? "kubernetes.io/tls", data });
    const written = await (secret ? client.replace(Secret, wanted) : client.create(Secret, wanted)).catch(
      tolerate(409),
    );
    if (written)
      return {
        ...issued,
        authority: authority.certificate,
        renewAt: renewalTime(issued, authority.certificate, request),
      };
  }
}
