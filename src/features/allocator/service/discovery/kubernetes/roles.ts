// How each role makes targets from summaries.
import type { KubernetesConfig, RoleName } from "../../config/discovery.ts";
import { joinHostPort, Layer, labelIn, sharedLayer, type Target } from "../../labels.ts";
import type { Summary } from "../../store.ts";
import {
  type BackendsSummary,
  ENDPOINTS,
  INGRESSES,
  JOBS,
  META,
  NAMESPACES,
  NODES,
  namespaceLayer,
  PODS,
  type PodSummary,
  REPLICA_SETS,
  SERVICES,
  type SelfContained,
  SLICES,
} from "./summaries.ts";

/** Looks up another object. The group is made again when that object changes, appears or goes. */
export type Read = <R>(summary: Summary<R>, key: string) => R | undefined;

/** The targets that one object gives rise to. */
export interface TargetGroup {
  /** Labels that all of them have, known without making them. */
  readonly shared: readonly Layer[];
  targets(): Target[];
}

export interface Role {
  /** The kind that has a group for each of its objects. */
  readonly primary: Summary<unknown>;
  /** The other kinds that groups read. */
  readonly related: readonly Summary<unknown>[];
  /** The names of labels that come from a group's shared layers and from nowhere else. */
  readonly sharedNames: RegExp;
  group(key: string, namespace: string, read: Read): TargetGroup | undefined;
}

export interface RoleOptions {
  readonly attach: NonNullable<KubernetesConfig["attach_metadata"]>;
  readonly selectsNodes: boolean;
}

function sharedNames(...objects: string[]): RegExp {
  return new RegExp(`^${META}(namespace$|(${objects.join("|")})_(name$|label|annotation))`);
}

function present<T>(...items: (T | false | undefined)[]): T[] {
  return items.filter((item): item is T => Boolean(item));
}

function namespaceLayers(namespace: string, { attach }: RoleOptions, read: Read): Layer[] {
  return namespace ? present(namespaceLayer(namespace), attach.namespace && read(NAMESPACES, namespace)?.layer) : [];
}

function nodeLayers(node: string | undefined, { attach }: RoleOptions, read: Read): Layer[] {
  return attach.node && node ? present(read(NODES, node)?.layer) : [];
}

function podLayers(pod: PodSummary, namespace: string, { attach }: RoleOptions, read: Read): readonly Layer[] {
  if (!attach.deployment && !attach.job && !attach.cronjob) return pod.layers;
  const kind = labelIn(pod.layers, `${META}pod_controller_kind`);
  const name = labelIn(pod.layers, `${META}pod_controller_name`);
  return present(
    ...pod.layers,
    attach.deployment && kind === "ReplicaSet" && read(REPLICA_SETS, `${namespace}/${name}`),
    attach.job && kind === "Job" && sharedLayer([[`${META}pod_job_name`, name]]),
    attach.cronjob && kind === "Job" && read(JOBS, `${namespace}/${name}`),
  );
}

function attachedToPods({ attach }: RoleOptions): Summary<unknown>[] {
  return present<Summary<unknown>>(
    attach.node && NODES,
    attach.namespace && NAMESPACES,
    attach.deployment && REPLICA_SETS,
    attach.cronjob && JOBS,
  );
}

function selfContainedRole(name: string, primary: Summary<SelfContained>): (options: RoleOptions) => Role {
  return (options) => ({
    primary,
    related: present(primary.kind.namespaced && options.attach.namespace && NAMESPACES),
    sharedNames: sharedNames(name),
    group(key, namespace, read) {
      const object = read(primary, key);
      if (!object) return undefined;
      const shared = [...namespaceLayers(namespace, options, read), object.layer];
      return {
        shared,
        targets: () => object.targets.map(({ address, layers }) => ({ address, layers: shared.concat(layers) })),
      };
    },
  });
}

/** Where nodes are read at all, a Pod on a node that is not among them is no target. */
function podRole(options: RoleOptions): Role {
  const needsNode = options.selectsNodes || options.attach.node;
  return {
    primary: PODS,
    related: [...new Set([...attachedToPods(options), ...present(options.selectsNodes && NODES)])],
    sharedNames: sharedNames("pod"),
    group(key, namespace, read) {
      const pod = read(PODS, key);
      if (!pod?.ip || (needsNode && !read(NODES, pod.node ?? ""))) return undefined;
      const { ip, node, ports } = pod;
      const shared = [
        ...namespaceLayers(namespace, options, read),
        ...podLayers(pod, namespace, options, read),
        ...nodeLayers(node, options, read),
      ];
      const targets = (): Target[] =>
        ports.map(({ number, layer, containerId }) => ({
          address: number === undefined ? ip : joinHostPort(ip, number),
          layers: shared.concat(layer, new Layer([[`${META}pod_container_id`, containerId]])),
        }));
      return { shared, targets };
    },
  };
}

/** Every backend on every port, and then each port of a backing Pod that no subset lists. */
function backendTargets(
  { subsets }: BackendsSummary,
  shared: readonly Layer[],
  namespace: string,
  options: RoleOptions,
  read: Read,
): Target[] {
  const targets: Target[] = [];
  const listed = new Map<PodSummary, Set<number | undefined>>();
  for (const { ports, backends } of subsets.filter((subset) => subset.ports.length > 0)) {
    for (const { host, pod: key, node, layers } of backends) {
      const pod = key?.startsWith(`${namespace}/`) ? read(PODS, key) : undefined;
      const behind = shared.concat(
        layers,
        pod ? podLayers(pod, namespace, options, read) : [],
        nodeLayers(node, options, read),
      );
      for (const { number, layer } of ports) {
        const container = number === undefined ? undefined : pod?.ports.findLast((port) => port.number === number);
        const address = number === undefined ? host : joinHostPort(host, number);
        targets.push({ address, layers: behind.concat(layer, container?.layer ?? []) });
        if (pod) listed.set(pod, (listed.get(pod) ?? new Set()).add(number));
      }
    }
  }
  for (const [pod, numbers] of listed) {
    for (const { number, layer } of pod.ports) {
      if (!pod.ip || number === undefined || numbers.has(number)) continue;
      targets.push({
        address: joinHostPort(pod.ip, number),
        layers: shared.concat(podLayers(pod, namespace, options, read), layer),
      });
    }
  }
  return targets;
}

function backendsRole(name: string, primary: Summary<BackendsSummary>): (options: RoleOptions) => Role {
  return (options) => ({
    primary,
    related: [SERVICES, PODS, ...attachedToPods(options)],
    sharedNames: sharedNames(name, "service"),
    group(key, namespace, read) {
      const object = read(primary, key);
      if (!object) return undefined;
      const service = object.service === undefined ? undefined : read(SERVICES, `${namespace}/${object.service}`);
      if (object.family && service?.onlyFamily && object.family !== service.onlyFamily) return undefined;
      const shared = present(...namespaceLayers(namespace, options, read), service?.layer, object.layer);
      return { shared, targets: () => backendTargets(object, shared, namespace, options, read) };
    },
  });
}

export const ROLES: Record<RoleName, (options: RoleOptions) => Role> = {
  node: selfContainedRole("node", NODES),
  service: selfContainedRole("service", SERVICES),
  ingress: selfContainedRole("ingress", INGRESSES),
  pod: podRole,
  endpoints: backendsRole("endpoints", ENDPOINTS),
  endpointslice: backendsRole("endpointslice", SLICES),
};
