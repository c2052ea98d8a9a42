import * as z from "zod";
import { isDnsLabel } from "../../../kube/objects.ts";
import { parseQuantity } from "../../../kube/quantity.ts";
import { parseDuration } from "../../../kube/time.ts";
import { addressSet } from "../../../runtime/addresses.ts";
import { core, duration, labelSelector, quantity, stringMap } from "../../../runtime/api/fields.ts";
import { defineResource, type Parsed, READY_COLUMNS } from "../../../runtime/api/resource.ts";
import { PORTS } from "./names.ts";

const placement = {
  resources: core("ResourceRequirements")
    .optional()
    .describe("Each collector's resources. Memory is limited to 1Gi unless set."),
  nodeSelector: stringMap.optional().describe("The nodes to run on."),
  tolerations: z.array(core("Toleration")).optional().describe("Agents tolerate every taint unless this is set."),
  priorityClassName: z.string().optional().describe("The Pods' priority class."),
};

const allowedEndpoint = z
  .string()
  .refine(
    (entry) => /^[\w.*-]+$/.test(entry) || addressSet([entry]),
    "must be a host, a glob such as *.example, or a CIDR",
  );

const routes = z.object({
  namespaceSelector: labelSelector.optional().describe("The namespaces that may have routes. All, unless set."),
  maxPerNamespace: z.int().min(0).default(20).describe("How many routes a namespace may have. The oldest count."),
  queueSize: quantity
    .refine((size) => (parseQuantity(size) ?? 0) >= 2 ** 16, "must be at least 64Ki")
    .meta({ core: { name: "Quantity", partial: false } })
    .default("4Mi")
    .describe("How much may wait for each output and signal, in each collector."),
  allowedEndpoints: z
    .array(allowedEndpoint)
    .optional()
    .describe("Host globs and CIDRs. If set, routes may send only there, loopback included if it is listed."),
});

const inputs = z.object({
  otlp: z.boolean().default(true).describe("Accept OTLP from Pods, over gRPC and HTTP."),
  containerLogs: z.boolean().default(true).describe("Read what containers write to standard output and error."),
  prometheusAnnotations: z.boolean().default(true).describe("Scrape Pods and Services annotated prometheus.io/scrape."),
  fluentForward: z
    .boolean()
    .default(false)
    .describe("Accept the Fluent forward protocol on port 8006, for LogPipelines."),
  scrapeInterval: duration
    .refine((text) => /^\d+[sm]$/.test(text) && (parseDuration(text) ?? 0) > 0, "must be whole seconds or minutes")
    .default("30s")
    .describe("How often annotated targets and the runtime input are collected."),
});

const collector = z.object({
  prometheusPort: z
    .int()
    .min(1024)
    .max(65_535)
    .refine((port) => !Object.values<number>(PORTS).includes(port), "is a port that the collectors already use")
    .optional()
    .describe("Serve metrics on this port for Prometheus to pull."),
  prometheusNamespaceSelector: labelSelector
    .optional()
    .describe("The namespaces whose metrics are served there. Those of routes.namespaceSelector, unless set."),
  memoryLimitPercent: z
    .int()
    .min(10)
    .max(95)
    .default(75)
    .describe("The share of its memory at which a collector refuses data."),
  batch: z
    .object({
      size: z.int().min(1).max(100_000).default(512).describe("Send once this many items have gathered."),
      timeout: duration.default("1s").describe("Send after this long in any case."),
    })
    .prefault({})
    .describe("Batching, for each route and pipeline."),
  extensions: z
    .array(z.enum(["health_check", "pprof", "zpages"]))
    .default(["health_check"])
    .describe("pprof and zpages listen on the Pod's loopback. health_check always runs, since the probes need it."),
});

export const TelemetryGateway = defineResource({
  apiVersion: "signalbox.dev/v1alpha1",
  kind: "TelemetryGateway",
  plural: "telemetrygateways",
  namespaced: false,
  description: "The shared collectors that serve every route and pipeline. Only the one named default counts.",
  categories: ["signalbox"],
  columns: [{ name: "Endpoint", jsonPath: ".status.endpoint" }, ...READY_COLUMNS],
  spec: z.object({
    namespace: z
      .string()
      .refine(isDnsLabel, "is not the name of a namespace")
      .optional()
      .describe("An existing namespace for the collectors. The operator's, unless set."),
    agent: z.object(placement).prefault({}).describe("The collectors on each node."),
    gateway: z
      .object({ replicas: z.int().min(1).default(2).describe("How many Pods."), ...placement })
      .optional()
      .describe("A Deployment that the agents forward to. Without it, agents send to the backends themselves."),
    routes: routes.prefault({}).describe("What teams may do."),
    inputs: inputs.prefault({}).describe("Where data comes from."),
    collector: collector.prefault({}).describe("Settings of every collector."),
  }),
  status: z.object({
    endpoint: z.string().optional().describe("Where Pods send OTLP over HTTP. gRPC is on port 4317 of the same host."),
    routes: z.int().optional().describe("How many routes and pipelines the latest rollout carries."),
  }),
});

export type TelemetryGateway = Parsed<typeof TelemetryGateway>;
export type GatewaySpec = TelemetryGateway["spec"];
/** The spec with its namespace settled. */
export type Fleet = GatewaySpec & { readonly namespace: string };
