// The metrics of the `runtime` input. A name that its receiver does not know would stop the collector.

interface Catalogue {
  readonly standard: readonly string[];
  /** Off unless asked for. */
  readonly optional: readonly string[];
}

/** Every combination, joined by dots. Each part lists its alternatives between spaces. */
function names(...parts: string[]): string[] {
  return parts
    .map((part) => part.split(" "))
    .reduce((heads, tails) => heads.flatMap((head) => tails.map((tail) => `${head}.${tail}`)));
}

const MEASURED = "container k8s.pod k8s.node";

export const KUBELET_METRICS: Catalogue = {
  standard: [
    ...names(MEASURED, "cpu", "time usage"),
    ...names(MEASURED, "filesystem", "available capacity usage"),
    ...names(MEASURED, "memory", "available major_page_faults page_faults rss usage working_set"),
    ...names("k8s.pod k8s.node", "network", "errors io"),
    ...names("k8s.volume", "available capacity inodes inodes.free inodes.used"),
  ],
  optional: [
    ...names(MEASURED, "uptime"),
    ...names("k8s.container k8s.pod", "cpu memory", "node.utilization"),
    ...names(
      "k8s.container k8s.pod",
      "cpu_limit_utilization cpu_request_utilization memory_limit_utilization memory_request_utilization",
    ),
    ...names("k8s.node", "filesystem.inode.count filesystem.inode.free pid.limit pid.usage"),
    ...names("k8s.node.system_container", "cpu.time cpu.usage memory.usage memory.working_set"),
    ...names("k8s", "container.ephemeral_storage.usage pod.volume.usage"),
  ],
};

export const CLUSTER_METRICS: Catalogue = {
  standard: [
    ...names("k8s.container", "cpu_limit cpu_request memory_limit memory_request ready restarts"),
    ...names("k8s.container", "storage_limit storage_request ephemeralstorage_limit ephemeralstorage_request"),
    ...names("k8s.daemonset", "current_scheduled_nodes desired_scheduled_nodes misscheduled_nodes ready_nodes"),
    ...names("k8s", "deployment replicaset replication_controller", "available desired"),
    ...names("k8s.hpa", "current_replicas desired_replicas max_replicas min_replicas"),
    ...names("k8s.job", "active_pods desired_successful_pods failed_pods max_parallel_pods successful_pods"),
    ...names("k8s.statefulset", "current_pods desired_pods ready_pods updated_pods"),
    ...names("k8s", "cronjob.active_jobs namespace.phase pod.phase resource_quota.hard_limit resource_quota.used"),
  ],
  optional: [
    ...names("k8s.container.status", "reason state"),
    ...names("k8s", "persistentvolume persistentvolumeclaim", "status.phase storage.capacity"),
    ...names("k8s.service", "endpoint.count load_balancer.ingress.count"),
    ...names("k8s", "node.condition persistentvolumeclaim.storage.request pod.status_reason statefulset.pod.available"),
  ],
};

const STANDARD = [...KUBELET_METRICS.standard, ...CLUSTER_METRICS.standard];

export const RUNTIME_METRICS = [...STANDARD, ...KUBELET_METRICS.optional, ...CLUSTER_METRICS.optional];

/** What is reported about a kind of thing, such as `pod`, without being asked for by name. */
export function standardMetricsOf(resource: string): string[] {
  return STANDARD.filter((name) => name.replace(/^k8s\./, "").startsWith(`${resource}.`));
}
