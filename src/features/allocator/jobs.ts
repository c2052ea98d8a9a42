// Joins the scrape jobs of an allocator and its collectors into one list with distinct names.
import { type JsonObject, sameJson } from "../../kube/json.ts";

export interface JobSource {
  /** A collector's name, or empty for the allocator itself. */
  readonly name: string;
  readonly jobs: readonly JsonObject[];
}

export interface Renaming {
  readonly source: string;
  readonly from: string;
  readonly to: string;
}

export interface JoinedJobs {
  readonly jobs: readonly JsonObject[];
  /** The names under which each source's jobs are served. */
  readonly served: ReadonlyMap<string, readonly string[]>;
  readonly renamings: readonly Renaming[];
}

/** The allocator's own `global` section, else that of the first collector which has one. */
export function globalOf(
  own: { readonly global?: JsonObject },
  collectors: readonly { readonly global: JsonObject }[],
): JsonObject | undefined {
  return [own, ...collectors].map(({ global }) => global).find((global) => Object.keys(global ?? {}).length > 0);
}

/** Prometheus sets `job` to the job's name unless a target has its own. The first rule undoes just that. */
function renamed(job: JsonObject, name: string): JsonObject {
  const keepLabel = {
    action: "replace",
    source_labels: ["job"],
    regex: name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"),
    target_label: "job",
    replacement: String(job.job_name).replaceAll("$", "$$$$"),
  };
  const rules = Array.isArray(job.relabel_configs) ? job.relabel_configs : [];
  return { ...job, job_name: name, relabel_configs: [keepLabel, ...rules] };
}

/** Equal jobs collapse. Of different jobs with one name, the first keeps it and the others get their source's too. */
export function joinJobs(sources: readonly JobSource[]): JoinedJobs {
  const written = new Set(sources.flatMap(({ jobs }) => jobs.map((job) => String(job.job_name))));
  const variants = new Map<string, { readonly job: JsonObject; readonly name: string }[]>();
  const joined = new Map<string, JsonObject>();
  const renamings: Renaming[] = [];
  const freeName = (wanted: string): string => {
    let name = wanted;
    for (let n = 2; written.has(name) || joined.has(name); n += 1) name = `${wanted}-${n}`;
    return name;
  };
  const serve = (job: JsonObject, source: string): string => {
    const from = String(job.job_name);
    const earlier = variants.get(from) ?? [];
    const equal = earlier.find((variant) => sameJson(variant.job, job));
    if (equal) return equal.name;
    const name = earlier.length === 0 ? from : freeName(`${from}/${source || "allocator"}`);
    variants.set(from, [...earlier, { job, name }]);
    joined.set(name, name === from ? job : renamed(job, name));
    if (name !== from) renamings.push({ source, from, to: name });
    return name;
  };
  const served = new Map(sources.map(({ name, jobs }) => [name, jobs.map((job) => serve(job, name))]));
  return { jobs: [...joined.values()], served, renamings };
}
