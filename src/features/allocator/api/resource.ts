import * as z from "zod";
import { core, duration, labelSelector, openObject, stringList } from "../../../runtime/api/fields.ts";
import { defineResource, type Parsed, READY_COLUMNS } from "../../../runtime/api/resource.ts";
import { commonFields, optional } from "../../../workloads/otel/fields.ts";

const keyOfObject = z.object({
  name: z.string().describe("The object's name."),
  key: optional(z.string(), "By default ca.crt, tls.crt or tls.key."),
});

const keyPair = z.object({
  certificateSecret: keyOfObject.describe("The Secret with the certificate."),
  keySecret: keyOfObject.describe("The Secret with its key."),
});

const mtls = z.object({
  enabled: optional(z.boolean(), "Collectors then get real credentials, over mutual TLS."),
  useCertManager: z.boolean().default(true).describe("Has cert-manager issue the certificates, if it is installed."),
  tls: optional(
    z.object({
      certificateAuthorityCertificate: optional(
        z.object({
          secret: optional(keyOfObject, "In a Secret."),
          configMap: optional(keyOfObject, "In a ConfigMap."),
        }),
        "The authority that both sides trust.",
      ),
      serverCertificate: optional(keyPair, "The allocator's."),
      clientCertificate: optional(keyPair, "The collectors'."),
    }),
    "Your own certificates, used when useCertManager is false. Without them, Signalbox issues some.",
  ),
});

const objectSelector = (kind: string): z.ZodOptional<typeof labelSelector> =>
  optional(labelSelector, `Which ${kind}s count: none if absent, all if {}.`);
const namespaceSelector = (kind: string): z.ZodDefault<typeof labelSelector> =>
  labelSelector.default({}).describe(`The namespaces whose ${kind}s count.`);

export const prometheusCR = z.object({
  enabled: optional(z.boolean(), "Turns the Prometheus Operator's resources into jobs."),
  serviceMonitorSelector: objectSelector("ServiceMonitor"),
  podMonitorSelector: objectSelector("PodMonitor"),
  probeSelector: objectSelector("Probe"),
  scrapeConfigSelector: objectSelector("ScrapeConfig"),
  serviceMonitorNamespaceSelector: namespaceSelector("ServiceMonitor"),
  podMonitorNamespaceSelector: namespaceSelector("PodMonitor"),
  probeNamespaceSelector: namespaceSelector("Probe"),
  scrapeConfigNamespaceSelector: namespaceSelector("ScrapeConfig"),
  allowNamespaces: optional(stringList, "Only these namespaces are watched."),
  denyNamespaces: optional(stringList, "These namespaces are left out."),
  secretNamespaces: optional(stringList, "Where changes to Secrets are watched."),
  scrapeInterval: duration.default("30s").describe("For monitors that set none."),
  evaluationInterval: duration.default("30s").describe("Passed on to the allocator's config."),
  scrapeProtocols: optional(stringList, "Exposition formats to ask for, best first."),
  scrapeClasses: optional(z.array(openObject), "Settings that monitors can share by name.").meta({
    openApi: { "x-kubernetes-preserve-unknown-fields": true },
  }),
  denyFSAccessThroughSMs: optional(z.boolean(), "Drops monitors that name a file of the collector."),
});

const unused = { unsupported: "Remove it: an allocator does not use it." };

const spec = commonFields.extend({
  allocationStrategy: z
    .enum(["consistent-hashing", "least-weighted", "per-node"])
    .default("consistent-hashing")
    .describe("How targets are divided."),
  filterStrategy: z
    .enum(["relabel-config", ""])
    .default("relabel-config")
    .describe("Empty assigns even the targets that relabelling will drop."),
  scrapeConfigs: optional(z.array(openObject), "Jobs in Prometheus's syntax, beside those of linked collectors.").meta({
    openApi: { "x-kubernetes-preserve-unknown-fields": true },
  }),
  global: optional(openObject, "Prometheus's global section. It replaces that of linked collectors."),
  prometheusCR: optional(prometheusCR, "ServiceMonitors, PodMonitors, Probes and ScrapeConfigs."),
  collectorNotReadyGracePeriod: duration.default("30s").describe("How long an unready collector keeps its targets."),
  mtls: optional(mtls, "Mutual TLS between collectors and the allocator."),
  allowInsecureAuthSecrets: optional(z.boolean(), "Serves credentials over plain HTTP."),
  livenessProbe: optional(core("Probe"), "Replaces the probe of /livez."),
  readinessProbe: optional(core("Probe"), "Replaces the probe of /readyz."),
  dnsPolicy: commonFields.shape.dnsPolicy.meta(unused),
  hostPID: commonFields.shape.hostPID.meta(unused),
});

/** The fields that a collector's `targetAllocator` block hands to the TargetAllocator that it produces. */
export const embeddedFields = spec.pick({
  replicas: true,
  image: true,
  env: true,
  resources: true,
  securityContext: true,
  podSecurityContext: true,
  serviceAccount: true,
  nodeSelector: true,
  affinity: true,
  tolerations: true,
  topologySpreadConstraints: true,
  podDisruptionBudget: true,
  observability: true,
  allocationStrategy: true,
  filterStrategy: true,
  prometheusCR: true,
  collectorNotReadyGracePeriod: true,
  mtls: true,
  allowInsecureAuthSecrets: true,
});

export const TargetAllocator = defineResource({
  apiVersion: "opentelemetry.io/v1alpha1",
  kind: "TargetAllocator",
  plural: "targetallocators",
  namespaced: true,
  description: "Divides Prometheus targets among the Pods of one or more collectors.",
  spec,
  status: z.object({
    version: optional(z.string(), "The version of upstream's image, while that is the one in use."),
    image: optional(z.string(), "The image that the Pods run."),
    collectors: optional(stringList, "The linked collectors."),
  }),
  columns: [
    { name: "Collectors", jsonPath: ".status.collectors" },
    ...READY_COLUMNS,
    { name: "Image", jsonPath: ".status.image" },
    { name: "Management", jsonPath: ".spec.managementState" },
  ],
});

export type Allocator = Parsed<typeof TargetAllocator>;
export type AllocatorSpec = Allocator["spec"];
export type EmbeddedSpec = z.output<typeof embeddedFields>;
export type Mtls = z.output<typeof mtls>;
