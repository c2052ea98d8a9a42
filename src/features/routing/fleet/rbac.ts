import type { PolicyRule } from "../../../kube/generated/types.ts";
import { ClusterRole, ClusterRoleBinding, ServiceAccount } from "../../../kube/kinds.ts";
import { type KubeObject, manifest } from "../../../kube/objects.ts";
import { type Role, workloadName } from "../api/names.ts";
import { labelsOf } from "./observed.ts";

function watch(group: string, ...resources: string[]): PolicyRule {
  return { apiGroups: [group], resources, verbs: ["get", "list", "watch"] };
}

const SLICES = watch("discovery.k8s.io", "endpointslices");

export const COLLECTOR_RIGHTS: Readonly<Record<Role, readonly PolicyRule[]>> = {
  gateway: [],
  agent: [watch("", "pods", "nodes")],
  reader: [
    watch("", "pods", "nodes", "services", "persistentvolumes", "persistentvolumeclaims"),
    SLICES,
    { apiGroups: [""], resources: ["nodes/stats", "nodes/pods"], verbs: ["get"] },
  ],
  cluster: [
    watch(
      "",
      "pods",
      "nodes",
      "services",
      "namespaces",
      "replicationcontrollers",
      "resourcequotas",
      "persistentvolumes",
      "persistentvolumeclaims",
    ),
    SLICES,
    watch("apps", "daemonsets", "deployments", "replicasets", "statefulsets"),
    watch("batch", "jobs", "cronjobs"),
    watch("autoscaling", "horizontalpodautoscalers"),
  ],
};

export function identityOf(role: Role, namespace: string): KubeObject[] {
  const labels = labelsOf(role);
  const name = workloadName(role);
  const account = manifest(ServiceAccount, { metadata: { name, namespace, labels } });
  const rules = [...COLLECTOR_RIGHTS[role]];
  if (rules.length === 0) return [account];
  const metadata = { name: `signalbox:${namespace}:${name}`, labels };
  return [
    account,
    manifest(ClusterRole, { metadata, rules }),
    manifest(ClusterRoleBinding, {
      metadata,
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: ClusterRole.kind, name: metadata.name },
      subjects: [{ kind: ServiceAccount.kind, name, namespace }],
    }),
  ];
}
