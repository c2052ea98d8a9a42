import type { PolicyRule } from "../../../kube/generated/types.ts";
import { type Datasource, FLUENTD_CONFIG, GROUP } from "./names.ts";

export interface ReloaderNeeds {
  readonly datasource: Datasource;
  readonly migration?: boolean;
  /** Lets templates use any namespace's own Secrets. Without it, a team can grant single ones with a Role. */
  readonly secrets?: boolean;
}

const READ = ["get", "list", "watch"];
const CRDS = { apiGroups: ["apiextensions.k8s.io"], resources: ["customresourcedefinitions"] };

/** The cluster-wide rules of the DaemonSet's service account. Fluentd's metadata filter reads Pods and Namespaces too. */
export function reloaderRights({ datasource, migration = false, secrets = false }: ReloaderNeeds): PolicyRule[] {
  const core = (resource: string, verbs: string[]): PolicyRule => ({ apiGroups: [""], resources: [resource], verbs });
  if (datasource === "fs") return [core("namespaces", READ), core("pods", READ)];
  const custom: PolicyRule[] = [
    { apiGroups: [GROUP], resources: [FLUENTD_CONFIG.plural], verbs: READ },
    { apiGroups: [GROUP], resources: [`${FLUENTD_CONFIG.plural}/status`], verbs: ["patch"] },
    { ...CRDS, verbs: ["create"] },
    { ...CRDS, resourceNames: [`${FLUENTD_CONFIG.plural}.${GROUP}`], verbs: ["get", "list", "update"] },
  ];
  return [
    core("namespaces", [...READ, "patch"]),
    core("pods", READ),
    ...(datasource === "crd" ? [] : [core("configmaps", READ)]),
    ...(datasource === "crd" || migration ? custom : []),
    ...(secrets ? [core("secrets", READ)] : []),
  ];
}
