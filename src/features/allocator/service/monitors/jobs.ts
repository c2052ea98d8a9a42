// Each kind of monitor as scrape configs in Prometheus's own syntax. Undefined members are absent ones.
import type * as z from "zod";
import type { JsonObject } from "../../../../kube/json.ts";
import { formatSelector, fromLabelSelector } from "../../../../kube/selectors.ts";
import type { Rule } from "../relabel/rule.ts";
import { clientSettings, proxySettings, type ReadKey } from "./credentials.ts";
import {
  assign,
  containerPortRule,
  copy,
  copyObjectLabel,
  DROP_FINISHED,
  keep,
  meta,
  REMEMBER_JOB,
  selectorRules,
} from "./rules.ts";
import type {
  CommonSpec,
  EndpointSpec,
  MonitorSpec,
  NamespaceSelector,
  podMonitor,
  probe,
  ScrapeClass,
  ScrapeSpec,
  scrapeConfigResource,
  serviceMonitor,
} from "./schemas.ts";

export interface Context {
  readonly namespace: string;
  readonly name: string;
  readonly scrapeClass: ScrapeClass | undefined;
  readonly read: ReadKey;
}

export interface GeneratedJob {
  /** The part of the resource that the job comes from. */
  readonly field: string;
  readonly config: JsonObject;
}

/** The rule, if the value that calls for it is set. */
function when<T>(value: T | undefined, rule: (value: NonNullable<T>) => Rule): Rule[] {
  return value ? [rule(value)] : [];
}

function commonSettings(spec: CommonSpec, { scrapeClass }: Context): JsonObject {
  const factor = spec.nativeHistogramMinBucketFactor;
  return {
    sample_limit: spec.sampleLimit,
    target_limit: spec.targetLimit,
    label_limit: spec.labelLimit,
    label_name_length_limit: spec.labelNameLengthLimit,
    label_value_length_limit: spec.labelValueLengthLimit,
    keep_dropped_targets: spec.keepDroppedTargets,
    body_size_limit: spec.bodySizeLimit,
    scrape_protocols: spec.scrapeProtocols?.length ? spec.scrapeProtocols : undefined,
    fallback_scrape_protocol: spec.fallbackScrapeProtocol ?? scrapeClass?.fallbackScrapeProtocol,
    scrape_native_histograms: spec.scrapeNativeHistograms,
    always_scrape_classic_histograms: spec.scrapeClassicHistograms,
    convert_classic_histograms_to_nhcb: spec.convertClassicHistogramsToNHCB,
    native_histogram_bucket_limit: spec.nativeHistogramBucketLimit,
    native_histogram_min_bucket_factor: factor === undefined ? undefined : Number(factor),
  };
}

/** `generated` rules come first, then the class's, then the resource's own. */
function scrapeSettings(spec: ScrapeSpec, generated: readonly Rule[], field: string, context: Context): JsonObject {
  const { scrapeClass, read } = context;
  const metricRules = [...(scrapeClass?.metricRelabelings ?? []), ...spec.metricRelabelings];
  return {
    scheme: spec.scheme,
    params: spec.params,
    scrape_timeout: spec.scrapeTimeout,
    honor_labels: spec.honorLabels,
    honor_timestamps: spec.honorTimestamps,
    track_timestamps_staleness: spec.trackTimestampsStaleness,
    relabel_configs: [REMEMBER_JOB, ...generated, ...(scrapeClass?.relabelings ?? []), ...spec.relabelings],
    metric_relabel_configs: metricRules.length > 0 ? metricRules : undefined,
    ...clientSettings(spec, read, field, scrapeClass),
  };
}

function namespacesOf({ any, matchNames }: NamespaceSelector, own: string): JsonObject | undefined {
  return any ? undefined : { names: matchNames?.length ? matchNames : [own] };
}

interface EndpointJob {
  readonly name: string;
  readonly field: string;
  readonly role: string;
  /** The role of the objects that the monitor's selector picks. */
  readonly selects: string;
  /** Rules that come before the selector's. */
  readonly first?: readonly Rule[];
  readonly rules: readonly Rule[];
}

function endpointJob(spec: MonitorSpec, endpoint: EndpointSpec, job: EndpointJob, context: Context): GeneratedJob {
  const onServer = spec.selectorMechanism === "RoleSelector";
  const rules = [...(job.first ?? []), ...(onServer ? [] : selectorRules(job.selects, spec.selector)), ...job.rules];
  const label = formatSelector(fromLabelSelector(spec.selector));
  const discovery = {
    role: job.role,
    namespaces: namespacesOf(spec.namespaceSelector, context.namespace),
    attach_metadata: spec.attachMetadata ?? context.scrapeClass?.attachMetadata,
    selectors: onServer ? [...new Set([job.role, job.selects])].map((role) => ({ role, label })) : undefined,
  };
  const config = {
    job_name: job.name,
    scrape_interval: endpoint.interval,
    metrics_path: endpoint.path || undefined,
    kubernetes_sd_configs: [discovery],
    ...commonSettings(spec, context),
    ...scrapeSettings(endpoint, rules, job.field, context),
  };
  return { field: job.field, config };
}

const COPY_NAMESPACE = copy(meta("namespace"), "namespace");
const COPY_POD = copy(meta("pod_name"), "pod");
const COPY_CONTAINER = copy(meta("pod_container_name"), "container");

export function serviceMonitorJobs(spec: z.output<typeof serviceMonitor>, context: Context): GeneratedJob[] {
  const role = spec.serviceDiscoveryRole;
  const prefix = role === "endpoints" ? "endpoint" : role;
  const nameOfTarget = (kind: string): Rule => ({
    action: "replace",
    source_labels: [meta(`${prefix}_address_target_kind`), meta(`${prefix}_address_target_name`)],
    regex: `${kind};(.*)`,
    replacement: "${1}",
    target_label: kind.toLowerCase(),
  });
  return spec.endpoints.map((endpoint, i) => {
    const { port, targetPort } = endpoint;
    const rules = [
      ...(port ? [keep(meta(`${prefix}_port_name`), port)] : when(targetPort, containerPortRule)),
      nameOfTarget("Node"),
      nameOfTarget("Pod"),
      COPY_NAMESPACE,
      copy(meta("service_name"), "service"),
      COPY_POD,
      COPY_CONTAINER,
      ...(endpoint.filterRunning ? [DROP_FINISHED] : []),
      ...spec.targetLabels.map((key) => copyObjectLabel("service", key)),
      ...spec.podTargetLabels.map((key) => copyObjectLabel("pod", key)),
      { ...copy(meta("service_name"), "job"), replacement: "${1}" },
      ...when(spec.jobLabel, (key) => copyObjectLabel("service", key, "job")),
      ...when(port || targetPort, (name) => assign("endpoint", String(name))),
    ];
    const name = `serviceMonitor/${context.namespace}/${context.name}/${i}`;
    return endpointJob(
      spec,
      endpoint,
      { name, field: `spec.endpoints[${i}]`, role, selects: "service", rules },
      context,
    );
  });
}

export function podMonitorJobs(spec: z.output<typeof podMonitor>, context: Context): GeneratedJob[] {
  const key = `${context.namespace}/${context.name}`;
  return spec.podMetricsEndpoints.map((endpoint, i) => {
    const { port, portNumber, targetPort } = endpoint;
    const first = endpoint.filterRunning ? [DROP_FINISHED] : [];
    const rules = [
      ...when(port || portNumber || targetPort, containerPortRule),
      COPY_NAMESPACE,
      COPY_CONTAINER,
      COPY_POD,
      ...spec.podTargetLabels.map((label) => copyObjectLabel("pod", label)),
      assign("job", key),
      ...when(spec.jobLabel, (label) => copyObjectLabel("pod", label, "job")),
      ...when(port || targetPort, (name) => assign("endpoint", String(name))),
    ];
    const field = `spec.podMetricsEndpoints[${i}]`;
    return endpointJob(
      spec,
      endpoint,
      { name: `podMonitor/${key}/${i}`, field, role: "pod", selects: "pod", first, rules },
      context,
    );
  });
}

const INGRESS_RULES: readonly Rule[] = [
  {
    action: "replace",
    source_labels: [meta("ingress_scheme"), "__address__", meta("ingress_path")],
    regex: "(.+);(.+);(.+)",
    replacement: "${1}://${2}${3}",
    target_label: "__param_target",
  },
  COPY_NAMESPACE,
  copy(meta("ingress_name"), "ingress"),
  copy("__address__", "__tmp_ingress_address"),
];

export function probeJobs(spec: z.output<typeof probe>, context: Context): GeneratedJob[] {
  const { namespace, name } = context;
  const { staticConfig } = spec.targets;
  const ingress = staticConfig ? undefined : spec.targets.ingress;
  const rules = [
    ...when(spec.jobName, (job) => assign("job", job)),
    ...(ingress
      ? [...selectorRules("ingress", ingress.selector), ...INGRESS_RULES]
      : [copy("__address__", "__param_target")]),
    copy("__param_target", "instance"),
    assign("__address__", spec.prober.url),
  ];
  const params = Object.fromEntries(spec.params.map((parameter) => [parameter.name, parameter.values]));
  if (spec.module) params.module = [spec.module];
  const scrape = {
    ...spec,
    scheme: spec.prober.scheme,
    params: Object.keys(params).length > 0 ? params : undefined,
    relabelings: (staticConfig ?? ingress)?.relabelingConfigs ?? [],
  };
  const config = {
    job_name: `probe/${namespace}/${name}`,
    scrape_interval: spec.interval,
    metrics_path: spec.prober.path,
    static_configs: staticConfig && [{ targets: staticConfig.static, labels: { namespace, ...staticConfig.labels } }],
    kubernetes_sd_configs: ingress && [
      { role: "ingress", namespaces: namespacesOf(ingress.namespaceSelector, namespace) },
    ],
    ...commonSettings(spec, context),
    ...scrapeSettings(scrape, rules, "spec", context),
    ...proxySettings(spec.prober, context.read, "spec.prober"),
  };
  return [{ field: "spec", config }];
}

const ESCAPING = { AllowUTF8: "allow-utf-8", Underscores: "underscores", Dots: "dots", Values: "values" } as const;

export function scrapeConfigJobs(spec: z.output<typeof scrapeConfigResource>, context: Context): GeneratedJob[] {
  const refreshed = <T extends { refreshInterval?: string }>({ refreshInterval, ...rest }: T): JsonObject => ({
    ...rest,
    refresh_interval: refreshInterval,
  });
  const config = {
    job_name: `scrapeConfig/${context.namespace}/${context.name}`,
    scrape_interval: spec.scrapeInterval,
    metrics_path: spec.metricsPath || undefined,
    enable_compression: spec.enableCompression,
    metric_name_validation_scheme: spec.nameValidationScheme,
    metric_name_escaping_scheme: spec.nameEscapingScheme && ESCAPING[spec.nameEscapingScheme],
    static_configs: spec.staticConfigs,
    file_sd_configs: spec.fileSDConfigs?.map(refreshed),
    dns_sd_configs: spec.dnsSDConfigs?.map(refreshed),
    http_sd_configs: spec.httpSDConfigs?.map((block, i) => ({
      url: block.url,
      refresh_interval: block.refreshInterval,
      ...clientSettings(block, context.read, `spec.httpSDConfigs[${i}]`),
    })),
    kubernetes_sd_configs: spec.kubernetesSDConfigs?.map(({ role, selectors, namespaces, ...block }) => ({
      role,
      selectors,
      namespaces: namespaces && { own_namespace: namespaces.ownNamespace, names: namespaces.names },
      attach_metadata: block.attachMetadata,
      api_server: block.apiServer,
    })),
    ...commonSettings(spec, context),
    ...scrapeSettings(
      spec,
      when(spec.jobName, (job) => assign("job", job)),
      "spec",
      context,
    ),
  };
  return [{ field: "spec", config }];
}
