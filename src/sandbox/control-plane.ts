import type { Client } from "../kube/client.ts";
import { createSigningKey } from "../pki/certificates.ts";
import { AUDIT_LOG, AUDIT_POLICY } from "./audit.ts";
import type { ClusterOptions } from "./cluster-api.ts";
import { AUTHORITY_FILE, issue, writeKeyPair, writeKubeconfig } from "./credentials.ts";
import { API_SERVICE_ADDRESS, LOOPBACK, NODE_ADDRESS, SERVICE_RANGE } from "./network.ts";
import { programPath } from "./programs/index.ts";
import { flagsOf, type Site } from "./site.ts";

export const ADMINISTRATOR = { commonName: "admin", organizations: ["system:masters"] };

const SIGNING_KEY_FILE = "pki/service-accounts.key";
const SERVICE_NAMES = ["", ".default", ".default.svc", ".default.svc.cluster.local"].map((end) => `kubernetes${end}`);

/** Resolves to etcd's URL. It listens on Unix sockets in the cluster's folder, out of other users' reach. */
async function startEtcd(site: Site, options: ClusterOptions): Promise<string> {
  const [clients, peers] = ["unix://etcd:2379", "unix://etcd:2380"];
  const flags = flagsOf({
    "data-dir": site.path("etcd"),
    "listen-client-urls": clients,
    "advertise-client-urls": clients,
    "listen-peer-urls": peers,
    "initial-advertise-peer-urls": peers,
    "initial-cluster": `default=${peers}`,
    "quota-backend-bytes": 8 * 2 ** 30,
    "unsafe-no-fsync": true,
  });
  await site.inner("start", "etcd", [await programPath("etcd", options), ...flags]);
  await site.until("etcd", () => site.inner("probe", { path: site.path("etcd:2379") }));
  return clients;
}

async function nodeFlags(site: Site): Promise<string[]> {
  const { certificate, key } = await writeKeyPair(site, "admin", await issue(site, ADMINISTRATOR));
  return flagsOf({
    "advertise-address": NODE_ADDRESS,
    "kubelet-client-certificate": certificate,
    "kubelet-client-key": key,
    "kubelet-certificate-authority": site.path(AUTHORITY_FILE),
    "kubelet-preferred-address-types": "InternalIP",
  });
}

export async function startApiServer(site: Site, port: number, options: ClusterOptions): Promise<void> {
  const hosts = [LOOPBACK, NODE_ADDRESS, API_SERVICE_ADDRESS, "localhost", ...SERVICE_NAMES];
  const serving = await writeKeyPair(site, "api", await issue(site, { commonName: "kube-apiserver", hosts }));
  const signingKey = createSigningKey();
  const flags = flagsOf({
    "etcd-servers": await startEtcd(site, options),
    "secure-port": port,
    "tls-cert-file": serving.certificate,
    "tls-private-key-file": serving.key,
    "client-ca-file": site.path(AUTHORITY_FILE),
    "service-account-key-file": await site.write("pki/service-accounts.pub", signingKey.publicKey),
    "service-account-signing-key-file": await site.write(SIGNING_KEY_FILE, signingKey.key),
    "service-account-issuer": "https://kubernetes.default.svc",
    "authorization-mode": "Node,RBAC",
    "service-cluster-ip-range": SERVICE_RANGE,
    "allow-privileged": true,
    "audit-policy-file": await site.write("audit-policy.json", AUDIT_POLICY),
    "audit-log-path": await site.write(AUDIT_LOG, ""),
    // In megabytes. The log must never be rotated away from its reader.
    "audit-log-maxsize": 1_000_000,
  });
  const loopbackOnly = { "bind-address": LOOPBACK, "advertise-address": LOOPBACK, "endpoint-reconciler-type": "none" };
  await site.inner("start", "kube-apiserver", [
    await programPath("kube-apiserver", options),
    ...flags,
    ...(site.hasNode ? await nodeFlags(site) : flagsOf(loopbackOnly)),
    // Nothing would make the ServiceAccounts that this plugin insists on.
    ...(options.controllerManager === false ? ["--disable-admission-plugins=ServiceAccount"] : []),
    ...(options.apiServerFlags ?? []),
  ]);
}

export function untilApiServerIsReady(site: Site, client: Client): Promise<void> {
  return site.until("the API server", () => client.text({ method: "GET", path: "/readyz" }));
}

/** The flags of a controller that runs alone and serves nothing. */
export async function controllerFlags(site: Site, name: string, port: number): Promise<string[]> {
  return flagsOf({
    kubeconfig: await writeKubeconfig(site, name, { commonName: `system:${name}` }, port),
    "leader-elect": false,
    "secure-port": 0,
    "kube-api-qps": 200,
    "kube-api-burst": 400,
  });
}

export async function startControllerManager(site: Site, port: number, options: ClusterOptions): Promise<void> {
  const name = "kube-controller-manager";
  const flags = flagsOf({
    "use-service-account-credentials": true,
    "root-ca-file": site.path(AUTHORITY_FILE),
    "service-account-private-key-file": site.path(SIGNING_KEY_FILE),
    "flex-volume-plugin-dir": site.path("flex"),
    // On a busy machine a late heartbeat does not mean that the only node is lost.
    "node-monitor-grace-period": "10m",
  });
  const command = [await programPath(name, options), ...(await controllerFlags(site, name, port)), ...flags];
  await site.inner("start", name, command);
}
