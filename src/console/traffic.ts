// Rates and target counts, from the metrics of collectors and allocators, read through the API server's Pod proxy.
import type { Client } from "../kube/client.ts";
import { messageOf } from "../kube/errors.ts";
import { parseSamples, type Sample } from "../kube/exposition.ts";
import { getOrCreate } from "../kube/json.ts";
import { Pod } from "../kube/kinds.ts";
import { keyOf } from "../kube/objects.ts";
import type { Meter } from "../runtime/feature.ts";
import type { Flow, TargetShare, Traffic } from "./api.ts";

/** For each kind of Pod. Past this, the console would be a load on the API server. */
const MOST_PODS = 100;
const SCRAPE_TIMEOUT_MS = 4000;
/** Rates are averaged over about this long, since exporters send in batches. */
const WINDOW_MS = 15_000;
const EXPORTER_SERIES = /^otelcol_exporter_(sent|send_failed|enqueue_failed|queue_size)(_|$)/;
const TARGET_SERIES = "opentelemetry_allocator_targets_per_collector";

export interface Reading {
  readonly pod: Pod;
  readonly meter: Meter;
  readonly at: number;
  readonly samples: readonly Sample[];
}

type Readings = ReadonlyMap<string, Reading>;

const seriesOf = ({ name, labels }: Sample): string => `${name}${JSON.stringify(labels)}`;

/** Adds up each exporter over the Pods of its collector. A Pod's first reading gives no rate yet. */
export function flowsBetween(earlier: readonly Readings[], latest: Readings): Flow[] {
  const flows = new Map<string, Flow & { sent: number; failed: number; queued: number }>();
  for (const [id, { pod, meter, at, samples }] of latest) {
    const before = earlier.find((readings) => readings.has(id))?.get(id);
    const previous = new Map(before?.samples.map((sample) => [seriesOf(sample), sample.value]));
    for (const sample of samples) {
      const family = EXPORTER_SERIES.exec(sample.name)?.[1];
      const ends = family && meter.endsOf?.(sample.labels.exporter ?? "", pod);
      if (!ends) continue;
      const path = { ...ends, collector: meter.nameOf(pod) };
      const flow = getOrCreate(flows, JSON.stringify(path), () => ({ ...path, sent: 0, failed: 0, queued: 0 }));
      const rate = before
        ? (Math.max(sample.value - (previous.get(seriesOf(sample)) ?? 0), 0) * 1000) / (at - before.at)
        : 0;
      if (family === "queue_size") flow.queued += sample.value;
      else flow[family === "sent" ? "sent" : "failed"] += rate;
    }
  }
  return [...flows].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, flow]) => flow);
}

function targetsIn(readings: Readings): TargetShare[] {
  const shares = [...readings.values()].flatMap(({ pod, meter, samples }) =>
    samples
      .filter(({ name }) => name === TARGET_SERIES)
      .map(({ labels, value }) => ({
        allocator: meter.nameOf(pod),
        collector: labels.collector_name ?? "",
        targets: value,
      })),
  );
  // The replicas of an allocator agree, so one speaks for all.
  return [...new Map(shares.map((share) => [`${share.allocator} ${share.collector}`, share])).values()];
}

export class TrafficMeter {
  readonly #client: Client;
  readonly #meters: readonly Meter[];
  #history: { readonly at: number; readonly readings: Readings }[] = [];

  constructor(client: Client, meters: readonly Meter[]) {
    this.#client = client;
    this.#meters = meters;
  }

  async measure(): Promise<Traffic> {
    const notes: string[] = [];
    const readings = new Map<string, Reading>();
    const at = performance.now();
    await Promise.all(
      this.#meters.map((meter) => this.#readAll(meter, readings, notes).catch((error) => notes.push(messageOf(error)))),
    );
    const earlier = this.#history.filter((entry) => at - entry.at < WINDOW_MS);
    this.#history = [...earlier, { at, readings }];
    return {
      flows: flowsBetween(
        earlier.map((entry) => entry.readings),
        readings,
      ),
      targets: targetsIn(readings),
      notes,
    };
  }

  async #readAll(meter: Meter, readings: Map<string, Reading>, notes: string[]): Promise<void> {
    const options = {
      labelSelector: meter.labelSelector,
      fieldSelector: "status.phase=Running",
      pageSize: MOST_PODS + 1,
    };
    const pods = (await this.#client.pages(Pod, options).next()).value?.items as Pod[];
    if (pods.length > MOST_PODS)
      notes.push(`Only the first ${MOST_PODS} Pods labelled ${meter.labelSelector} are read.`);
    const failures: string[] = [];
    const read = async (pod: Pod): Promise<void> => {
      const { namespace, name, uid = name } = pod.metadata;
      const path = `/api/v1/namespaces/${namespace}/pods/${name}:${meter.portOf(pod)}/proxy/metrics`;
      const text = await this.#client.text({
        method: "GET",
        path,
        accept: "text/plain",
        signal: AbortSignal.timeout(SCRAPE_TIMEOUT_MS),
      });
      const samples = [...parseSamples(text, "otelcol_exporter_"), ...parseSamples(text, TARGET_SERIES)];
      readings.set(uid, { pod, meter, at: performance.now(), samples });
    };
    await Promise.all(
      pods
        .slice(0, MOST_PODS)
        .map((pod) => read(pod).catch((error) => failures.push(`${keyOf(pod.metadata)}: ${messageOf(error)}`))),
    );
    if (failures.length > 0)
      notes.push(`The metrics of ${failures.length} of ${pods.length} Pods could not be read. ${failures[0]}`);
  }
}
