// What a sidecar adds to a Pod.
import type { Container, EnvVar, LocalObjectReference, Volume } from "../../../kube/generated/types.ts";
import { digest, sortedEntries } from "../../../kube/json.ts";
import type { Pod } from "../../../kube/kinds.ts";
import type { Labels } from "../../../kube/objects.ts";
import { formatYaml } from "../../../kube/yaml.ts";
import { environment, fieldVariable, userStorage } from "../../../workloads/otel/pod.ts";
import type { Blueprint } from "../blueprint.ts";
import { CONTAINER, collectorContainer, extraConfigMaps } from "../container.ts";
import { INJECTED, injectedValue, SIDECAR_DIGEST } from "./keys.ts";

/** The part that is the same for every Pod. */
export interface Sidecar {
  readonly instance: string;
  readonly container: Container;
  readonly initContainers: readonly Container[];
  readonly volumes: readonly Volume[];
  readonly imagePullSecrets: readonly LocalObjectReference[];
}

export interface Surroundings {
  /** Resource attributes that name the Pod's owners. */
  readonly owners: Labels;
  /** Whether the cluster can keep an init container running. */
  readonly native: boolean;
}

const ATTRIBUTES = "OTEL_RESOURCE_ATTRIBUTES";

const DOWNWARD = [
  ["k8s.pod.name", `${ATTRIBUTES}_POD_NAME`, "metadata.name"],
  ["k8s.pod.uid", `${ATTRIBUTES}_POD_UID`, "metadata.uid"],
  ["k8s.node.name", `${ATTRIBUTES}_NODE_NAME`, "spec.nodeName"],
] as const;

export function sidecarOf(blueprint: Blueprint): Sidecar {
  const { collector, spec, config } = blueprint;
  const storage = [userStorage(spec), extraConfigMaps(spec)];
  const container = collectorContainer(blueprint, storage);
  return {
    instance: injectedValue(collector.metadata),
    container: {
      ...container,
      args: [...(container.args ?? []), "--config=env:OTEL_CONFIG"],
      env: [...(container.env ?? []), { name: "OTEL_CONFIG", value: formatYaml(config, { sortKeys: true }) }],
    },
    initContainers: spec.initContainers ?? [],
    volumes: storage.flatMap(({ volumes }) => volumes),
    imagePullSecrets: spec.imagePullSecrets ?? [],
  };
}

function attributeVariables(pod: Pod, owners: Labels): EnvVar[] {
  const attributes = {
    ...owners,
    "k8s.namespace.name": pod.metadata.namespace ?? "",
    ...Object.fromEntries(DOWNWARD.map(([attribute, variable]) => [attribute, `$(${variable})`])),
  };
  const pairs = sortedEntries(attributes).map((pair) => pair.join("="));
  return [
    ...DOWNWARD.map(([, variable, path]) => fieldVariable(variable, path)),
    { name: ATTRIBUTES, value: pairs.join(",") },
  ];
}

const isSidecar = ({ name }: Container): boolean => name === CONTAINER;

export function hasSidecar({ spec }: Pod): boolean {
  return Boolean(spec?.containers.some(isSidecar) || spec?.initContainers?.some(isSidecar));
}

export function withoutSidecar(pod: Pod): Pod {
  const others = (containers?: Container[]): Container[] | undefined => containers?.filter((each) => !isSidecar(each));
  const containers = others(pod.spec?.containers) ?? [];
  return { ...pod, spec: { ...pod.spec, containers, initContainers: others(pod.spec?.initContainers) } };
}

/** A Pod that already has something of the same name keeps its own: a second one would get the Pod refused. */
function added<T extends { name?: string }>(own: readonly T[] = [], more: readonly T[]): T[] | undefined {
  const all = [...own, ...more.filter(({ name }) => !own.some((each) => each.name === name))];
  return all.length > 0 ? all : undefined;
}

export function withSidecar(pod: Pod, sidecar: Sidecar, { owners, native }: Surroundings): Pod {
  const { env = [] } = sidecar.container;
  const hasAttributes = env.some(({ name }) => name === ATTRIBUTES);
  const container = {
    ...sidecar.container,
    env: environment(env, hasAttributes ? [] : attributeVariables(pod, owners)),
  };
  const first = native
    ? [...sidecar.initContainers, { ...container, restartPolicy: "Always" }]
    : sidecar.initContainers;
  return {
    ...pod,
    metadata: {
      ...pod.metadata,
      labels: { ...pod.metadata.labels, [INJECTED]: sidecar.instance },
      annotations: { ...pod.metadata.annotations, [SIDECAR_DIGEST]: digest(sidecar) },
    },
    spec: {
      ...pod.spec,
      initContainers: added(pod.spec?.initContainers, first),
      containers: added(pod.spec?.containers, native ? [] : [container]) ?? [],
      volumes: added(pod.spec?.volumes, sidecar.volumes),
      imagePullSecrets: added(pod.spec?.imagePullSecrets, sidecar.imagePullSecrets),
    },
  };
}
