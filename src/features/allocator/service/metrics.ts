import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import { getOrCreate } from "../../../kube/json.ts";
import type { Labels } from "../../../kube/objects.ts";
import type { Allocator } from "./allocator.ts";
import type { JobTimings } from "./jobs.ts";

const PREFIX = "opentelemetry_allocator_";
const BUCKETS = [0.0005, 0.005, 0.05, 0.5, 5];

type Samples = (allocator: Allocator) => readonly (readonly [labels: Labels, value: number])[];

/** Gauges are read from the allocator when scraped, so none can go stale. */
const GAUGES: Record<string, readonly [help: string, labelNames: readonly string[], samples: Samples]> = {
  targets: [
    "Targets that reach a job's rules.",
    ["job_name"],
    ({ jobs }) => jobs.all().map((job) => [{ job_name: job.name }, job.found]),
  ],
  targets_remaining: [
    "Targets that the rules keep.",
    [],
    ({ jobs }) => [[{}, jobs.all().reduce((sum, job) => sum + job.kept, 0)]],
  ],
  targets_per_collector: [
    "Targets that a collector owns.",
    ["collector_name", "strategy"],
    ({ allocation: { seats, strategy } }) => seats.map((seat) => [{ collector_name: seat.name, strategy }, seat.load]),
  ],
  targets_unassigned: [
    "Kept targets that no collector owns.",
    [],
    ({ allocation }) => [[{}, allocation.unassigned.size]],
  ],
  collectors_discovered: [
    "Pods that match the collector selector.",
    [],
    (allocator) => [[{}, allocator.collectorsDiscovered]],
  ],
  collectors_allocatable: [
    "Collectors that can be given targets.",
    ["strategy"],
    ({ allocation: { seats, strategy } }) => [[{ strategy }, seats.length]],
  ],
  problems: ["Problems listed at /status.", [], ({ problems }) => [[{}, problems.all().length]]],
};

export class Metrics implements JobTimings {
  readonly #registry = new Registry();
  readonly #allocator: Allocator;
  readonly #events = new Counter({
    name: `${PREFIX}events_total`,
    help: "Changes to the configuration file and to monitors.",
    labelNames: ["source"],
    registers: [this.#registry],
  });
  readonly #allocating = this.#histogram("time_to_allocate", "Seconds spent placing targets.", ["method", "strategy"]);
  readonly #answering = this.#histogram("http_duration_seconds", "Time to answer a request.", ["path"]);
  readonly #slices = this.#histogram("process_targets_duration_seconds", "Length of one spell of relabelling.", []);
  readonly #turns = this.#histogram("process_target_groups_duration_seconds", "Length of one job's turn.", [
    "job_name",
  ]);
  readonly #routes = new Map<string, Histogram.Internal<string>>();
  readonly #timedJobs = new Set<string>();

  constructor(allocator: Allocator) {
    this.#allocator = allocator;
    for (const [name, [help, labelNames, samples]] of Object.entries(GAUGES)) {
      const collect = (): void => {
        gauge.reset();
        for (const [labels, value] of samples(allocator)) gauge.set(labels, value);
      };
      const gauge: Gauge = new Gauge({ name: PREFIX + name, help, labelNames, collect, registers: [this.#registry] });
    }
  }

  /** Adds the `process_` and `nodejs_` series. */
  includeProcess(): void {
    collectDefaultMetrics({ register: this.#registry, eventLoopMonitoringPrecision: 500 });
  }

  text(): Promise<string> {
    for (const name of this.#timedJobs) {
      if (this.#allocator.jobs.get(name)) continue;
      this.#timedJobs.delete(name);
      void this.#turns.remove(name);
    }
    return this.#registry.metrics();
  }

  countEvent(source: "EventSourceConfigMap" | "EventSourcePrometheusCR"): void {
    this.#events.inc({ source });
  }

  timeAllocation(method: string, allocate: () => void): void {
    const stop = this.#allocating.startTimer({ method, strategy: this.#allocator.allocation.strategy });
    allocate();
    stop();
  }

  answered(path: string, seconds: number): void {
    getOrCreate(this.#routes, path, () => this.#answering.labels(path)).observe(seconds);
  }

  worked(job: string, seconds: number): void {
    this.#timedJobs.add(job);
    this.#turns.observe({ job_name: job }, seconds);
  }

  sliced(seconds: number): void {
    this.#slices.observe(seconds);
    this.#allocating.observe({ method: "SetTargets", strategy: this.#allocator.allocation.strategy }, seconds);
  }

  #histogram(name: string, help: string, labelNames: readonly string[]): Histogram {
    return new Histogram({ name: PREFIX + name, help, labelNames, buckets: BUCKETS, registers: [this.#registry] });
  }
}
