// A pretend shop, instrumented with the OpenTelemetry SDK. Usage: application.mjs SERVICE_NAME OTLP_HTTP_ENDPOINT
import { setTimeout as sleep } from "node:timers/promises";
import { ROOT_CONTEXT, SpanStatusCode, trace } from "@opentelemetry/api";
import { SeverityNumber } from "@opentelemetry/api-logs";
import { OTLPLogExporter } from "@opentelemetry/exporter-logs-otlp-http";
import { OTLPMetricExporter } from "@opentelemetry/exporter-metrics-otlp-http";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { BatchLogRecordProcessor, LoggerProvider } from "@opentelemetry/sdk-logs";
import { MeterProvider, PeriodicExportingMetricReader } from "@opentelemetry/sdk-metrics";
import { BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";

const EXPORT_INTERVAL_MS = 1000;
const ORDER_INTERVAL_MS = 250;
const DECLINED_SHARE = 0.05;

const [name = "demo", endpoint = "http://localhost:4318"] = process.argv.slice(2);
const resource = resourceFromAttributes({ "service.name": name });
const batching = { scheduledDelayMillis: EXPORT_INTERVAL_MS };

const spanProcessors = [new BatchSpanProcessor(new OTLPTraceExporter({ url: `${endpoint}/v1/traces` }), batching)];
const tracer = new BasicTracerProvider({ resource, spanProcessors }).getTracer(name);

const reader = new PeriodicExportingMetricReader({
  exporter: new OTLPMetricExporter({ url: `${endpoint}/v1/metrics` }),
  exportIntervalMillis: EXPORT_INTERVAL_MS,
});
const meter = new MeterProvider({ resource, readers: [reader] }).getMeter(name);
const orders = meter.createCounter("shop.orders");
const durations = meter.createHistogram("shop.order.duration", { unit: "s" });

const exporter = new OTLPLogExporter({ url: `${endpoint}/v1/logs` });
const processors = [new BatchLogRecordProcessor({ exporter, ...batching })];
const logger = new LoggerProvider({ resource, processors }).getLogger(name);

async function takeOrder(number: number): Promise<void> {
  const started = performance.now();
  const order = tracer.startSpan("order", { attributes: { "order.number": number } });
  const context = trace.setSpan(ROOT_CONTEXT, order);
  for (const step of ["reserve stock", "take payment"]) {
    const span = tracer.startSpan(step, {}, context);
    await sleep(Math.random() * 40);
    span.end();
  }
  const declined = Math.random() < DECLINED_SHARE;
  const outcome = declined ? "declined" : "paid";
  if (declined) order.setStatus({ code: SpanStatusCode.ERROR });
  orders.add(1, { outcome });
  durations.record((performance.now() - started) / 1000);
  const severityNumber = declined ? SeverityNumber.WARN : SeverityNumber.INFO;
  logger.emit({ context, severityNumber, body: `Order ${number} was ${outcome}` });
  order.end();
}

// As a container's first process, it would otherwise ignore the signal.
process.on("SIGTERM", () => process.exit());
console.log(`${name} is sending to ${endpoint}`);
for (let number = 1; ; number++) {
  await takeOrder(number);
  await sleep(ORDER_INTERVAL_MS);
}
