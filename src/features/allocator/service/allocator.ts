// The service without its listeners: settings go in, and an allocation is kept up to date.
import type { Client } from "../../../kube/client.ts";
import { sameJson } from "../../../kube/json.ts";
import type { Logger } from "../../../runtime/log.ts";
import { Allocation } from "./allocation/allocation.ts";
import { type CollectorSettings, CollectorWatch } from "./allocation/collectors.ts";
import type { JobSpec } from "./config/scrape-config.ts";
import type { Settings } from "./config/settings.ts";
import type { NameService } from "./discovery/dns.ts";
import { KubernetesDiscovery } from "./discovery/kubernetes/discovery.ts";
import { sourceOpener } from "./discovery/open.ts";
import { Jobs } from "./jobs.ts";
import { Metrics } from "./metrics.ts";
import { MonitorWatch } from "./monitors/watch.ts";
import { ProblemList } from "./problems.ts";
import { type Follow, Stores } from "./store.ts";

/** After this long, jobs that are still loading answer 503 by themselves and no longer hold up the others. */
const PATIENCE_WITH_JOBS_MS = 60_000;

export interface Surroundings {
  readonly client: Pick<Client, "get">;
  readonly follow: Follow;
  readonly names: NameService;
  readonly log: Logger;
  /** The namespace of this process's Pod, if it runs in one. */
  readonly podNamespace?: string;
}

function collectorSettings(settings: Settings): CollectorSettings | undefined {
  return (
    settings.collector_selector && {
      namespace: settings.collector_namespace,
      selector: settings.collector_selector,
      graceMs: settings.collector_not_ready_grace_period,
      perNode: settings.allocation_strategy === "per-node",
    }
  );
}

export class Allocator {
  readonly allocation: Allocation;
  readonly jobs: Jobs;
  readonly problems: ProblemList;
  readonly metrics: Metrics;
  readonly #surroundings: Surroundings;
  readonly #stores: Stores;
  #settings: Settings;
  #collectors: CollectorWatch | undefined;
  #collectorsAwaited: string | undefined = "The collectors are still being listed.";
  #monitors: MonitorWatch | undefined;
  /** Undefined until the monitors have been read for the first time. */
  #monitorJobs: readonly JobSpec[] | undefined;
  #jobsSince: number | undefined;
  #ready = false;

  constructor(settings: Settings, surroundings: Surroundings) {
    this.#settings = settings;
    this.#surroundings = surroundings;
    this.#stores = new Stores(surroundings.follow);
    this.problems = new ProblemList(surroundings.log);
    this.allocation = new Allocation(settings);
    this.metrics = new Metrics(this);
    const ownNamespace = (): string => surroundings.podNamespace ?? this.#settings.collector_namespace;
    const openSources = sourceOpener(new KubernetesDiscovery(this.#stores, ownNamespace), surroundings.names);
    this.jobs = new Jobs(this.allocation, openSources, this.problems, this.metrics);
    this.#watchCollectors();
    this.#watchMonitors();
    this.#updateJobs();
  }

  get settings(): Settings {
    return this.#settings;
  }

  get collectorsDiscovered(): number {
    return this.#collectors?.discovered ?? 0;
  }

  /** What the first whole answer is waiting for. Once there has been one, always undefined. */
  get waitingFor(): string | undefined {
    if (this.#ready) return undefined;
    const reason = this.#collectorsAwaited ?? (this.#monitorJobs ? this.#jobAwaited() : this.#monitors?.waitingFor);
    this.#ready = reason === undefined;
    return reason;
  }

  configure(settings: Settings): void {
    const before = this.#settings;
    this.#settings = settings;
    this.allocation.setPolicy(settings);
    if (!sameJson(collectorSettings(before), collectorSettings(settings))) this.#watchCollectors();
    if (
      before.collector_namespace !== settings.collector_namespace ||
      !sameJson(before.prometheus_cr, settings.prometheus_cr)
    )
      this.#watchMonitors();
    this.#updateJobs();
  }

  close(): void {
    this.#collectors?.close();
    this.#monitors?.close();
    this.jobs.set(new Map(), { filter: true, secretsServed: false });
  }

  #jobAwaited(): string | undefined {
    if (performance.now() - (this.#jobsSince ?? 0) > PATIENCE_WITH_JOBS_MS) return undefined;
    const loading = this.jobs.all().find((job) => !job.settled);
    return loading && `The targets of job ${loading.name} are still being discovered.`;
  }

  #watchCollectors(): void {
    const settings = collectorSettings(this.#settings);
    this.#collectors?.close();
    this.#collectors =
      settings &&
      new CollectorWatch(this.#stores, settings, ({ errors }, collectors) => {
        this.problems.set("collectors", errors);
        if (this.#collectorsAwaited && errors.length > 0) this.#collectorsAwaited = errors.join(" ");
        if (!collectors) return;
        this.#collectorsAwaited = undefined;
        this.metrics.timeAllocation("SetCollectors", () => this.allocation.setCollectors(collectors));
        this.#surroundings.log.info({ collectors: collectors.length }, "The collectors have changed.");
      });
    if (settings) return;
    this.#collectorsAwaited = undefined;
    this.allocation.setCollectors([]);
    this.problems.set("collectors", ["collector_selector is not set, so no Pod is given targets. Link a collector."]);
  }

  #watchMonitors(): void {
    const { prometheus_cr: settings, collector_namespace: namespace } = this.#settings;
    this.#monitors?.close();
    this.#monitors = undefined;
    if (!settings.enabled) {
      this.#monitorJobs = [];
      return;
    }
    this.#monitors = new MonitorWatch(settings, namespace, {
      client: this.#surroundings.client,
      stores: this.#stores,
      problems: this.problems,
      onEvent: () => this.metrics.countEvent("EventSourcePrometheusCR"),
      onJobs: (jobs) => {
        this.#monitorJobs = jobs;
        this.#updateJobs();
      },
    });
  }

  /** The file's jobs wait for the monitors', so that each kind is listed once, in all the namespaces that need it. */
  #updateJobs(): void {
    if (!this.#monitorJobs) return;
    const { jobs, filter_strategy, https, allow_insecure_auth_secrets } = this.#settings;
    const specs = new Map(jobs.map((spec) => [spec.config.job_name, spec]));
    const shadowed: string[] = [];
    for (const spec of this.#monitorJobs) {
      const name = spec.config.job_name;
      if (specs.has(name))
        shadowed.push(`Job ${name} of the configuration file hides a monitor's job of that name. Rename it.`);
      else specs.set(name, spec);
    }
    this.problems.set("jobs", shadowed);
    this.jobs.set(specs, {
      filter: filter_strategy !== "",
      secretsServed: https.enabled || allow_insecure_auth_secrets,
    });
    this.#jobsSince ??= performance.now();
  }
}
