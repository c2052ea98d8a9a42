// A collector that cannot rebuild one job's TLS client takes up no new job of anybody's, so bad material stops here.
import { createPrivateKey, X509Certificate } from "node:crypto";
import type { HttpClient } from "../config/http-client.ts";

type Tls = NonNullable<HttpClient["tls_config"]>;

/** OpenSSL's own message is of no use to a monitor's author. */
function holds(check: () => unknown): boolean {
  try {
    return Boolean(check());
  } catch {
    return false;
  }
}

function faultOf({ ca, cert, key, min_version, max_version }: Tls): string | undefined {
  if (ca && !holds(() => new X509Certificate(ca))) return "has a ca that is not a PEM certificate";
  if (cert && !holds(() => new X509Certificate(cert))) return "has a cert that is not a PEM certificate";
  if (cert && key && !holds(() => new X509Certificate(cert).checkPrivateKey(createPrivateKey(key))))
    return "has a keySecret that is not the certificate's key";
  return min_version && max_version && min_version > max_version ? "has a minVersion above its maxVersion" : undefined;
}

export function tlsFaults({ tls_config, oauth2 }: HttpClient): { field: string; problem: string }[] {
  return Object.entries({ tlsConfig: tls_config, "oauth2.tlsConfig": oauth2?.tls_config }).flatMap(([field, tls]) => {
    const problem = tls && faultOf(tls);
    return problem ? [{ field, problem }] : [];
  });
}
