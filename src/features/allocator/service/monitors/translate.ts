// From one monitor to its jobs, or to the reasons why it has none.
import type * as z from "zod";
import { messageOf } from "../../../../kube/errors.ts";
import { isRecord } from "../../../../kube/json.ts";
import { optionalKind, PodMonitor, ServiceMonitor } from "../../../../kube/kinds.ts";
import type { AnyObject, Kind } from "../../../../kube/objects.ts";
import { type Parsing, parseValue } from "../../../../runtime/api/parse.ts";
import { fieldName, type Problem } from "../../../../runtime/problems.ts";
import { fileFields } from "../config/http-client.ts";
import { type JobSpec, parseScrapeConfig } from "../config/scrape-config.ts";
import type { MonitorSettings } from "../config/settings.ts";
import { expandVariables } from "../config/variables.ts";
import { expandedSize, LARGEST_PATTERN } from "../relabel/pattern.ts";
import type { ReadKey, ReferenceKind } from "./credentials.ts";
import {
  type Context,
  type GeneratedJob,
  podMonitorJobs,
  probeJobs,
  scrapeConfigJobs,
  serviceMonitorJobs,
} from "./jobs.ts";
import { type CommonSpec, podMonitor, probe, scrapeConfigResource, serviceMonitor } from "./schemas.ts";
import { tlsFaults } from "./tls.ts";

const DEFAULT_PROTOCOLS: MonitorSettings["scrape_protocols"] = [
  "OpenMetricsText1.0.0",
  "OpenMetricsText0.0.1",
  "PrometheusText1.0.0",
  "PrometheusText0.0.4",
];

const PATTERN_FIELDS = ["regex", "port", "targetPort"];
const PATTERN_ALLOWANCE = 2 * LARGEST_PATTERN;
const OTHER_DISCOVERY = /^(?!(file|dns|http|kubernetes)SD)\w+SDConfigs$/;

/** The keys of a Secret or a ConfigMap, or why they cannot be had. */
export type Contents = ReadonlyMap<string, string> | { readonly error: string };

/** Looks in the monitor's own namespace. */
export type Lookup = (kind: ReferenceKind, name: string) => Contents;

interface Checked {
  readonly scrapeClass: string | undefined;
  jobs(context: Context): GeneratedJob[];
}

export interface MonitorKind {
  readonly kind: Kind<AnyObject>;
  /** What its selectors in `prometheus_cr` are named after. */
  readonly setting: "service_monitor" | "pod_monitor" | "probe" | "scrape_config";
  check(spec: unknown): Parsing<Checked>;
}

function checker<Spec extends CommonSpec>(
  schema: z.ZodType<Spec>,
  jobs: (spec: Spec, context: Context) => GeneratedJob[],
): MonitorKind["check"] {
  return (input) => {
    const spec = parseValue(schema, input, ["spec"]);
    if (!spec.ok) return spec;
    return { ...spec, value: { scrapeClass: spec.value.scrapeClass, jobs: (context) => jobs(spec.value, context) } };
  };
}

export const Probe = optionalKind("monitoring.coreos.com/v1", "Probe", "probes");
export const ScrapeConfig = optionalKind("monitoring.coreos.com/v1alpha1", "ScrapeConfig", "scrapeconfigs");

export const MONITOR_KINDS: readonly MonitorKind[] = [
  { kind: ServiceMonitor, setting: "service_monitor", check: checker(serviceMonitor, serviceMonitorJobs) },
  { kind: PodMonitor, setting: "pod_monitor", check: checker(podMonitor, podMonitorJobs) },
  { kind: Probe, setting: "probe", check: checker(probe, probeJobs) },
  { kind: ScrapeConfig, setting: "scrape_config", check: checker(scrapeConfigResource, scrapeConfigJobs) },
];

function keyReader(lookup: Lookup, problems: Problem[]): ReadKey {
  return (kind, { name, key }, field) => {
    const contents = lookup(kind, name);
    const value = "error" in contents ? undefined : contents.get(key);
    if (value !== undefined) return value;
    const fault = "error" in contents ? contents.error : `has no key "${key}"`;
    const remedy = "Correct the reference, or supply what it names.";
    problems.push({ field, problem: `names ${kind} ${name}, which ${fault}`, remedy });
    return undefined;
  };
}

/** A monitor's author must not read the allocator's environment, and nobody else would expand the reference. */
function variableProblems(spec: unknown): Problem[] {
  const problems: Problem[] = [];
  expandVariables(spec, ["spec"], (name, _, path) => {
    const remedy = "Write the value out, or refer to a Secret.";
    problems.push({ field: fieldName(path), problem: `uses the variable ${name}, which a monitor cannot`, remedy });
    return "";
  });
  return problems;
}

/** The size of all the patterns in a value, known before any is compiled. */
function patternSize(value: unknown, field = ""): number {
  if (typeof value === "string") return PATTERN_FIELDS.includes(field) ? expandedSize(value) : 0;
  if (typeof value !== "object" || value === null) return 0;
  return Object.entries(value).reduce((sum, [key, item]) => sum + patternSize(item, key), 0);
}

/** Under `deny_fs_access_through_sms`, a job that would read a file is left out with a warning, and the others run. */
function translate(
  { check }: MonitorKind,
  object: Pick<AnyObject, "metadata" | "spec">,
  settings: MonitorSettings,
  lookup: Lookup,
): Parsing<JobSpec[]> {
  if (patternSize(object.spec) > PATTERN_ALLOWANCE) {
    const problem = `has more than ${PATTERN_ALLOWANCE} characters of patterns, with their repetitions written out`;
    return { ok: false, problems: [{ field: "spec", problem, remedy: "Shorten them." }] };
  }
  const fields = Object.entries(isRecord(object.spec) ? object.spec : {});
  const unsupported = fields.flatMap(([key, value]) =>
    OTHER_DISCOVERY.test(key) && Array.isArray(value) && value.length > 0 ? [key] : [],
  );
  const checked = check(Object.fromEntries(fields.filter(([key]) => !OTHER_DISCOVERY.test(key))));
  if (!checked.ok) return checked;

  const problems = variableProblems(object.spec);
  const wanted = checked.value.scrapeClass;
  const scrapeClass = settings.scrape_classes.find((item) => (wanted ? item.name === wanted : item.default));
  if (wanted && !scrapeClass) {
    const remedy = "Use one of the allocator's scrapeClasses.";
    problems.push({ field: "spec.scrapeClass", problem: `names "${wanted}", which is not defined`, remedy });
  }
  const { namespace = "", name } = object.metadata;
  const generated = checked.value.jobs({ namespace, name, scrapeClass, read: keyReader(lookup, problems) });
  if (problems.length > 0) return { ok: false, problems };

  const { scrape_interval, scrape_protocols } = settings;
  const global = {
    scrape_interval,
    scrape_protocols: scrape_protocols.length > 0 ? scrape_protocols : DEFAULT_PROTOCOLS,
  };
  const warnings = [...checked.warnings];
  const jobs: JobSpec[] = [];
  for (const { field, config } of generated) {
    const job = parseScrapeConfig(config, global, []);
    if (!job.ok) {
      problems.push(
        ...job.problems.map((problem) => ({ ...problem, field: `${field} makes a job whose ${problem.field}` })),
      );
      continue;
    }
    for (const fault of tlsFaults(job.value.config))
      problems.push({ ...fault, field: `${field}.${fault.field}`, remedy: "Correct it, or what it refers to." });
    const { file_sd_configs, http_sd_configs = [] } = job.value.config;
    const files = [job.value.config, ...http_sd_configs].flatMap(fileFields);
    if (file_sd_configs?.length) files.push("fileSDConfigs");
    if (settings.deny_fs_access_through_sms && files.length > 0) {
      const problem = `is not scraped, since it reads files (${files.join(", ")}) and denyFSAccessThroughSMs is on`;
      warnings.push({ field, problem, remedy: "Refer to a Secret instead." });
    } else jobs.push({ config: job.value.config, unsupported });
  }
  return problems.length > 0 ? { ok: false, problems } : { ok: true, value: jobs, warnings };
}

/** Never throws: whatever a monitor holds, it must harm only itself. */
export function translateMonitor(...args: Parameters<typeof translate>): Parsing<JobSpec[]> {
  try {
    return translate(...args);
  } catch (error) {
    const problem = `could not be read (${messageOf(error)})`;
    return { ok: false, problems: [{ field: "spec", problem, remedy: "Simplify it, and report this as a bug." }] };
  }
}
