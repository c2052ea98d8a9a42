// The Deployment, DaemonSet or StatefulSet.
import type { PodTemplateSpec } from "../../kube/generated/types.ts";
import { DaemonSet, Deployment, StatefulSet } from "../../kube/kinds.ts";
import { type Kind, type Labels, manifest } from "../../kube/objects.ts";
import { inherited } from "../../workloads/otel/metadata.ts";
import { configStorage, podBasics, userStorage } from "../../workloads/otel/pod.ts";
import type { Workload } from "../../workloads/readiness.ts";
import type { Mode } from "./api/spec.ts";
import type { Blueprint } from "./blueprint.ts";
import { CONFIG_FILE, CONFIG_HASH, configMapName } from "./config-maps.ts";
import { collectorContainer, extraConfigMaps } from "./container.ts";
import type { Link } from "./link.ts";
import { headlessName } from "./services.ts";

export const WORKLOAD_KINDS: Readonly<Partial<Record<Mode, Kind<Workload>>>> = {
  deployment: Deployment,
  daemonset: DaemonSet,
  statefulset: StatefulSet,
};

function podAnnotations({ spec, settings, podMarks, listeners, hash }: Blueprint): Labels {
  const given = { ...podMarks.annotations, ...inherited({ annotations: spec.podAnnotations }, settings).annotations };
  const scrape = {
    "prometheus.io/scrape": "true",
    "prometheus.io/port": String(listeners.metrics),
    "prometheus.io/path": "/metrics",
  };
  const adds =
    !spec.observability?.metrics?.disablePrometheusAnnotations && Object.keys(scrape).some((key) => !(key in given));
  return {
    ...(adds && { ...scrape, "operator.opentelemetry.io/prometheus-annotations-added": "true" }),
    ...given,
    [CONFIG_HASH]: hash,
  };
}

function podTemplate(blueprint: Blueprint, link: Link): PodTemplateSpec {
  const { spec, name, family, podMarks } = blueprint;
  const storage = [
    configStorage("otc-internal", configMapName(blueprint), CONFIG_FILE),
    link.storage,
    userStorage(spec),
    extraConfigMaps(spec),
  ];
  const container = collectorContainer(blueprint, storage);
  return {
    metadata: {
      labels: family.labels(name, podMarks.labels),
      annotations: { ...podAnnotations(blueprint), ...link.podAnnotations },
    },
    spec: {
      ...podBasics(spec),
      ...(spec.mode === "daemonset" && { topologySpreadConstraints: undefined }),
      serviceAccountName: blueprint.account,
      containers: [
        { ...container, args: [`--config=/conf/${CONFIG_FILE}`, ...(container.args ?? [])] },
        ...(spec.additionalContainers ?? []),
      ],
      volumes: storage.flatMap(({ volumes }) => volumes),
    },
  };
}

export function workloadOf(blueprint: Blueprint, link: Link, replicas: number): Workload {
  const { spec, name, family } = blueprint;
  const metadata = family.metadata(name, { annotations: { ...family.marks.annotations, ...link.annotations } });
  const pods = { selector: { matchLabels: family.selector }, template: podTemplate(blueprint, link) };
  if (spec.mode === "daemonset")
    return manifest(DaemonSet, { metadata, spec: { ...pods, updateStrategy: spec.daemonSetUpdateStrategy } });
  if (spec.mode === "deployment")
    return manifest(Deployment, { metadata, spec: { ...pods, replicas, strategy: spec.deploymentUpdateStrategy } });
  return manifest(StatefulSet, {
    metadata,
    spec: {
      ...pods,
      replicas,
      serviceName: spec.serviceName || headlessName(name),
      podManagementPolicy: spec.podManagementPolicy ?? "Parallel",
      volumeClaimTemplates: spec.volumeClaimTemplates?.map(({ status: _, ...claim }) => claim),
      persistentVolumeClaimRetentionPolicy: spec.persistentVolumeClaimRetentionPolicy,
    },
  });
}
