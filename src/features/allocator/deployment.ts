import type { Container, ContainerPort } from "../../kube/generated/types.ts";
import { Deployment } from "../../kube/kinds.ts";
import { type Labels, manifest } from "../../kube/objects.ts";
import { withoutOurKeys } from "../../runtime/keys.ts";
import type { Family, Marks } from "../../workloads/otel/metadata.ts";
import {
  configStorage,
  containerBasics,
  containerPort,
  environment,
  fieldVariable,
  flagArguments,
  goVariables,
  podBasics,
  userStorage,
} from "../../workloads/otel/pod.ts";
import { proxyVariables } from "../../workloads/otel/settings.ts";
import { tlsStorage } from "./api/link.ts";
import type { Allocator, AllocatorSpec } from "./api/resource.ts";
import { CONFIG_FILE } from "./config-file.ts";
import type { AllocatorSettings } from "./settings.ts";

const CONTAINER = "ta-container";
const HTTP_PORT = 8080;
const HTTPS_PORT = 8443;

/** What the builders of an allocator's children share. */
export interface Blueprint {
  readonly allocator: Allocator;
  readonly settings: AllocatorSettings;
  readonly name: string;
  readonly family: Family;
  /** Unlike a collector's, it includes the name label. */
  readonly podSelector: Labels;
  readonly podMarks: Marks;
  readonly image: string;
  /** Whether the image is Signalbox's, and not upstream's or the user's. */
  readonly runsOurs: boolean;
}

export function containerPorts({ ports = [], mtls }: AllocatorSpec): ContainerPort[] {
  return [
    { name: "http", containerPort: HTTP_PORT, protocol: "TCP" },
    ...ports.map(containerPort),
    ...(mtls?.enabled ? [{ name: "https", containerPort: HTTPS_PORT, protocol: "TCP" }] : []),
  ];
}

export function deploymentOf(blueprint: Blueprint, configHash: string): Deployment {
  const { allocator, settings, name, family, podMarks, runsOurs } = blueprint;
  const { spec, metadata } = allocator;
  const [config, user] = [configStorage("ta-internal", name, CONFIG_FILE), userStorage(spec)];
  const tls = tlsStorage(spec.mtls, "server", metadata.name, metadata.name);
  const container: Container = {
    name: CONTAINER,
    image: blueprint.image,
    args: [...(runsOurs ? ["allocator"] : []), ...flagArguments(spec.args)],
    env: environment(spec.env, [
      fieldVariable("OTELCOL_NAMESPACE", "metadata.namespace"),
      ...(runsOurs ? [] : goVariables(CONTAINER)),
      ...proxyVariables(settings, family.namespace),
    ]),
    ports: containerPorts(spec),
    volumeMounts: [...config.mounts, ...user.mounts, ...tls.mounts],
    livenessProbe: spec.livenessProbe ?? { httpGet: { path: "/livez", port: HTTP_PORT } },
    readinessProbe: spec.readinessProbe ?? { httpGet: { path: "/readyz", port: HTTP_PORT } },
    ...containerBasics(spec),
  };
  return manifest(Deployment, {
    metadata: family.metadata(name),
    spec: {
      replicas: spec.replicas,
      selector: { matchLabels: blueprint.podSelector },
      template: {
        metadata: {
          labels: family.labels(name, podMarks.labels),
          annotations: {
            ...withoutOurKeys(spec.podAnnotations),
            ...podMarks.annotations,
            "opentelemetry-targetallocator-config/hash": configHash,
          },
        },
        spec: {
          ...podBasics({ ...spec, dnsPolicy: undefined, hostPID: undefined }),
          serviceAccountName: spec.serviceAccount || name,
          containers: [...(spec.additionalContainers ?? []), container],
          volumes: [...config.volumes, ...tls.volumes, ...user.volumes],
        },
      },
    },
  });
}
