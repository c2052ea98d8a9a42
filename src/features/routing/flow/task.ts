import { get, type IncomingMessage } from "node:http";
import { messageOf } from "../../../kube/errors.ts";
import { pause } from "../../../kube/time.ts";
import type { Task } from "../../../runtime/feature.ts";
import { readLimited } from "../../../runtime/http.ts";
import type { Logger } from "../../../runtime/log.ts";
import type { View } from "../../../runtime/view.ts";
import { PORTS, ROLES } from "../api/names.ts";
import { type Catalog, READS } from "../catalog.ts";
import { isReady, livePods } from "../fleet/observed.ts";
import type { FlowBoard } from "./conditions.ts";
import { parseReading, type Reading } from "./metrics.ts";
import { FlowTracker } from "./tracker.ts";

const CONCURRENT_PROBES = 8;
const PROBE_TIMEOUT_MS = 5000;
const MOST_BYTES = 32 * 2 ** 20;

type Target = readonly [uid: string, address: string];

function targets(view: View, catalog: Catalog): Target[] {
  const { fleet } = catalog.standing(view);
  const pods = fleet ? ROLES.flatMap((role) => livePods(view, fleet.namespace, role)).filter(isReady) : [];
  return pods.flatMap(({ metadata, status }) =>
    status?.podIP ? [[metadata.uid ?? metadata.name, status.podIP] as const] : [],
  );
}

async function probe(host: string): Promise<Reading> {
  const options = {
    host,
    port: PORTS.metrics,
    path: "/metrics",
    agent: false,
    signal: AbortSignal.timeout(PROBE_TIMEOUT_MS),
  };
  const response = await new Promise<IncomingMessage>((resolve, reject) => get(options, resolve).on("error", reject));
  const body = await readLimited(response, MOST_BYTES);
  if (response.statusCode !== 200) throw new Error(`it answered ${response.statusCode}`);
  return parseReading(body.toString());
}

async function probeAll(
  all: readonly Target[],
  log: Logger,
  signal: AbortSignal,
): Promise<Map<string, Reading | undefined>> {
  const readings = new Map<string, Reading | undefined>();
  const queue = all.values();
  const work = async (): Promise<void> => {
    for (const [uid, address] of queue) {
      if (signal.aborted) return;
      readings.set(
        uid,
        await probe(address).catch(
          (error) => void log.debug({ address, error: messageOf(error) }, "a collector's metrics could not be read"),
        ),
      );
    }
  };
  await Promise.all(Array.from({ length: CONCURRENT_PROBES }, work));
  return readings;
}

/** Reads every collector's own metrics, and posts how each destination's data is flowing. */
export function flowTask(catalog: Catalog, flows: FlowBoard, intervalMs: number): Task {
  return {
    name: "telemetry-flow",
    reads: READS,
    async run({ read, log, signal }) {
      const tracker = new FlowTracker();
      while (!signal.aborted) {
        // With no route or pipeline to ask, not even the Pods and nodes need watching.
        if (flows.wanted().length > 0)
          tracker.record(await probeAll(await read((view) => targets(view, catalog)), log, signal));
        for (const destination of flows.wanted()) {
          const flow = tracker.flowOf(destination);
          if (flow) flows.post(destination, flow);
        }
        await pause(intervalMs, signal);
      }
    },
  };
}
