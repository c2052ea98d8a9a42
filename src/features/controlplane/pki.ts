// A tenant's Secrets: three authorities, the key that signs tokens, the leaves and two kubeconfigs.
import { X509Certificate } from "node:crypto";
import { isIP, isIPv6 } from "node:net";
import { Secret } from "../../kube/kinds.ts";
import { kubeconfigText } from "../../kube/kubeconfig-text.ts";
import { manifest, timestamp } from "../../kube/objects.ts";
import { secretData, secretText } from "../../kube/secrets.ts";
import { parseDuration } from "../../kube/time.ts";
import { formatYaml } from "../../kube/yaml.ts";
import type { ChildSpec } from "../../runtime/controller.ts";
import type { Leaf, Material } from "../../runtime/material.ts";
import type { Problem } from "../../runtime/problems.ts";
import type { View } from "../../runtime/view.ts";
import { firstServiceAddress } from "./api/cidr.ts";
import { type Endpoint, isHost } from "./api/common.ts";
import {
  API_PORT,
  etcdClientService,
  memberHost,
  SECRET_ROLES,
  type SecretRole,
  secretName,
  serviceHost,
  type Tenant,
  tenantLabels,
  workloadName,
} from "./api/names.ts";
import { knownEndpoint } from "./cluster-api.ts";
import type { Plane } from "./plane.ts";

const YEAR_MS = 365 * 24 * 3_600_000;
const AUTHORITY: Material = { type: "authority", commonName: "kubernetes", lifetimeMs: 10 * YEAR_MS };
const MASTERS = ["system:masters"];

/** The key of a kubeconfig in its Secret. */
export const KUBECONFIG_KEY = "value";

/** Etcd's data is of no use without these, so they are kept for as long as it is. */
export const RETAINED_SECRETS: readonly SecretRole[] = [
  "clusterAuthority",
  "etcdAuthority",
  "proxyAuthority",
  "serviceAccountKey",
];

export function httpsUrl({ host, port }: Endpoint): string {
  return `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

function apiService(plane: Plane): string {
  return plane.components.apiserver?.status?.apiserverService?.name ?? workloadName(plane, "apiserver");
}

function insideEndpoint(plane: Plane): Endpoint {
  return { host: serviceHost(plane, apiService(plane)), port: API_PORT };
}

/** The address that the tenant's users get. */
export function endpointOf(plane: Plane): Endpoint {
  return plane.statedEndpoint ?? knownEndpoint(plane.components.apiserver?.status?.endpoint) ?? insideEndpoint(plane);
}

function servingHosts(plane: Plane): string[] {
  const { apiserver } = plane.components;
  const service = apiService(plane);
  const hosts = [
    ...["kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"],
    ...[service, `${service}.${plane.namespace}`, serviceHost(plane, service)],
    ...[`${serviceHost(plane, service)}.cluster.local`, "localhost", "127.0.0.1"],
    firstServiceAddress(plane.serviceCidr.inUse),
    plane.statedEndpoint?.host,
    // A host that is known beforehand goes into the first certificate, which spares the API server a restart.
    plane.spec.components?.apiserver?.service?.host,
    apiserver?.spec?.service?.host,
    apiserver?.status?.endpoint?.host,
    ...(plane.spec.certificates?.extraHosts ?? []),
  ];
  return [...new Set(hosts.flatMap((host) => (host && isHost(host) ? [host] : [])))];
}

/** It names the files beside it, which the controller manager reads again when they are renewed. */
function controllerManagerKubeconfig(plane: Plane): string {
  const cluster = {
    server: httpsUrl(insideEndpoint(plane)),
    "certificate-authority": "ca.crt",
    "tls-server-name": "kubernetes",
  };
  return formatYaml({
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: "tenant", cluster }],
    users: [{ name: "controller-manager", user: { "client-certificate": "tls.crt", "client-key": "tls.key" } }],
    contexts: [{ name: "tenant", context: { cluster: "tenant", user: "controller-manager" } }],
    "current-context": "tenant",
  });
}

function materials(plane: Plane): Record<SecretRole, Material | undefined> {
  const { clusterName, namespace, spec } = plane;
  const lifetimeMs = parseDuration(spec.certificates?.lifetime ?? "") ?? YEAR_MS;
  const leaf = (issuer: SecretRole, commonName: string, more?: Partial<Leaf>): Leaf => ({
    type: "leaf",
    issuer: secretName(plane, issuer),
    commonName,
    usages: ["client"],
    lifetimeMs,
    ...more,
  });
  const names = { clusterName, userName: `${clusterName}-admin`, contextName: `${clusterName}-admin@${clusterName}` };
  return {
    clusterAuthority: AUTHORITY,
    etcdAuthority: AUTHORITY,
    proxyAuthority: AUTHORITY,
    serviceAccountKey: { type: "signing-key" },
    serving: leaf("clusterAuthority", "kube-apiserver", { usages: ["server"], hosts: servingHosts(plane) }),
    // VirtualCluster's node agent reads the tenant's namespace from this name.
    kubeletClient: leaf("clusterAuthority", namespace, { organizations: MASTERS }),
    proxyClient: leaf("proxyAuthority", "front-proxy-client"),
    etcdMember: leaf("etcdAuthority", "kube-etcd", {
      usages: ["server", "client"],
      hosts: [memberHost(plane, "*"), serviceHost(plane, etcdClientService(plane)), "127.0.0.1"],
    }),
    etcdAdmin: leaf("etcdAuthority", "kube-etcd-healthcheck-client", { organizations: MASTERS }),
    metricsClient: spec.metrics?.enabled
      ? leaf("clusterAuthority", "signalbox-metrics", { organizations: ["system:monitoring"] })
      : undefined,
    controllerManager: leaf("clusterAuthority", "system:kube-controller-manager"),
    kubeconfig: leaf("clusterAuthority", "kubernetes-admin", {
      organizations: MASTERS,
      extras: (issued) => ({
        [KUBECONFIG_KEY]: kubeconfigText({ ...issued, ...names, server: httpsUrl(endpointOf(plane)) }),
      }),
    }),
  };
}

/** Authorities come before their leaves. A Secret that the user has made under one of the names is used as it is. */
export function secretsOf(plane: Plane): ChildSpec[] {
  const all = materials(plane);
  return SECRET_ROLES.filter((role) => all[role]).map((role) => ({
    object: manifest(Secret, {
      metadata: { name: secretName(plane, role), namespace: plane.namespace, labels: tenantLabels(plane) },
      type: "cluster.x-k8s.io/secret",
      ...(role === "controllerManager" && {
        data: secretData({ [KUBECONFIG_KEY]: controllerManagerKubeconfig(plane) }),
      }),
    }),
    material: all[role],
    ifUnowned: "respect",
    lifetime: RETAINED_SECRETS.includes(role) ? "retained" : "owned",
  }));
}

/** Undefined if the Secret is missing or holds no certificate. */
export function certificateOf(tenant: Tenant, role: SecretRole, view: View): X509Certificate | undefined {
  const pem = secretText(view.get(Secret, { namespace: tenant.namespace, name: secretName(tenant, role) }), "tls.crt");
  try {
    return pem ? new X509Certificate(pem) : undefined;
  } catch {
    return undefined;
  }
}

export function firstExpiry(tenant: Tenant, view: View): string | undefined {
  const expiries = SECRET_ROLES.flatMap((role) => certificateOf(tenant, role, view)?.validTo ?? []).map(Date.parse);
  return expiries.length > 0 ? timestamp(Math.min(...expiries)) : undefined;
}

/** Only a certificate that the user supplied can lack the endpoint. */
export function uncoveredEndpoint(plane: Plane, view: View): Problem[] {
  const certificate = certificateOf(plane, "serving", view);
  const { host } = endpointOf(plane);
  if (!certificate || (isIP(host) ? certificate.checkIP(host) : certificate.checkHost(host))) return [];
  return [
    {
      field: `Secret ${secretName(plane, "serving")}`,
      problem: `holds a certificate that is not valid for ${host}`,
      remedy: "Add that name to it, or delete the Secret to have one issued.",
    },
  ];
}
