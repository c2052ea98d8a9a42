// Named as controller-runtime and client-go name them, where they mean the same.
import { Counter, Gauge, Histogram, Registry } from "prom-client";
import type { ResponseListener } from "../kube/transport.ts";

export interface ControllerGauges {
  readonly kind: string;
  readonly workers: number;
  depth(): number;
  active(): number;
  /** How many resources are held, by the status of their Ready condition. */
  held(): ReadonlyMap<string, number>;
}

export type PassResult = "success" | "requeue_after" | "error";

export class Metrics {
  readonly registry = new Registry();
  readonly #controllers: ControllerGauges[] = [];
  readonly #passes = this.#counter("controller_runtime_reconcile_total", "Passes, by result.", [
    "controller",
    "result",
  ]);
  readonly #errors = this.#counter("controller_runtime_reconcile_errors_total", "Passes that failed.", ["controller"]);
  readonly #requests = this.#counter("rest_client_requests_total", "Requests to the API server.", ["code", "method"]);
  readonly #admissions = this.#counter("controller_runtime_webhook_requests_total", "Webhook requests.", [
    "webhook",
    "code",
  ]);
  readonly #duration = new Histogram({
    name: "controller_runtime_reconcile_time_seconds",
    help: "How long a pass takes.",
    labelNames: ["controller"],
    buckets: [0.005, 0.025, 0.1, 0.5, 1, 5, 15, 60],
    registers: [this.registry],
  });

  constructor() {
    const perController = (
      name: string,
      help: string,
      label: string,
      read: (gauges: ControllerGauges) => number,
    ): void =>
      this.gauge(name, help, [label], () =>
        this.#controllers.map((gauges) => [[gauges.kind.toLowerCase()], read(gauges)]),
      );
    perController("workqueue_depth", "Resources waiting for a pass.", "name", (gauges) => gauges.depth());
    perController("controller_runtime_active_workers", "Passes under way.", "controller", (gauges) => gauges.active());
    perController("controller_runtime_max_concurrent_reconciles", "Workers.", "controller", (gauges) => gauges.workers);
    this.gauge(
      "signalbox_resources",
      "Resources that this replica holds, by their Ready condition.",
      ["kind", "ready"],
      () =>
        this.#controllers.flatMap(({ kind, held }) =>
          [...held()].map(([ready, count]): [string[], number] => [[kind, ready], count]),
        ),
    );
    this.gauge("process_resident_memory_bytes", "Resident memory.", [], () => [[[], process.memoryUsage.rss()]]);
    new Counter({
      name: "process_cpu_seconds_total",
      help: "User and system CPU time.",
      registers: [this.registry],
      collect() {
        const { user, system } = process.cpuUsage();
        this.reset();
        this.inc((user + system) / 1e6);
      },
    });
  }

  readonly countRequest: ResponseListener = (method, code) => this.#requests.inc({ method, code });

  countAdmission(webhook: string, code: number): void {
    this.#admissions.inc({ webhook, code });
  }

  /** Returns the function that records each of the controller's passes. */
  addController(gauges: ControllerGauges): (result: PassResult, seconds: number) => void {
    this.#controllers.push(gauges);
    const controller = gauges.kind.toLowerCase();
    this.#errors.inc({ controller }, 0);
    return (result, seconds) => {
      this.#passes.inc({ controller, result });
      this.#duration.observe({ controller }, seconds);
      if (result === "error") this.#errors.inc({ controller });
    };
  }

  /** A gauge whose series are read afresh at each scrape. */
  gauge(name: string, help: string, labelNames: string[], read: () => [labels: string[], value: number][]): void {
    new Gauge({
      name,
      help,
      labelNames,
      registers: [this.registry],
      collect() {
        this.reset();
        for (const [labels, value] of read()) this.labels(...labels).set(value);
      },
    });
  }

  #counter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name, help, labelNames, registers: [this.registry] });
  }
}
