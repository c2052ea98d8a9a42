// One job: from what its sources find, through its rules, to the entries that collectors are given.
import { compareText, sameJson } from "../../../kube/json.ts";
import type { Labels } from "../../../kube/objects.ts";
import type { Allocation } from "./allocation/allocation.ts";
import type { Entry } from "./allocation/seat.ts";
import { type JobSpec, seedLabels } from "./config/scrape-config.ts";
import type { DiscoveryRequest, OpenSources } from "./discovery/open.ts";
import { combine, type Source, type TargetQuery } from "./discovery/source.ts";
import { fingerprint } from "./hashing.ts";
import { encodeTarget, type Target } from "./labels.ts";
import { STEP_LIMIT } from "./relabel/draft.ts";
import { gatesOf } from "./relabel/gates.ts";
import { compileRules, type Relabeller } from "./relabel/relabel.ts";
import type { Rule } from "./relabel/rule.ts";

/** Targets that relabel to the same thing. One of them is served. */
export interface JobEntry extends Entry {
  readonly identity: bigint;
  duplicates: Target[] | undefined;
}

/** All that decides which targets a job has. Credentials and metric rules are no part of it. */
interface Recipe extends Omit<DiscoveryRequest, "gates"> {
  readonly rules: readonly Rule[];
  readonly seeds: Labels;
}

/** The sources of one recipe, and what has become of their targets. */
interface Generation {
  readonly recipe: Recipe;
  readonly relabel: Relabeller;
  readonly kept: Map<Target, JobEntry>;
  /** How many more times than once a target has been added: two discovery blocks can find the same one. */
  readonly repeats: Map<Target, number>;
  readonly tooCostly: Set<Target>;
  sources: readonly Source[];
  found: number;
  open: boolean;
}

export interface JobServices {
  readonly allocation: Allocation;
  readonly openSources: OpenSources;
  /** Asks for `work` to be called. */
  wake(job: Job): void;
}

function recipeOf({ config, unsupported }: JobSpec, filter: boolean): Recipe {
  const { static_configs, file_sd_configs, dns_sd_configs, http_sd_configs, kubernetes_sd_configs } = config;
  return {
    blocks: { static_configs, file_sd_configs, dns_sd_configs, http_sd_configs, kubernetes_sd_configs },
    unsupported,
    rules: filter ? (config.relabel_configs ?? []) : [],
    seeds: seedLabels(config),
  };
}

/** Orders duplicates, so that the one served does not depend on which came first. */
function precedes(a: Target, b: Target): boolean {
  return (compareText(a.address, b.address) || compareText(encodeTarget(a), encodeTarget(b))) < 0;
}

export class Job {
  readonly name: string;
  readonly #services: JobServices;
  readonly #entries = new Map<bigint, JobEntry>();
  /** Changes that have yet to be worked through, oldest first. Each step is one target. */
  readonly #backlog = new Set<Iterator<void>>();
  /** Earlier generations hold their entries until the current one has caught up, so that targets keep their owners. */
  #retiring: Generation[] = [];
  #current: Generation;
  #settled = false;
  #failed = false;
  #errors: readonly string[] = [];

  constructor(spec: JobSpec, filter: boolean, services: JobServices) {
    this.name = spec.config.job_name;
    this.#services = services;
    this.#current = this.#begin(recipeOf(spec, filter));
  }

  /** Every source has answered or failed, and all that they found has been placed. */
  get settled(): boolean {
    return this.#settled;
  }

  /** Why the job's targets cannot be served. Collectors keep what they have on an error, but believe an empty list. */
  get unavailable(): string | undefined {
    if (!this.#settled) return "Its targets are still being discovered.";
    return this.#failed && this.#entries.size === 0 ? this.#errors.join(" ") : undefined;
  }

  get problems(): readonly string[] {
    const { size } = this.#current.tooCostly;
    const costly = `Its rules take more than ${STEP_LIMIT} steps on ${size} targets, which are dropped. Simplify them.`;
    return size > 0 ? [...this.#errors, costly] : this.#errors;
  }

  /** Targets that reached the rules. */
  get found(): number {
    return this.#current.found;
  }

  get kept(): number {
    return this.#entries.size;
  }

  get rules(): readonly Rule[] {
    return this.#current.recipe.rules;
  }

  get relabel(): Relabeller {
    return this.#current.relabel;
  }

  find(query: TargetQuery): Target[] {
    return this.#current.sources.flatMap((source) => source.find(query));
  }

  entry(identity: bigint): JobEntry | undefined {
    return this.#entries.get(identity);
  }

  configure(spec: JobSpec, filter: boolean): void {
    const recipe = recipeOf(spec, filter);
    if (sameJson(recipe, this.#current.recipe)) return;
    const previous = this.#current;
    this.#current = this.#begin(recipe);
    this.#end(previous);
    this.#retiring.push(previous);
    this.#settled = false;
  }

  close(): void {
    this.#end(this.#current);
    this.#backlog.clear();
    for (const entry of this.#entries.values()) this.#services.allocation.remove(entry);
    this.#entries.clear();
  }

  /** Works through changes until none is left, which gives true, or until `performance.now()` passes the deadline. */
  work(deadline: number): boolean {
    for (const change of this.#backlog) {
      while (!change.next().done) if (performance.now() > deadline) return false;
      this.#backlog.delete(change);
    }
    const { phase, errors } = combine(this.#current.sources.map((source) => source.state()));
    if (phase === "loading") return true;
    for (const { kept, repeats } of this.#retiring) {
      for (const [target, entry] of kept) {
        for (let i = repeats.get(target) ?? 0; i >= 0; i -= 1) this.#withdraw(target, entry);
      }
    }
    [this.#retiring, this.#settled, this.#failed, this.#errors] = [[], true, phase === "failed", errors];
    return true;
  }

  #begin(recipe: Recipe): Generation {
    const generation: Generation = {
      recipe,
      relabel: compileRules(recipe.rules, recipe.seeds),
      kept: new Map(),
      repeats: new Map(),
      tooCostly: new Set(),
      sources: [],
      found: 0,
      open: true,
    };
    const wake = (): void => {
      if (generation.open) this.#services.wake(this);
    };
    generation.sources = this.#services.openSources(
      { ...recipe, gates: gatesOf(recipe.rules) },
      {
        change: (added, removed) => {
          if (!generation.open || added.length + removed.length === 0) return;
          this.#backlog.add(this.#apply(generation, added, removed));
          wake();
        },
        stateChanged: wake,
      },
    );
    wake();
    return generation;
  }

  #end(generation: Generation): void {
    generation.open = false;
    for (const source of generation.sources) source.close();
  }

  /** Adds before it removes, so that a target whose labels change is never missing, and keeps its owner. */
  *#apply(generation: Generation, added: readonly Target[], removed: readonly Target[]): Generator<void> {
    generation.found += added.length - removed.length;
    for (const target of added) {
      if (!generation.open) return;
      this.#add(generation, target);
      yield;
    }
    for (const target of removed) this.#remove(generation, target);
  }

  #add({ relabel, kept, repeats, tooCostly }: Generation, target: Target): void {
    const verdict = relabel(target);
    if (!verdict.kept) {
      if (verdict.why === "too costly") tooCostly.add(target);
      return;
    }
    const { identity, placement } = fingerprint(this.name, verdict.labels);
    let entry = this.#entries.get(identity);
    if (!entry) {
      entry = { job: this.name, identity, placement, target, owner: undefined, duplicates: undefined };
      this.#entries.set(identity, entry);
      this.#services.allocation.add(entry);
    } else {
      entry.duplicates ??= [];
      const wins = precedes(target, entry.target);
      entry.duplicates.push(wins ? entry.target : target);
      if (wins) this.#serve(entry, target);
    }
    if (kept.has(target)) repeats.set(target, (repeats.get(target) ?? 0) + 1);
    else kept.set(target, entry);
  }

  #remove({ kept, repeats, tooCostly }: Generation, target: Target): void {
    tooCostly.delete(target);
    const entry = kept.get(target);
    if (!entry) return;
    const repeated = repeats.get(target) ?? 0;
    if (repeated === 0) kept.delete(target);
    else if (repeated === 1) repeats.delete(target);
    else repeats.set(target, repeated - 1);
    this.#withdraw(target, entry);
  }

  #withdraw(target: Target, entry: JobEntry): void {
    const { duplicates } = entry;
    if (!duplicates) {
      this.#entries.delete(entry.identity);
      this.#services.allocation.remove(entry);
      return;
    }
    const served = entry.target === target;
    const leaving = served ? duplicates.reduce((a, b) => (precedes(b, a) ? b : a)) : target;
    duplicates.splice(duplicates.indexOf(leaving), 1);
    if (duplicates.length === 0) entry.duplicates = undefined;
    if (served) this.#serve(entry, leaving);
  }

  #serve(entry: JobEntry, target: Target): void {
    entry.target = target;
    this.#services.allocation.update(entry);
  }
}
