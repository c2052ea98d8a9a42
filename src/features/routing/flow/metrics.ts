// Reading a collector's own metrics.
import { getOrCreate } from "../../../kube/json.ts";

export interface Counts {
  sent: number;
  dropped: number;
  queued: number;
}

export interface Reading {
  /** By the exporter's name, which is its id after the slash, and summed over signals. Those at zero are left out. */
  readonly exporters: ReadonlyMap<string, Counts>;
  /** Items that receivers refused, by signal. */
  readonly refused: ReadonlyMap<string, number>;
}

const EXPORTER_SAMPLE =
  /^otelcol_exporter_(sent_|send_failed_|enqueue_failed_|queue_size)\w*\{(?:.*?,)?exporter="\w+\/([^"]+)".*\} (\S+)$/gm;
const REFUSED_SAMPLE = /^otelcol_receiver_refused_(spans|metric_points|log_records)\w*\{.*\} (\S+)$/gm;

const COUNT_OF: Record<string, keyof Counts> = {
  sent_: "sent",
  send_failed_: "dropped",
  enqueue_failed_: "dropped",
  queue_size: "queued",
};
const SIGNAL_OF: Record<string, string> = { spans: "traces", metric_points: "metrics", log_records: "logs" };

export function parseReading(text: string): Reading {
  const exporters = new Map<string, Counts>();
  const refused = new Map<string, number>();
  for (const [, family = "", name = "", value] of text.matchAll(EXPORTER_SAMPLE)) {
    const count = COUNT_OF[family];
    // The name is copied, since a slice of the text would keep all of it in memory.
    if (count && Number(value) > 0)
      getOrCreate(exporters, Buffer.from(name).toString(), () => ({ sent: 0, dropped: 0, queued: 0 }))[count] +=
        Number(value);
  }
  for (const [, items = "", value] of text.matchAll(REFUSED_SAMPLE)) {
    const signal = SIGNAL_OF[items] ?? items;
    refused.set(signal, (refused.get(signal) ?? 0) + Number(value));
  }
  return { exporters, refused };
}
