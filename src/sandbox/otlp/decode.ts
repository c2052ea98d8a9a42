// Reads OTLP export requests. The numbers are those of the fields in OpenTelemetry's protocol definitions.
import { Message } from "./protobuf.ts";

export const SIGNALS = ["traces", "metrics", "logs"] as const;
export type Signal = (typeof SIGNALS)[number];

/** Scalars as text. Lists, maps and bytes are empty. */
export type Attributes = Readonly<Record<string, string>>;

/** A span, a metric's data point or a log record. */
export interface Item {
  readonly signal: Signal;
  /** The span's or the metric's name, or the log's body. */
  readonly name: string;
  readonly attributes: Attributes;
  readonly resource: Attributes;
}

/** For each type of metric: its field in the metric, and that of the attributes in its data points. */
const METRIC_TYPES = {
  gauge: [5, 7],
  sum: [7, 7],
  histogram: [9, 9],
  exponentialHistogram: [10, 1],
  summary: [11, 7],
} as const;

function textOf(value: Message): string {
  const [flag, integer] = [value.integer(2), value.integer(3)];
  if (flag !== undefined) return String(flag !== 0n);
  if (integer !== undefined) return String(BigInt.asIntN(64, integer));
  return value.text(1) ?? value.bytes(4)?.readDoubleLE().toString() ?? "";
}

function attributesOf(owner: Message, field: number): Attributes {
  return Object.fromEntries(owner.messages(field).map((pair) => [pair.text(1) ?? "", textOf(pair.message(2))]));
}

const READERS: Record<Signal, (record: Message) => Pick<Item, "name" | "attributes">[]> = {
  traces: (span) => [{ name: span.text(5) ?? "", attributes: attributesOf(span, 9) }],
  logs: (log) => [{ name: textOf(log.message(5)), attributes: attributesOf(log, 6) }],
  metrics: (metric) =>
    Object.values(METRIC_TYPES).flatMap(([type, attributes]) =>
      metric
        .message(type)
        .messages(1)
        .map((point) => ({ name: metric.text(1) ?? "", attributes: attributesOf(point, attributes) })),
    ),
};

export function decodeRequest(signal: Signal, body: Buffer): Item[] {
  return new Message(body).messages(1).flatMap((group) => {
    const resource = attributesOf(group.message(1), 1);
    const records = group.messages(2).flatMap((scope) => scope.messages(2));
    return records.flatMap(READERS[signal]).map((item) => ({ ...item, signal, resource }));
  });
}
