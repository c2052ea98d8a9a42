// The names of a tenant's objects. Each starts with the tenant's cluster name.
import type { KubeObject, Labels } from "../../../kube/objects.ts";

/** The three components, as the fields of a NestedControlPlane call them, in the order in which they are upgraded. */
export const ROLES = ["etcd", "apiserver", "controllerManager"] as const;
export type Role = (typeof ROLES)[number];

export interface Tenant {
  readonly namespace: string;
  readonly clusterName: string;
}

export const CLUSTER_NAME_LABEL = "cluster.x-k8s.io/cluster-name";
export const PART_OF_LABEL = "app.kubernetes.io/part-of";
export const PART_OF = "nested-control-plane";
export const VERSION_LABEL = "app.kubernetes.io/version";
/** The one label that a component's StatefulSet selects on. Its value is the name of the component's resource. */
export const COMPONENT_NAME_LABEL = "component-name";

/** Annotation on a control plane: do not wait for a Cluster. */
export const STANDALONE = "signalbox.dev/standalone";
/** Annotation on a control plane: every component is stopped while a snapshot is restored. */
export const RESTORING = "signalbox.dev/restoring";
export const CLUSTER_API_PAUSED = "cluster.x-k8s.io/paused";

export const API_PORT = 6443;
export const ETCD_CLIENT_PORT = 2379;
export const ETCD_PEER_PORT = 2380;
export const ETCD_VOLUME = "data";
/** Those that an etcd member can have. */
export const MEMBER_ORDINALS: readonly number[] = [0, 1, 2, 3, 4];

export const ROLE_NAMES: Readonly<Record<Role, string>> = {
  etcd: "etcd",
  apiserver: "apiserver",
  controllerManager: "controller-manager",
};

const SECRET_SUFFIXES = {
  clusterAuthority: "ca",
  etcdAuthority: "etcd",
  proxyAuthority: "proxy",
  serviceAccountKey: "sa",
  serving: "apiserver-client",
  kubeletClient: "kubelet-client",
  proxyClient: "proxy-client",
  etcdMember: "etcd-client",
  etcdAdmin: "etcd-health-client",
  metricsClient: "metrics-client",
  controllerManager: "controller-manager-kubeconfig",
  kubeconfig: "kubeconfig",
} as const;

export type SecretRole = keyof typeof SECRET_SUFFIXES;

export const SECRET_ROLES = Object.keys(SECRET_SUFFIXES) as readonly SecretRole[];

export function secretName({ clusterName }: Tenant, secret: SecretRole): string {
  return `${clusterName}-${SECRET_SUFFIXES[secret]}`;
}

/** The name of a component's StatefulSet and Service, and of the component itself where it is a default one. */
export function workloadName({ clusterName }: Tenant, role: Role): string {
  return `${clusterName}-${ROLE_NAMES[role]}`;
}

export function etcdClientService(tenant: Tenant): string {
  return `${workloadName(tenant, "etcd")}-client`;
}

export function serviceHost({ namespace }: Tenant, service: string): string {
  return `${service}.${namespace}.svc`;
}

/** The name of an etcd member, and of its Pod. */
export function memberName(tenant: Tenant, ordinal: number): string {
  return `${workloadName(tenant, "etcd")}-${ordinal}`;
}

export function memberHost(tenant: Tenant, pod: string): string {
  return `${pod}.${serviceHost(tenant, workloadName(tenant, "etcd"))}`;
}

export function peerUrl(tenant: Tenant, pod: string): string {
  return `https://${memberHost(tenant, pod)}:${ETCD_PEER_PORT}`;
}

export function claimName(tenant: Tenant, ordinal: number): string {
  return `${ETCD_VOLUME}-${memberName(tenant, ordinal)}`;
}

/** Labels alone do not tell: a copy of a claim, such as a backup, has them too. */
export function isMemberClaim(tenant: Tenant, { metadata }: KubeObject): boolean {
  return MEMBER_ORDINALS.some((ordinal) => claimName(tenant, ordinal) === metadata.name);
}

/** The number at the end of a StatefulSet's Pod's or claim's name. */
export function ordinalOf(name: string): number {
  return Number(name.slice(name.lastIndexOf("-") + 1));
}

export function tenantLabels({ clusterName }: Tenant): Labels {
  return { [PART_OF_LABEL]: PART_OF, [CLUSTER_NAME_LABEL]: clusterName };
}

/** They pick one component's Pods and volumes among all that share a namespace. */
export function roleLabels(tenant: Tenant, role: Role): Labels {
  return { ...tenantLabels(tenant), "app.kubernetes.io/component": ROLE_NAMES[role] };
}
