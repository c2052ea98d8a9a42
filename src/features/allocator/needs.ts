// The rights that the allocator's Pods need. Nobody grants them automatically, so the status names those that are missing.
import type { JsonObject } from "../../kube/json.ts";
import { fromLabelSelector } from "../../kube/selectors.ts";
import { distinctRights, type Right } from "../../workloads/otel/rights.ts";
import { listAt, mapAt } from "../collector/api/config.ts";
import type { AllocatorSpec } from "./api/resource.ts";

/** `resource.group`, as kubectl writes it. */
const ROLE_RESOURCES = new Map([
  ["pod", ["pods"]],
  ["service", ["services"]],
  ["endpoints", ["endpoints", "services", "pods"]],
  ["endpointslice", ["endpointslices.discovery.k8s.io", "services", "pods"]],
  ["ingress", ["ingresses.networking.k8s.io"]],
  ["node", ["nodes"]],
]);

const CLUSTER_SCOPED = ["nodes", "namespaces"];

/** In every namespace if none is given. */
function watching(resources: readonly string[], namespaces: readonly unknown[] = []): Right[] {
  return resources.flatMap((name) => {
    const [resource = "", ...group] = name.split(".");
    const scopes = namespaces.length === 0 || CLUSTER_SCOPED.includes(name) ? [undefined] : namespaces.map(String);
    return scopes.flatMap((namespace) =>
      ["list", "watch"].map((verb) => ({ verb, group: group.join("."), resource, namespace })),
    );
  });
}

function jobRights(job: JsonObject, ownNamespace: string): Right[] {
  return listAt(job, "kubernetes_sd_configs").flatMap((entry) => {
    const block = mapAt(entry);
    if (block.api_server || block.kubeconfig_file) return [];
    const own = mapAt(block, "namespaces").own_namespace ? [ownNamespace] : [];
    return watching(ROLE_RESOURCES.get(String(block.role)) ?? [], [...listAt(block, "namespaces", "names"), ...own]);
  });
}

function monitorRights({ prometheusCR: given }: AllocatorSpec): Right[] {
  if (!given?.enabled) return [];
  const kinds = [
    ["serviceMonitor", ROLE_RESOURCES.get("endpointslice")],
    ["podMonitor", ROLE_RESOURCES.get("pod")],
    ["probe"],
    ["scrapeConfig"],
  ] as const;
  return kinds.flatMap(([kind, targets = []]) => {
    if (!given[`${kind}Selector`]) return [];
    const namespaces = fromLabelSelector(given[`${kind}NamespaceSelector`]).length > 0 ? ["namespaces"] : [];
    return watching([`${kind.toLowerCase()}s.monitoring.coreos.com`, ...targets, ...namespaces], given.allowNamespaces);
  });
}

export function neededRights(spec: AllocatorSpec, jobs: readonly JsonObject[], namespace: string): Right[] {
  return distinctRights([
    ...watching(["pods"], [namespace]),
    ...monitorRights(spec),
    ...jobs.flatMap((job) => jobRights(job, namespace)),
  ]);
}
