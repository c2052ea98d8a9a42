// The file that the allocator service reads, in upstream's format.
import type { LabelSelector } from "../../kube/generated/types.ts";
import { isRecord, type JsonObject, sameJson } from "../../kube/json.ts";
import type { ConfigMap } from "../../kube/kinds.ts";
import type { Labels } from "../../kube/objects.ts";
import { formatDuration, parseDuration } from "../../kube/time.ts";
import { formatYaml, parseYaml, YamlError } from "../../kube/yaml.ts";
import { APP } from "../../workloads/otel/metadata.ts";
import { TLS_FILES } from "./api/link.ts";
import type { AllocatorSpec } from "./api/resource.ts";

export const CONFIG_FILE = "targetallocator.yaml";

export interface FileContent {
  readonly spec: AllocatorSpec;
  /** The selector labels of each linked collector. */
  readonly collectors: readonly Labels[];
  readonly jobs: readonly JsonObject[];
  readonly global: JsonObject | undefined;
  readonly deniesFiles: boolean;
  /** The resource has no spec at all, and upstream then writes none of its defaults. */
  readonly isBare: boolean;
}

function selector(given: LabelSelector | undefined): JsonObject | null {
  if (!given) return null;
  const matchexpressions = (given.matchExpressions ?? []).map(({ values = [], ...rest }) => ({ ...rest, values }));
  return { matchlabels: given.matchLabels ?? {}, matchexpressions };
}

function collectorSelector(collectors: readonly Labels[]): JsonObject | null {
  const [first] = collectors;
  if (!first || collectors.length === 1) return selector(first && { matchLabels: first });
  const { [APP.instance]: _, ...matchLabels } = first;
  const values = collectors.map((labels) => labels[APP.instance] ?? "");
  return selector({ matchLabels, matchExpressions: [{ key: APP.instance, operator: "In", values }] });
}

const goDuration = (text: string): string => formatDuration(parseDuration(text) ?? 0);

function monitorSettings({ spec: { prometheusCR: given }, deniesFiles }: FileContent): JsonObject | undefined {
  if (!given?.enabled) return undefined;
  return {
    enabled: true,
    scrape_interval: goDuration(given.scrapeInterval),
    evaluation_interval: goDuration(given.evaluationInterval),
    scrape_protocols: given.scrapeProtocols,
    scrape_classes: given.scrapeClasses,
    allow_namespaces: given.allowNamespaces,
    deny_namespaces: given.denyNamespaces,
    secret_namespaces: given.secretNamespaces,
    deny_fs_access_through_sms: deniesFiles || given.denyFSAccessThroughSMs || undefined,
    service_monitor_selector: selector(given.serviceMonitorSelector),
    service_monitor_namespace_selector: selector(given.serviceMonitorNamespaceSelector),
    pod_monitor_selector: selector(given.podMonitorSelector),
    pod_monitor_namespace_selector: selector(given.podMonitorNamespaceSelector),
    probe_selector: selector(given.probeSelector),
    probe_namespace_selector: selector(given.probeNamespaceSelector),
    scrape_config_selector: selector(given.scrapeConfigSelector),
    scrape_config_namespace_selector: selector(given.scrapeConfigNamespaceSelector),
  };
}

const HTTPS = {
  enabled: true,
  listen_addr: ":8443",
  ca_file_path: TLS_FILES.authority,
  tls_cert_file_path: TLS_FILES.certificate,
  tls_key_file_path: TLS_FILES.key,
};

function fileOf(content: FileContent): JsonObject {
  const { spec, jobs, global, isBare } = content;
  return {
    allocation_strategy: spec.allocationStrategy,
    filter_strategy: isBare ? "" : spec.filterStrategy,
    collector_not_ready_grace_period: isBare ? undefined : goDuration(spec.collectorNotReadyGracePeriod),
    collector_selector: collectorSelector(content.collectors),
    config: global || jobs.length > 0 ? { global, scrape_configs: jobs.length > 0 ? jobs : undefined } : undefined,
    prometheus_cr: monitorSettings(content),
    https: spec.mtls?.enabled ? HTTPS : undefined,
    allow_insecure_auth_secrets: spec.allowInsecureAuthSecrets || undefined,
  };
}

/** The file in an existing ConfigMap; empty if there is none, or it has been spoilt. */
export function fileIn(configMap: ConfigMap | undefined): JsonObject {
  try {
    const file = parseYaml(configMap?.data?.[CONFIG_FILE] ?? "");
    return isRecord(file) ? file : {};
  } catch (error) {
    if (!(error instanceof YamlError)) throw error;
    return {};
  }
}

/** Older releases of upstream leave these out of the file, and the service then assumes them. */
const MONITOR_DEFAULTS = {
  evaluation_interval: "30s",
  service_monitor_namespace_selector: selector({}),
  pod_monitor_namespace_selector: selector({}),
  probe_namespace_selector: selector({}),
  scrape_config_namespace_selector: selector({}),
};

function spelledOut(file: JsonObject): JsonObject {
  return isRecord(file.prometheus_cr)
    ? { ...file, prometheus_cr: { ...MONITOR_DEFAULTS, ...file.prometheus_cr } }
    : file;
}

/** The Pod template holds a hash of this text, so a live text that says the same is kept, whoever laid it out. */
export function fileText(content: FileContent, live: ConfigMap | undefined): string {
  const file = fileOf(content);
  const liveText = live?.data?.[CONFIG_FILE];
  return liveText && sameJson(spelledOut(fileIn(live)), file) ? liveText : formatYaml(file, { sortKeys: true });
}
