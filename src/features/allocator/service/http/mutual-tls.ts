import { X509Certificate } from "node:crypto";
import { readFile } from "node:fs/promises";
import type { RequestListener } from "node:http";
import { createServer, type Server } from "node:https";
import { dirname } from "node:path";
import { createSecureContext, type SecureContextOptions } from "node:tls";
import { messageOf } from "../../../../kube/errors.ts";
import { sameJson } from "../../../../kube/json.ts";
import type { HttpsSettings } from "../config/settings.ts";
import type { ProblemList } from "../problems.ts";
import { repeat } from "../repeat.ts";

const POLL_MS = 10_000;

async function readMaterial(paths: readonly string[]): Promise<SecureContextOptions> {
  try {
    const [ca = "", cert, key] = await Promise.all(paths.map((path) => readFile(path, "utf8")));
    // Given no authority, Node would trust the public ones, and with them any client that has a public certificate.
    new X509Certificate(ca);
    const material = { ca, cert, key, minVersion: "TLSv1.2" } as const;
    if (!cert || !key) throw new Error("the certificate or its key is empty");
    createSecureContext(material);
    return material;
  } catch (cause) {
    throw new Error(`The files ${paths.join(", ")} cannot be used for HTTPS: ${messageOf(cause)}.`, { cause });
  }
}

/** A server that admits only clients of the authority, and takes up new files without a restart. */
export async function mutualTlsServer(
  settings: HttpsSettings,
  listener: RequestListener,
  problems: ProblemList,
  signal: AbortSignal,
): Promise<Server> {
  const paths = [settings.ca_file_path, settings.tls_cert_file_path, settings.tls_key_file_path];
  let material = await readMaterial(paths);
  const server = createServer({ ...material, requestCert: true, rejectUnauthorized: true }, listener);
  void repeat({ intervalMs: POLL_MS, directories: paths.map((path) => dirname(path)), signal }, async () => {
    try {
      const fresh = await readMaterial(paths);
      if (!sameJson(fresh, material)) server.setSecureContext(fresh);
      material = fresh;
      problems.set("https", []);
      return true;
    } catch (error) {
      problems.set("https", [`${messageOf(error)} The last good ones are still in use.`]);
      return false;
    }
  });
  return server;
}
