// The kinds of Kyma's telemetry-manager.
import * as z from "zod";
import { stringList } from "../../../runtime/api/fields.ts";
import { type Column, type Definition, defineResource, type Parsed } from "../../../runtime/api/resource.ts";
import { flag, otlpOutput, pems, rules, secretSource, selection, tls, value } from "./pipeline-fields.ts";
import { conversions } from "./pipeline-versions.ts";

const GROUP = "telemetry.kyma-project.io";
const FLUENT_BIT = "It belongs to the Fluent Bit outputs, which are not supported. Use output.otlp.";

const namespaces = selection.optional().describe("The namespaces to take data from.");
const toggle = (description: string): z.ZodOptional<z.ZodObject<{ enabled: z.ZodOptional<z.ZodBoolean> }>> =>
  z.object({ enabled: z.boolean().optional() }).optional().describe(description);

const otlpInput = z
  .object({ enabled: flag("On, unless false."), namespaces })
  .optional()
  .describe("Data that Pods push.");
const olderOtlpInput = z.object({ disabled: flag("Take no pushed data."), namespaces }).optional();

const traceSpec = z.object({ ...rules, output: z.object({ otlp: otlpOutput }).describe("The backend.") });

export const RUNTIME_RESOURCES = [
  "pod",
  "container",
  "node",
  "volume",
  "daemonset",
  "deployment",
  "statefulset",
  "job",
] as const;

const diagnosticMetrics = toggle("Also send up and scrape_*.");

const metricInput = z.object({
  otlp: otlpInput,
  prometheus: z
    .object({ enabled: flag("Off, unless true."), namespaces, diagnosticMetrics })
    .optional()
    .describe("Pods and Services annotated prometheus.io/scrape."),
  runtime: z
    .object({
      enabled: flag("Off, unless true."),
      namespaces,
      resources: z
        .object(
          Object.fromEntries(
            RUNTIME_RESOURCES.map((name) => [name, toggle(`Metrics of each ${name}; on, unless false.`)]),
          ),
        )
        .optional()
        .describe("What to report on."),
      additionalMetrics: stringList.optional().describe("Further metrics of kubelet_stats and k8s_cluster, by name."),
    })
    .optional()
    .describe("Resource usage and workload state."),
  istio: z
    .object({
      enabled: flag("Accepted, and reported as unsupported."),
      namespaces,
      diagnosticMetrics,
      envoyMetrics: toggle("Has no effect."),
    })
    .optional()
    .describe("Not supported."),
});

const metricSpec = z.object({
  ...rules,
  input: metricInput.optional().describe("Where metrics come from."),
  output: z
    .object({
      otlp: otlpOutput.extend({
        temporality: z.enum(["preserve", "delta"]).default("preserve").describe("delta converts cumulative series."),
      }),
    })
    .describe("The backend."),
});

const runtimeLogs = z.object({
  enabled: flag("On, unless false."),
  namespaces,
  containers: selection.optional().describe("The containers to read, by name."),
  keepOriginalBody: flag("Keep a parsed JSON body as log.original; on, unless false."),
  dropLabels: z.boolean().optional().meta({ unsupported: FLUENT_BIT }),
  keepAnnotations: z.boolean().optional().meta({ unsupported: FLUENT_BIT }),
});

const text = z.string().optional();
const httpOutput = z.object({
  host: value,
  user: value.optional(),
  password: value.optional(),
  port: text,
  uri: text,
  format: text,
  compress: text,
  dedot: z.boolean().optional(),
  tls: tls.optional(),
});

const logOutput = z.object({
  otlp: otlpOutput.optional(),
  http: httpOutput.optional().describe("A Fluent Bit output: accepted, and reported as unsupported."),
  custom: text.describe("A Fluent Bit output: accepted, and reported as unsupported."),
});

const logSpec = z.object({
  ...rules,
  input: z
    .object({ otlp: otlpInput, runtime: runtimeLogs.optional().describe("What containers write.") })
    .optional()
    .describe("Where logs come from."),
  output: logOutput.describe("The backend."),
  files: z
    .array(z.object({ name: z.string(), content: z.string() }))
    .optional()
    .meta({ unsupported: FLUENT_BIT }),
  filters: z
    .array(z.object({ custom: text }))
    .optional()
    .meta({ unsupported: FLUENT_BIT }),
  variables: z
    .array(z.object({ name: z.string(), valueFrom: secretSource }))
    .optional()
    .meta({ unsupported: FLUENT_BIT }),
});

const olderMetricSpec = metricSpec.extend({ input: metricInput.extend({ otlp: olderOtlpInput }).optional() });

const olderTls = z.object({
  disabled: z.boolean().optional(),
  skipCertificateValidation: z.boolean().optional(),
  ...pems,
});
const olderLogSpec = logSpec.extend({
  input: z
    .object({
      otlp: olderOtlpInput,
      application: runtimeLogs
        .extend({ namespaces: selection.extend({ system: flag("Include the system's namespaces.") }).optional() })
        .optional(),
    })
    .optional(),
  output: logOutput.extend({ http: httpOutput.extend({ tls: olderTls.optional() }).optional() }),
});

const logStatus = z.object({ unsupportedMode: flag("Whether the pipeline has custom Fluent Bit sections.") });

function common(signal: string, olderSpec: z.ZodType, status?: z.ZodObject): Omit<Definition, "spec" | "status"> {
  const kind = `${signal}Pipeline`;
  const column = (name: string, type: string): Column => ({
    name,
    jsonPath: `.status.conditions[?(@.type=="${type}")].status`,
  });
  const conditions = [
    column("Configuration Generated", "ConfigurationGenerated"),
    column("Gateway Healthy", "GatewayHealthy"),
    ...(signal === "Trace" ? [] : [column("Agent Healthy", "AgentHealthy")]),
    column("Flow Healthy", "TelemetryFlowHealthy"),
  ];
  const unsupported: Column[] = status
    ? [{ name: "Unsupported Mode", jsonPath: ".status.unsupportedMode", type: "boolean" }]
    : [];
  const age: Column = { name: "Age", jsonPath: ".metadata.creationTimestamp", type: "date" };
  return {
    apiVersion: `${GROUP}/v1beta1`,
    kind,
    plural: `${kind.toLowerCase()}s`,
    namespaced: false,
    description: `Sends ${signal.toLowerCase()}s from across the cluster to one backend.`,
    categories: ["kyma-telemetry", "kyma-telemetry-pipelines"],
    columns: [...conditions, age],
    otherVersions: [
      {
        name: "v1alpha1",
        deprecation: `${GROUP}/v1alpha1 ${kind} is deprecated. Use v1beta1.`,
        spec: olderSpec,
        status,
        columns: [...conditions, ...unsupported, age],
        ...conversions(kind),
      },
    ],
  };
}

export const TracePipeline = defineResource({ ...common("Trace", traceSpec), spec: traceSpec });
export const MetricPipeline = defineResource({ ...common("Metric", olderMetricSpec), spec: metricSpec });
export const LogPipeline = defineResource({
  ...common("Log", olderLogSpec, logStatus),
  spec: logSpec,
  status: logStatus,
});

export type MetricSpec = Parsed<typeof MetricPipeline>["spec"];
export type LogSpec = Parsed<typeof LogPipeline>["spec"];

/** What the specs of all three kinds fit. */
export type PipelineSpec = Pick<LogSpec, "transform" | "filter" | "filters"> & {
  readonly input?: MetricSpec["input"] & LogSpec["input"];
  readonly output: LogSpec["output"] & { readonly otlp?: { readonly temporality?: "preserve" | "delta" } };
};
