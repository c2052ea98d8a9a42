// The Deployment, DaemonSet or StatefulSet.
import type { PodTemplateSpec } from "../../kube/generated/types.ts";
import { DaemonSet, Deployment, StatefulSet } from "../../kube/kinds.ts";
import { type Kind, type Labels, manifest } from "../../kube/objects.ts";
import { inherited } from "../../workloads/otel/metadata.ts";
import { configStorage, podBasics, userStorage } from "../../workloads/otel/pod.ts";
import type { Workload } from "../../workloads/readiness.ts";
import { DEFAULT_METRICS_PORT } from "./api/listeners.ts";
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

const SCRAPE = "prometheus.io/scrape";
const SCRAPE_PORT = "prometheus.io/port";
const SCRAPE_ADDED = "operator.opentelemetry.io/prometheus-annotations-added";

/**
 * Upstream always announces port 8888, and its older releases do not mark the annotations as added. Neither is worth a
 * restart, so a live template keeps what it says until its config changes.
 */
function scrapeAnnotations({ listeners, hash }: Blueprint, live: Labels = {}): Labels {
  const isRunning = live[CONFIG_HASH] === hash && SCRAPE in live;
  const keepsPort = isRunning && live[SCRAPE_PORT] === String(DEFAULT_METRICS_PORT);
  return {
    [SCRAPE]: "true",
    [SCRAPE_PORT]: String(keepsPort ? DEFAULT_METRICS_PORT : listeners.metrics),
    "prometheus.io/path": "/metrics",
    ...((!isRunning || SCRAPE_ADDED in live) && { [SCRAPE_ADDED]: "true" }),
  };
}

function podAnnotations(blueprint: Blueprint, live: Workload | undefined): Labels {
  const { spec, settings, podMarks, hash } = blueprint;
  const given = { ...podMarks.annotations, ...inherited({ annotations: spec.podAnnotations }, settings).annotations };
  const scrape = scrapeAnnotations(blueprint, live?.spec?.template.metadata?.annotations);
  const adds =
    !spec.observability?.metrics?.disablePrometheusAnnotations &&
    Object.keys(scrape).some((key) => key !== SCRAPE_ADDED && !(key in given));
  return { ...(adds && scrape), ...given, [CONFIG_HASH]: hash };
}

function podTemplate(blueprint: Blueprint, link: Link, live: Workload | undefined): PodTemplateSpec {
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
      annotations: { ...podAnnotations(blueprint, live), ...link.podAnnotations },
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

export function workloadOf(blueprint: Blueprint, link: Link, replicas: number, live: Workload | undefined): Workload {
  const { spec, name, family } = blueprint;
  const metadata = family.metadata(name, { annotations: { ...family.marks.annotations, ...link.annotations } });
  const pods = { selector: { matchLabels: family.selector }, template: podTemplate(blueprint, link, live) };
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
