// The collector's container, whether in a workload of its own or as a sidecar.
import { posix } from "node:path";
import type { Container, ContainerPort, Probe } from "../../kube/generated/types.ts";
import { childName } from "../../workloads/otel/names.ts";
import {
  containerBasics,
  containerPort,
  environment,
  fieldVariable,
  flagArguments,
  goVariables,
  type Storage,
} from "../../workloads/otel/pod.ts";
import { proxyVariables } from "../../workloads/otel/settings.ts";
import { enabled } from "./api/config.ts";
import { byName, mergePorts, portIn } from "./api/listeners.ts";
import type { CollectorSpec } from "./api/spec.ts";
import type { Blueprint } from "./blueprint.ts";

export const CONTAINER = "otc-container";

export function containerPorts({ spec, listeners }: Blueprint): ContainerPort[] {
  const metrics = { name: "metrics", port: listeners.metrics, protocol: "TCP" };
  const inferred = [...listeners.receivers, ...listeners.exporters, ...listeners.extensions, metrics];
  return mergePorts(spec.ports, inferred).sort(byName).map(containerPort);
}

export function extraConfigMaps({ configmaps = [] }: CollectorSpec): Storage {
  const named = configmaps.map((each) => ({ ...each, volume: childName`configmap-${each.name}` }));
  return {
    volumes: named.map(({ name, volume }) => ({ name: volume, configMap: { name } })),
    mounts: named.map(({ mountpath, volume }) => ({
      name: volume,
      mountPath: posix.join("/var/conf", mountpath, volume),
    })),
  };
}

function probes({ config, spec }: Blueprint): Pick<Container, "livenessProbe" | "readinessProbe" | "startupProbe"> {
  const health = enabled(config, "extensions").find(({ type }) => type === "health_check")?.body;
  if (!health) return {};
  const probe = (timing: Probe | undefined): Probe => ({
    httpGet: { path: String(health.path), port: portIn(health.endpoint) ?? 13133 },
    ...timing,
  });
  return {
    livenessProbe: probe(spec.livenessProbe),
    readinessProbe: probe(spec.readinessProbe),
    startupProbe: probe(spec.startupProbe),
  };
}

/** It lacks the `--config` argument, whose place depends on the mode. */
export function collectorContainer(blueprint: Blueprint, storage: readonly Storage[]): Container {
  const { spec, config, settings } = blueprint;
  const { config: _, ...args } = spec.args ?? {};
  const readsKubelet = enabled(config, "receivers").some(({ type }) => /^kubelet_?stats$/.test(type));
  return {
    name: CONTAINER,
    image: blueprint.image,
    command: spec.command,
    args: flagArguments(args),
    env: environment(spec.env, [
      fieldVariable("POD_NAME", "metadata.name"),
      ...goVariables(CONTAINER),
      ...(readsKubelet ? [fieldVariable("K8S_NODE_NAME", "spec.nodeName")] : []),
      ...proxyVariables(settings, blueprint.family.namespace),
    ]),
    ports: containerPorts(blueprint),
    volumeMounts: storage.flatMap(({ mounts }) => mounts),
    ...containerBasics(spec),
    ...probes(blueprint),
  };
}
