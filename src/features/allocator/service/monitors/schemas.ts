// The fields of the Prometheus operator's resources. Their CRDs are somebody else's, of any version, so all is checked here.
import * as z from "zod";
import { anyValue, intOrString, labelSelector, stringList } from "../../../../runtime/api/fields.ts";
import { DNS_FIELDS, KUBERNETES_FIELDS } from "../config/discovery.ts";
import { tlsVersion } from "../config/http-client.ts";
import {
  anyCase,
  byteSize,
  camelCase,
  checkRule,
  count,
  exclusive,
  httpUrl,
  interval,
  protocol,
  protocols,
  RULE_FIELDS,
  scalar,
  scalarLists,
  scalarMap,
} from "../config/scalars.ts";
import type { Rule } from "../relabel/rule.ts";

const text = z.string().optional();
const flag = z.boolean().optional();
const scheme = anyCase(["http", "https"]).optional();

const rules = z
  .array(
    z
      .object({ ...RULE_FIELDS, sourceLabels: stringList.optional(), targetLabel: text })
      .transform(
        ({ sourceLabels, targetLabel, regex, ...rest }): Rule => ({
          ...rest,
          ...(regex ? { regex } : {}),
          ...(sourceLabels?.length ? { source_labels: sourceLabels } : {}),
          ...(targetLabel ? { target_label: targetLabel } : {}),
        }),
      )
      .superRefine((rule, context) => checkRule(rule, context, camelCase)),
  )
  .default([]);

/** A key of a Secret or a ConfigMap. Old clients write one with empty fields for none. */
const keyReference = z.object({ name: z.string().default(""), key: z.string().default(""), optional: flag });
const eitherReference = z.object({ secret: keyReference.optional(), configMap: keyReference.optional() });

const tlsConfig = z
  .object({
    ca: eitherReference,
    cert: eitherReference,
    keySecret: keyReference,
    caFile: z.string(),
    certFile: z.string(),
    keyFile: z.string(),
    serverName: z.string(),
    insecureSkipVerify: z.boolean(),
    minVersion: tlsVersion,
    maxVersion: tlsVersion,
  })
  .partial();

const proxy = z.object({
  proxyUrl: text,
  noProxy: text,
  proxyFromEnvironment: flag,
  proxyConnectHeader: z.record(z.string(), z.array(keyReference)).optional(),
});

const authorization = z.object({ type: text, credentials: keyReference.optional() });

const httpClient = proxy.extend({
  authorization: authorization.optional(),
  basicAuth: z.object({ username: keyReference.optional(), password: keyReference.optional() }).optional(),
  bearerTokenSecret: keyReference.optional(),
  oauth2: proxy
    .extend({
      clientId: eitherReference,
      clientSecret: keyReference,
      tokenUrl: z.string(),
      scopes: stringList.optional(),
      endpointParams: scalarMap.optional(),
      tlsConfig: tlsConfig.optional(),
    })
    .optional(),
  tlsConfig: tlsConfig.optional(),
  followRedirects: flag,
  enableHttp2: flag,
  enableHTTP2: flag,
});

/** Settings of the whole resource that pass to each of its jobs. */
const common = z
  .object({
    sampleLimit: count,
    targetLimit: count,
    labelLimit: count,
    labelNameLengthLimit: count,
    labelValueLengthLimit: count,
    keepDroppedTargets: count,
    bodySizeLimit: byteSize,
    scrapeProtocols: protocols,
    fallbackScrapeProtocol: protocol,
    scrapeNativeHistograms: z.boolean(),
    scrapeClassicHistograms: z.boolean(),
    nativeHistogramBucketLimit: count,
    nativeHistogramMinBucketFactor: scalar.refine((factor) => Number(factor) >= 0, "must be a number"),
    convertClassicHistogramsToNHCB: z.boolean(),
    scrapeClass: z.string(),
  })
  .partial();

const scrape = httpClient.extend({
  scheme,
  params: scalarLists.optional(),
  scrapeTimeout: interval.optional(),
  honorLabels: flag,
  honorTimestamps: flag,
  trackTimestampsStaleness: flag,
  relabelings: rules,
  metricRelabelings: rules,
});

const endpoint = scrape.extend({
  port: text,
  targetPort: intOrString.optional(),
  path: text,
  interval: interval.optional(),
  filterRunning: z.boolean().default(true),
});

const namespaceSelector = z.object({ any: flag, matchNames: stringList.optional() }).prefault({});
const attachMetadata = z.object({ node: flag }).optional();

const monitor = common.extend({
  jobLabel: text,
  podTargetLabels: stringList.default([]),
  selector: labelSelector.prefault({}),
  selectorMechanism: z.enum(["RelabelConfig", "RoleSelector"]).optional(),
  namespaceSelector,
  attachMetadata,
});

export const serviceMonitor = monitor.extend({
  targetLabels: stringList.default([]),
  serviceDiscoveryRole: anyCase(["endpointslice", "endpoints"]).prefault("endpointslice"),
  endpoints: z.array(endpoint.extend({ bearerTokenFile: text })).default([]),
});

export const podMonitor = monitor.extend({
  podMetricsEndpoints: z.array(endpoint.extend({ portNumber: count.optional() })).default([]),
});

export const probe = httpClient.extend({
  ...common.shape,
  jobName: text,
  module: text,
  interval: interval.optional(),
  scrapeTimeout: interval.optional(),
  params: z.array(z.object({ name: z.string(), values: stringList.default([]) })).default([]),
  metricRelabelings: rules,
  prober: proxy.extend({
    url: z.string().refine((url) => /^[^/]+$/.test(url), "must be host:port, with no scheme or path"),
    scheme,
    path: z.string().default("/probe"),
  }),
  targets: z
    .object({
      staticConfig: z
        .object({ static: stringList.default([]), labels: scalarMap.optional(), relabelingConfigs: rules })
        .optional(),
      ingress: z
        .object({ selector: labelSelector.prefault({}), namespaceSelector, relabelingConfigs: rules })
        .optional(),
    })
    .refine((targets) => targets.staticConfig ?? targets.ingress, "must have staticConfig or ingress"),
});

const refreshInterval = interval.optional();

export const scrapeConfigResource = scrape.extend({
  ...common.shape,
  jobName: text,
  metricsPath: text,
  scrapeInterval: interval.optional(),
  enableCompression: flag,
  nameValidationScheme: anyCase(["utf8", "legacy"]).optional(),
  nameEscapingScheme: z.enum(["AllowUTF8", "Underscores", "Dots", "Values"]).optional(),
  staticConfigs: z.array(z.object({ targets: stringList.optional(), labels: scalarMap.optional() })).optional(),
  fileSDConfigs: z.array(z.object({ files: stringList, refreshInterval })).optional(),
  dnsSDConfigs: z.array(z.object({ ...DNS_FIELDS, refreshInterval })).optional(),
  httpSDConfigs: z.array(httpClient.extend({ url: httpUrl, refreshInterval })).optional(),
  kubernetesSDConfigs: z
    .array(
      httpClient.extend({
        ...KUBERNETES_FIELDS,
        apiServer: text,
        namespaces: z.object({ ownNamespace: flag, names: stringList.optional() }).optional(),
        attachMetadata,
      }),
    )
    .optional(),
});

const unreadable = anyValue.optional().meta({ unsupported: "A class belongs to no namespace. Name a file instead." });

export const scrapeClass = z.object({
  name: z.string(),
  default: flag,
  fallbackScrapeProtocol: protocol.optional(),
  tlsConfig: tlsConfig
    .omit({ ca: true, cert: true, keySecret: true })
    .extend({ ca: unreadable, cert: unreadable, keySecret: unreadable })
    .transform(({ ca: _, cert: __, keySecret: ___, ...files }) => files)
    .optional(),
  authorization: z
    .object({ type: text, credentials: unreadable, credentialsFile: text })
    .superRefine(exclusive(["credentials", "credentialsFile"]))
    .optional(),
  relabelings: rules,
  metricRelabelings: rules,
  attachMetadata,
});

export type KeyReference = z.output<typeof keyReference>;
export type EitherReference = z.output<typeof eitherReference>;
export type TlsSpec = z.output<typeof tlsConfig>;
export type ProxySpec = z.output<typeof proxy>;
export type HttpClientSpec = z.output<typeof httpClient>;
export type CommonSpec = z.output<typeof common>;
export type ScrapeSpec = z.output<typeof scrape>;
export type EndpointSpec = z.output<typeof endpoint>;
export type MonitorSpec = z.output<typeof monitor>;
export type NamespaceSelector = z.output<typeof namespaceSelector>;
export type ScrapeClass = z.output<typeof scrapeClass>;
