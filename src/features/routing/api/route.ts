import * as z from "zod";
import { defineResource, type Parsed, READY_COLUMNS } from "../../../runtime/api/resource.ts";
import { SIGNALS } from "./names.ts";

export const SEVERITIES = ["trace", "debug", "info", "warn", "error", "fatal"] as const;

const MOST_ENTRIES = 50;
const name = z.string().min(1).max(253);
const entries = z
  .record(z.string(), z.string().max(4096))
  .refine((map) => Object.keys(map).length <= MOST_ENTRIES, `has more than ${MOST_ENTRIES} entries`)
  .refine((map) => Object.keys(map).every((key) => key !== "" && key.length <= 317), "has an empty or overlong key");

const criteria = z.object({
  containers: z.array(name).min(1).max(MOST_ENTRIES).optional().describe("The container has one of these names."),
  podLabels: entries.optional().describe("The Pod has all of these labels."),
  attributes: entries.optional().describe("Each is on the resource, or on the span, data point or log record."),
  minSeverity: z.enum(SEVERITIES).optional().describe("A log record is at least this severe."),
  pattern: z
    .string()
    .min(1)
    .max(1000)
    .optional()
    .describe("An RE2 pattern that is found in the span's name, the metric's name or the log's body."),
});

const connection = {
  headers: z
    .array(
      z.object({
        name: name.describe("The header's name."),
        value: z.string().optional().describe("Its value, if that is no secret."),
        valueFrom: z
          .object({ secretKeyRef: z.object({ name, key: name }) })
          .optional()
          .describe("A key of a Secret in the route's namespace that holds its value."),
      }),
    )
    .max(20)
    .optional()
    .describe("Headers to send with every request."),
  basicAuth: z
    .object({ secretName: name.describe("A Secret with the keys username and password.") })
    .optional()
    .describe("Basic authentication."),
  tls: z
    .object({
      secretName: name.optional().describe("A Secret with ca.crt, or tls.crt and tls.key, or all three."),
      insecureSkipVerify: z.boolean().optional().describe("Accept any certificate from the backend."),
    })
    .optional()
    .describe("TLS settings, for an endpoint that is not http://."),
};

const output = z.object({
  name: z
    .string()
    .max(63)
    .regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/)
    .describe("Names the output in the status and in the collectors' metrics."),
  otlp: z
    .object({
      endpoint: z.string().max(2048).describe("The backend's URL. http:// means no TLS, for gRPC too."),
      protocol: z.enum(["grpc", "http"]).default("grpc").describe("How OTLP is carried."),
      ...connection,
    })
    .optional()
    .describe("Send every signal of the route over OTLP."),
  remoteWrite: z
    .object({ endpoint: z.string().max(2048).describe("The full URL to post to."), ...connection })
    .optional()
    .describe("Send the route's metrics by Prometheus remote write."),
});

export const TelemetryRoute = defineResource({
  apiVersion: "signalbox.dev/v1alpha1",
  kind: "TelemetryRoute",
  plural: "telemetryroutes",
  namespaced: true,
  description: "Sends the traces, metrics and logs of its own namespace to that team's backends.",
  categories: ["signalbox"],
  columns: [
    ...READY_COLUMNS.slice(0, -1),
    { name: "Flow", jsonPath: '.status.conditions[?(@.type=="Flowing")].reason' },
    ...READY_COLUMNS.slice(-1),
  ],
  spec: z.object({
    signals: z
      .array(z.enum(SIGNALS))
      .min(1)
      .default([...SIGNALS])
      .describe("The signals to send."),
    match: criteria.optional().describe("Keep only data for which all of this holds."),
    exclude: criteria.optional().describe("Leave out data for which all of this holds."),
    setAttributes: entries.optional().describe("Resource attributes to add or overwrite."),
    dropAttributes: z
      .array(name)
      .max(MOST_ENTRIES)
      .optional()
      .describe("Attributes to remove from resources, spans, data points and log records."),
    outputs: z.array(output).min(1).max(10).describe("The backends. Each gets its own copy and its own queues."),
  }),
  status: z.object({
    endpoint: z.string().optional().describe("Where Pods send OTLP over HTTP. gRPC is on port 4317 of the same host."),
  }),
});

export type TelemetryRoute = Parsed<typeof TelemetryRoute>;
export type RouteSpec = TelemetryRoute["spec"];
export type RouteOutput = z.output<typeof output>;
export type Criteria = z.output<typeof criteria>;
