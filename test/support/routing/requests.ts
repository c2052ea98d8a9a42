// OTLP requests in JSON.
import type { Signal } from "../../../src/features/routing/api/names.ts";

/** As a list, a key can appear twice. */
type Attributes = Record<string, string | number> | readonly (readonly [string, string | number])[];

export interface Sample {
  /** The span's or the metric's name, or the log's body. */
  readonly name: string;
  readonly attributes?: Attributes;
  readonly severityNumber?: number;
}

function encoded(attributes: Attributes = []): object[] {
  return (Array.isArray(attributes) ? attributes : Object.entries(attributes)).map(([key, value]) => ({
    key,
    value: typeof value === "number" ? { intValue: value } : { stringValue: value },
  }));
}

/** A metric is a delta sum of 1. */
export function otlpRequest(signal: Signal, resourceAttributes: Attributes, samples: readonly Sample[]): object {
  const resource = { attributes: encoded(resourceAttributes) };
  const items = samples.map(({ attributes, ...sample }) => ({ ...sample, attributes: encoded(attributes) }));
  if (signal === "traces") {
    const spans = items.map(({ name, attributes }) => ({
      name,
      attributes,
      traceId: "1".repeat(32),
      spanId: "1".repeat(16),
    }));
    return { resourceSpans: [{ resource, scopeSpans: [{ spans }] }] };
  }
  if (signal === "logs") {
    const logRecords = items.map(({ name, ...rest }) => ({ ...rest, body: { stringValue: name } }));
    return { resourceLogs: [{ resource, scopeLogs: [{ logRecords }] }] };
  }
  const times = { startTimeUnixNano: `${Date.now() - 1}000000`, timeUnixNano: `${Date.now()}000000` };
  const metrics = items.map(({ name, attributes }) => ({
    name,
    sum: { aggregationTemporality: 1, isMonotonic: true, dataPoints: [{ ...times, attributes, asInt: 1 }] },
  }));
  return { resourceMetrics: [{ resource, scopeMetrics: [{ metrics }] }] };
}

/** Resolves to the answer's status. */
export async function postOtlp(endpoint: string, signal: Signal, request: object): Promise<number> {
  const headers = { "content-type": "application/json" };
  const response = await fetch(`${endpoint}/v1/${signal}`, { method: "POST", headers, body: JSON.stringify(request) });
  await response.arrayBuffer();
  return response.status;
}
