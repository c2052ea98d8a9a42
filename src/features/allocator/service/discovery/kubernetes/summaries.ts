// Kubernetes objects, cut down on arrival to the `__meta_kubernetes_` labels that Prometheus gives them.
import type {
  Container,
  ContainerStatus,
  EndpointAddress,
  ObjectReference,
} from "../../../../../kube/generated/types.ts";
import { sortedEntries } from "../../../../../kube/json.ts";
import {
  EndpointSlice,
  Endpoints,
  Ingress,
  Job,
  Namespace,
  Node,
  Pod,
  ReplicaSet,
  Service,
} from "../../../../../kube/kinds.ts";
import { controllerOf, type Kind, type KubeObject, keyOf, type Labels, narrow } from "../../../../../kube/objects.ts";
import { joinHostPort, type LabelPair, Layer, sanitize, sharedLayer, type Target } from "../../labels.ts";
import { memoize } from "../../memo.ts";
import { type Summary, summary } from "../../store.ts";

export const META = "__meta_kubernetes_";

type Fields = Readonly<Record<string, LabelPair[1]>>;

const metaName = memoize(20_000, (name) => META + sanitize(name));

function pairs(prefix: string, fields: Fields): LabelPair[] {
  return Object.entries(fields).map(([name, value]) => [metaName(`${prefix}_${name}`), value]);
}

/** Each entry gives its value, and a mark that it is present. Of keys that differ only in punctuation, the last counts. */
function entryPairs(prefix: string, entries: Labels | undefined, present = `${prefix}present`): LabelPair[] {
  const found = new Map<string, string>();
  for (const [key, value] of sortedEntries(entries)) {
    found.set(metaName(`${prefix}_${key}`), value).set(metaName(`${present}_${key}`), "true");
  }
  return [...found];
}

function metadataPairs(role: string, { metadata }: KubeObject): LabelPair[] {
  return [...entryPairs(`${role}_label`, metadata.labels), ...entryPairs(`${role}_annotation`, metadata.annotations)];
}

function objectLayer(role: string, object: KubeObject, fields: Fields = {}): Layer {
  return new Layer([...pairs(role, { name: object.metadata.name, ...fields }), ...metadataPairs(role, object)]);
}

export const namespaceLayer = memoize(10_000, (namespace) => new Layer([[`${META}namespace`, namespace]]));

export interface PodPort {
  /** Absent for the one entry that stands for a container with no ports. */
  readonly number: number | undefined;
  /** The container and the port. */
  readonly layer: Layer;
  readonly containerId: string | undefined;
}

export interface PodSummary {
  readonly ip: string | undefined;
  readonly node: string | undefined;
  /** Its own labels, and then those that its replicas tend to share. */
  readonly layers: readonly Layer[];
  readonly ports: readonly PodPort[];
}

function portsOf(
  containers: Container[] | undefined,
  statuses: ContainerStatus[] | undefined,
  init: boolean,
): PodPort[] {
  return (containers ?? []).flatMap(({ name, image, ports }) => {
    const containerId = statuses?.find((status) => status.name === name)?.containerID;
    return (ports?.length ? ports : [undefined]).map((port) => {
      const fields = { port_name: port?.name, port_number: port?.containerPort, port_protocol: port?.protocol };
      const layer = sharedLayer(pairs("pod_container", { name, image, init, ...fields }));
      return { number: port?.containerPort, layer, containerId };
    });
  });
}

export const PODS = summary(Pod, (pod): PodSummary => {
  const { metadata, spec, status = {} } = pod;
  const controller = controllerOf(pod);
  const own = {
    name: metadata.name,
    ip: status.podIP,
    uid: metadata.uid,
    node_name: spec?.nodeName,
    host_ip: status.hostIP,
  };
  const common = {
    ready: status.conditions?.find(({ type }) => type === "Ready")?.status.toLowerCase() ?? "unknown",
    phase: status.phase,
    controller_kind: controller?.kind,
    controller_name: controller?.name,
  };
  return {
    ip: status.podIP,
    node: spec?.nodeName,
    layers: [new Layer(pairs("pod", own)), sharedLayer([...pairs("pod", common), ...metadataPairs("pod", pod)])],
    ports: [
      ...portsOf(spec?.containers, status.containerStatuses, false),
      ...portsOf(spec?.initContainers, status.initContainerStatuses, true),
    ],
  };
});

/** An object whose targets need nothing but itself. */
export interface SelfContained {
  readonly layer: Layer;
  readonly targets: readonly Target[];
}

export interface ServiceSummary extends SelfContained {
  /** Of a dual-stack Service, the one family whose slices count. */
  readonly onlyFamily: string | undefined;
}

export const SERVICES = summary(Service, (service): ServiceSummary => {
  const { metadata, spec = {} } = service;
  const place = spec.type === "ExternalName" ? { external_name: spec.externalName } : { cluster_ip: spec.clusterIP };
  const balancer = spec.type === "LoadBalancer" ? spec.loadBalancerIP : undefined;
  const general = new Layer(pairs("service", { type: spec.type, loadbalancer_ip: balancer, ...place }));
  return {
    layer: objectLayer("service", service),
    targets: (spec.ports ?? []).map(({ name, port, protocol }) => ({
      address: joinHostPort(`${metadata.name}.${metadata.namespace}.svc`, port),
      layers: [general, sharedLayer(pairs("service_port", { name, number: port, protocol }))],
    })),
    onlyFamily: spec.ipFamilyPolicy?.endsWith("DualStack") ? spec.ipFamilies?.[0] : undefined,
  };
});

const NODE_ADDRESS_ORDER = ["InternalIP", "InternalDNS", "ExternalIP", "ExternalDNS", "LegacyHostIP", "Hostname"];

export const NODES = summary(Node, (node): SelfContained => {
  const { addresses = [], conditions = [], daemonEndpoints } = node.status ?? {};
  const first = new Map(addresses.toReversed().map(({ type, address }) => [type, address]));
  const host = NODE_ADDRESS_ORDER.map((type) => first.get(type)).find(Boolean);
  const fields = Object.fromEntries([
    ["provider_id", node.spec?.providerID],
    ...[...first].map(([type, address]) => [sanitize(`address_${type}`), address]),
    ...conditions.map(({ type, status }) => [sanitize(`condition_${type.toLowerCase()}`), status.toLowerCase()]),
  ]);
  const layers = [new Layer([["instance", node.metadata.name], ...pairs("node", fields)])];
  const port = daemonEndpoints?.kubeletEndpoint?.Port ?? 0;
  return { layer: objectLayer("node", node), targets: host ? [{ address: joinHostPort(host, port), layers }] : [] };
});

function coversHost(pattern: string, host: string): boolean {
  return pattern === host || (pattern.startsWith("*.") && pattern.slice(1) === host.slice(host.indexOf(".")));
}

export const INGRESSES = summary(Ingress, (ingress): SelfContained => {
  const { rules = [], tls = [], ingressClassName } = ingress.spec ?? {};
  const targets = rules.flatMap(({ host = "", http }) => {
    const scheme = tls.some(({ hosts }) => hosts?.some((pattern) => coversHost(pattern, host))) ? "https" : "http";
    return (http?.paths.map(({ path }) => path || "/") ?? ["/"]).map((path) => ({
      address: host,
      layers: [new Layer(pairs("ingress", { scheme, host, path }))],
    }));
  });
  return { layer: objectLayer("ingress", ingress, { class_name: ingressClassName }), targets };
});

export interface Backend {
  readonly host: string;
  /** The key of the Pod behind it. */
  readonly pod: string | undefined;
  readonly node: string | undefined;
  readonly layers: readonly Layer[];
}

/** Backends that all serve the same ports. */
export interface Subset {
  readonly ports: readonly { readonly number: number | undefined; readonly layer: Layer }[];
  readonly backends: readonly Backend[];
}

/** An Endpoints object or an EndpointSlice. */
export interface BackendsSummary {
  readonly layer: Layer;
  readonly service: string | undefined;
  readonly family?: string;
  readonly subsets: readonly Subset[];
}

function backend(
  host: string,
  nodeName: string | undefined,
  reference: ObjectReference | undefined,
  layers: Layer[],
): Backend {
  const { kind, namespace, name = "" } = reference ?? {};
  return {
    host,
    pod: kind === "Pod" ? keyOf({ namespace, name }) : undefined,
    node: kind === "Node" ? name : nodeName,
    layers,
  };
}

export const SLICES = summary(EndpointSlice, (slice): BackendsSummary => {
  const backends = (slice.endpoints ?? []).flatMap((endpoint) => {
    const { addresses, conditions, hostname, nodeName, targetRef, zone, deprecatedTopology } = endpoint;
    const own = { address_target_name: targetRef?.name, endpoint_hostname: hostname, endpoint_node_name: nodeName };
    const common = sharedLayer([
      ...pairs("endpointslice", { address_target_kind: targetRef?.kind, endpoint_zone: zone }),
      ...pairs("endpointslice_endpoint_conditions", { ...conditions }),
      ...entryPairs("endpointslice_endpoint_topology", deprecatedTopology, "endpointslice_endpoint_topology_present"),
    ]);
    const layers = [new Layer(pairs("endpointslice", own)), common];
    return addresses.map((address) => backend(address, nodeName, targetRef, layers));
  });
  const ports = (slice.ports ?? []).map(({ name, port, protocol, appProtocol }) => ({
    number: port,
    layer: sharedLayer(
      pairs("endpointslice", { port, port_name: name, port_protocol: protocol, port_app_protocol: appProtocol }),
    ),
  }));
  return {
    layer: objectLayer("endpointslice", slice, { address_type: slice.addressType }),
    service: slice.metadata.labels?.["kubernetes.io/service-name"],
    family: slice.addressType,
    subsets: [{ ports, backends }],
  };
});

function endpointBackend({ ip, hostname, nodeName, targetRef }: EndpointAddress, ready: boolean): Backend {
  const fields = {
    ready,
    hostname,
    node_name: nodeName,
    address_target_kind: targetRef?.kind,
    address_target_name: targetRef?.name,
  };
  return backend(ip, nodeName, targetRef, [new Layer(pairs("endpoint", fields))]);
}

export const ENDPOINTS = summary(
  Endpoints,
  (endpoints): BackendsSummary => ({
    layer: objectLayer("endpoints", endpoints),
    service: endpoints.metadata.name,
    subsets: (endpoints.subsets ?? []).map(({ ports = [], addresses = [], notReadyAddresses = [] }) => ({
      ports: ports.map(({ name, port, protocol }) => ({
        number: port,
        layer: sharedLayer(pairs("endpoint_port", { name, protocol })),
      })),
      backends: [
        ...addresses.map((address) => endpointBackend(address, true)),
        ...notReadyAddresses.map((address) => endpointBackend(address, false)),
      ],
    })),
  }),
);

export const NAMESPACES = summary(Namespace, (namespace) => ({
  labels: namespace.metadata.labels,
  layer: new Layer(metadataPairs("namespace", namespace)),
}));

/** The label that names the owner of a Pod's controller, if the owner is of the given kind. */
function owners(kind: Kind, ownerKind: string): Summary<Layer> {
  return summary(narrow(kind, { name: "owners", metadataOnly: true }), (object) => {
    const owner = controllerOf(object);
    return sharedLayer(
      pairs(`pod_${ownerKind.toLowerCase()}`, { name: owner?.kind === ownerKind ? owner.name : undefined }),
    );
  });
}

export const REPLICA_SETS = owners(ReplicaSet, "Deployment");
export const JOBS = owners(Job, "CronJob");
