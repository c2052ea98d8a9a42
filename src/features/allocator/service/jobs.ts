// All the jobs: their configurations as collectors get them, and their turns at the processor.
import { compareText, sameJson } from "../../../kube/json.ts";
import type { Allocation } from "./allocation/allocation.ts";
import { withoutSecrets } from "./config/http-client.ts";
import type { JobSpec, ScrapeConfig } from "./config/scrape-config.ts";
import type { OpenSources } from "./discovery/open.ts";
import { Job } from "./job.ts";
import type { ProblemList } from "./problems.ts";
import { coalesce } from "./repeat.ts";

/** Jobs take turns, and requests are answered in between, so one job with a mountain of work delays nothing else. */
const SLICE_MS = 20;

const SECRETS_WITHHELD =
  'Its credentials are served as "<secret>", so its scrapes will be refused. Turn on mTLS, or set allowInsecureAuthSecrets.';

interface Held {
  readonly job: Job;
  readonly spec: JobSpec;
  /** Members of the `/scrape_configs` object. */
  readonly masked: string;
  readonly revealed: string;
}

export interface JobOptions {
  /** False leaves relabelling to the collectors. */
  readonly filter: boolean;
  /** Some listener serves real credentials. */
  readonly secretsServed: boolean;
}

export interface JobTimings {
  /** A job has had a turn. */
  worked(job: string, seconds: number): void;
  /** All jobs together have had a slice. */
  sliced(seconds: number): void;
}

/** JSON that is YAML too, which is how collectors read it: YAML forbids some characters that JSON leaves bare. */
function encode(value: unknown): string {
  return JSON.stringify(value).replace(
    /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** Collectors discard discovery blocks, but first refuse all jobs if one has a mechanism or a field that their build lacks. */
function forCollectors({ dns_sd_configs: _, kubernetes_sd_configs: blocks, ...config }: ScrapeConfig): object {
  return { ...config, kubernetes_sd_configs: blocks?.map(({ role, namespaces }) => ({ role, namespaces })) };
}

function hold(job: Job, spec: JobSpec): Held {
  const config = forCollectors(spec.config);
  const member = (value: unknown): string => `${encode(job.name)}:${encode(value)}`;
  const [masked, revealed] = [member(withoutSecrets(config)), member(config)];
  return { job, spec, masked, revealed: revealed === masked ? masked : revealed };
}

function needsSecrets({ spec: { config }, masked, revealed }: Held): boolean {
  if (masked === revealed) return false;
  const { http_sd_configs: _, kubernetes_sd_configs: __, ...scraping } = config;
  return !sameJson(scraping, withoutSecrets(scraping));
}

export class Jobs {
  readonly #allocation: Allocation;
  readonly #openSources: OpenSources;
  readonly #problems: ProblemList;
  readonly #timings: JobTimings | undefined;
  readonly #held = new Map<string, Held>();
  readonly #busy = new Set<Job>();
  readonly #requestSlice = coalesce(() => this.#slice());
  #bodies: { masked?: Buffer; revealed?: Buffer } = {};
  #options: JobOptions = { filter: true, secretsServed: false };

  constructor(allocation: Allocation, openSources: OpenSources, problems: ProblemList, timings?: JobTimings) {
    this.#allocation = allocation;
    this.#openSources = openSources;
    this.#problems = problems;
    this.#timings = timings;
  }

  get(name: string): Job | undefined {
    return this.#held.get(name)?.job;
  }

  /** In name order. */
  all(): Job[] {
    return [...this.#held.values()].map(({ job }) => job).sort((a, b) => compareText(a.name, b.name));
  }

  /** Makes these the jobs. A spec that is the same object as last time costs nothing. */
  set(specs: ReadonlyMap<string, JobSpec>, options: JobOptions): void {
    const sameOptions = sameJson(options, this.#options);
    this.#options = options;
    for (const [name, spec] of specs) {
      const before = this.#held.get(name);
      if (before?.spec === spec && sameOptions) continue;
      before?.job.configure(spec, options.filter);
      const job = before?.job ?? this.#create(spec);
      this.#held.set(name, hold(job, spec));
      this.#bodies = {};
      this.#wake(job);
    }
    for (const [name, { job }] of this.#held) {
      if (specs.has(name)) continue;
      job.close();
      this.#held.delete(name);
      this.#busy.delete(job);
      this.#problems.set(`job ${name}`, []);
      this.#bodies = {};
    }
  }

  /** The same bytes on every replica, since a collector reloads when they change. */
  scrapeConfigs(form: "masked" | "revealed"): Buffer {
    this.#bodies[form] ??= Buffer.from(`{${this.all().map(({ name }) => this.#held.get(name)?.[form])}}`);
    return this.#bodies[form];
  }

  #create(spec: JobSpec): Job {
    const services = {
      allocation: this.#allocation,
      openSources: this.#openSources,
      wake: (job: Job) => this.#wake(job),
    };
    return new Job(spec, this.#options.filter, services);
  }

  #wake(job: Job): void {
    this.#busy.add(job);
    this.#requestSlice();
  }

  #slice(): void {
    const start = performance.now();
    let now = start;
    for (const job of this.#busy) {
      this.#busy.delete(job);
      if (job.work(start + SLICE_MS)) this.#report(job);
      else this.#busy.add(job);
      const before = now;
      now = performance.now();
      this.#timings?.worked(job.name, (now - before) / 1000);
      if (now > start + SLICE_MS) break;
    }
    this.#timings?.sliced((now - start) / 1000);
    if (this.#busy.size > 0) this.#requestSlice();
  }

  #report(job: Job): void {
    const held = this.#held.get(job.name);
    const withheld = held && !this.#options.secretsServed && needsSecrets(held);
    this.#problems.set(`job ${job.name}`, [...job.problems, ...(withheld ? [SECRETS_WITHHELD] : [])]);
  }
}
