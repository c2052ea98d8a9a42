// The parts of a Pod template that collectors and allocators share. Order and empty values are upstream's.
import type { Container, ContainerPort, EnvVar, PodSpec, Volume } from "../../kube/generated/types.ts";
import { compareText } from "../../kube/json.ts";
import type { CommonSpec, Port } from "./fields.ts";

/** Volumes, and where the main container mounts them. */
export interface Storage {
  readonly volumes: readonly Volume[];
  readonly mounts: NonNullable<Container["volumeMounts"]>;
}

export const NO_STORAGE: Storage = { volumes: [], mounts: [] };

export function configStorage(name: string, configMap: string, file: string): Storage {
  return {
    volumes: [{ name, configMap: { name: configMap, items: [{ key: file, path: file }] } }],
    mounts: [{ name, mountPath: "/conf" }],
  };
}

export function userStorage({ volumes = [], volumeMounts = [] }: CommonSpec): Storage {
  // The API server would fill in the source too, but then nobody would own it, and it could never be replaced.
  const withSource = (volume: Volume): Volume =>
    Object.keys(volume).length > 1 ? volume : { ...volume, emptyDir: {} };
  return { volumes: volumes.map(withSource), mounts: volumeMounts };
}

export function fieldVariable(name: string, fieldPath: string): EnvVar {
  return { name, valueFrom: { fieldRef: { fieldPath } } };
}

/** Tells Go's runtime the container's limits. */
export function goVariables(containerName: string): EnvVar[] {
  return [
    { name: "GOMEMLIMIT", valueFrom: { resourceFieldRef: { containerName, resource: "limits.memory" } } },
    { name: "GOMAXPROCS", valueFrom: { resourceFieldRef: { containerName, resource: "limits.cpu" } } },
  ];
}

/** The user's variables, and then those of ours that the user has not named. */
export function environment(given: readonly EnvVar[] = [], ours: readonly EnvVar[]): EnvVar[] {
  return [...given, ...ours.filter(({ name }) => !given.some((variable) => variable.name === name))];
}

export function flagArguments(args: CommonSpec["args"] = {}): string[] {
  return Object.entries(args)
    .map(([key, value]) => `--${key}=${value}`)
    .sort(compareText);
}

export function containerPort({ name, port, protocol, hostPort }: Port): ContainerPort {
  return { name, containerPort: port, protocol, hostPort: hostPort || undefined };
}

export function containerBasics(spec: CommonSpec): Omit<Container, "name"> {
  const { imagePullPolicy, envFrom, resources, securityContext, lifecycle } = spec;
  return { imagePullPolicy: imagePullPolicy || undefined, envFrom, resources, securityContext, lifecycle };
}

function dnsPolicyOf({ dnsPolicy, podDnsConfig, hostNetwork }: CommonSpec): string {
  if (dnsPolicy) return dnsPolicy;
  if (podDnsConfig?.nameservers) return "None";
  return hostNetwork ? "ClusterFirstWithHostNet" : "ClusterFirst";
}

export function podBasics(spec: CommonSpec): Omit<PodSpec, "containers"> {
  return {
    initContainers: spec.initContainers,
    imagePullSecrets: spec.imagePullSecrets,
    dnsPolicy: dnsPolicyOf(spec),
    // The API server stores these two even when they say nothing, so leaving one out would restart the Pods.
    dnsConfig: spec.podDnsConfig ?? {},
    shareProcessNamespace: spec.shareProcessNamespace ?? false,
    hostNetwork: spec.hostNetwork || undefined,
    hostPID: spec.hostPID || undefined,
    hostUsers: spec.hostUsers,
    hostAliases: spec.hostAliases,
    securityContext: spec.podSecurityContext,
    nodeSelector: spec.nodeSelector,
    affinity: spec.affinity,
    tolerations: spec.tolerations,
    topologySpreadConstraints: spec.topologySpreadConstraints,
    priorityClassName: spec.priorityClassName || undefined,
    terminationGracePeriodSeconds: spec.terminationGracePeriodSeconds,
  };
}
