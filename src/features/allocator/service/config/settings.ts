// The service's configuration file.
import * as z from "zod";
import { isRecord, type JsonObject, sameJson } from "../../../../kube/json.ts";
import { fromLabelSelector, type Selector } from "../../../../kube/selectors.ts";
import { parseDuration } from "../../../../kube/time.ts";
import { type Path, parseYaml } from "../../../../kube/yaml.ts";
import { anyValue, labelSelector, stringList } from "../../../../runtime/api/fields.ts";
import { parseValue } from "../../../../runtime/api/parse.ts";
import { type ListenAddress, parseListenAddress } from "../../../../runtime/http.ts";
import { fieldName, type Problem, Refusal } from "../../../../runtime/problems.ts";
import { scrapeClass } from "../monitors/schemas.ts";
import { parseInterval, protocols, scalar } from "./scalars.ts";
import { globalConfig, type JobSpec, parseScrapeConfig } from "./scrape-config.ts";
import { expandVariables } from "./variables.ts";

export const STRATEGY_NAMES = ["consistent-hashing", "least-weighted", "per-node"] as const;

const selector = labelSelector.transform((value): Selector => fromLabelSelector(value)).optional();

const listenAddress = z
  .string()
  .refine((text) => parseListenAddress(text) !== undefined, "must be host:port or :port")
  .transform((text) => parseListenAddress(text) as ListenAddress);

/** A Go duration, or a number of nanoseconds, as milliseconds. */
const period = scalar
  .transform((text) => (/^\d+$/.test(text) ? Number(text) / 1e6 : (parseDuration(text) ?? Number.NaN)))
  .refine((milliseconds) => milliseconds >= 0, "must be a duration such as 30s");

/** Operators write this one as Go does, which allows fractions. */
const eitherInterval = scalar
  .transform((text) => (parseInterval(text) === undefined ? `${parseDuration(text)}ms` : text))
  .refine((text) => parseInterval(text) !== undefined, "must be a duration such as 30s");

export const monitorSettings = z
  .object({
    enabled: z.boolean().default(false),
    allow_namespaces: stringList.default([]),
    deny_namespaces: stringList.default([]),
    secret_namespaces: stringList.default([]),
    service_monitor_selector: selector,
    service_monitor_namespace_selector: selector,
    pod_monitor_selector: selector,
    pod_monitor_namespace_selector: selector,
    probe_selector: selector,
    probe_namespace_selector: selector,
    scrape_config_selector: selector,
    scrape_config_namespace_selector: selector,
    scrape_interval: eitherInterval.prefault("30s"),
    evaluation_interval: anyValue.optional(),
    scrape_protocols: protocols.default([]),
    scrape_classes: z
      .array(scrapeClass)
      .refine((classes) => classes.filter((item) => item.default).length <= 1, "must have at most one default")
      .default([]),
    deny_fs_access_through_sms: z.boolean().default(false),
  })
  .refine((settings) => settings.allow_namespaces.length === 0 || settings.deny_namespaces.length === 0, {
    path: ["deny_namespaces"],
    error: "must not be set together with allow_namespaces",
  });

const httpsSettings = z
  .object({
    enabled: z.boolean().default(false),
    listen_addr: listenAddress.prefault(":8443"),
    ca_file_path: z.string().default(""),
    tls_cert_file_path: z.string().default(""),
    tls_key_file_path: z.string().default(""),
  })
  .refine(
    (https) => !https.enabled || (https.ca_file_path && https.tls_cert_file_path && https.tls_key_file_path),
    "needs ca_file_path, tls_cert_file_path and tls_key_file_path",
  );

const file = z.object({
  listen_addr: listenAddress.prefault(":8080"),
  kube_config_file_path: z.string().optional(),
  collector_namespace: z.string().min(1),
  collector_selector: selector,
  collector_not_ready_grace_period: period.prefault("30s"),
  handover_overlap: period.prefault("0s"),
  allocation_strategy: z.enum(STRATEGY_NAMES).default("consistent-hashing"),
  allocation_fallback_strategy: z.enum(["consistent-hashing", "least-weighted", ""]).default("consistent-hashing"),
  filter_strategy: z.enum(["relabel-config", ""]).default("relabel-config"),
  allow_insecure_auth_secrets: z.boolean().default(false),
  config: z.object({ global: globalConfig.prefault({}), scrape_configs: z.array(anyValue).default([]) }).prefault({}),
  prometheus_cr: monitorSettings.prefault({}),
  https: httpsSettings.prefault({}),
  telemetry: anyValue.optional().meta({ unsupported: "Metrics are not pushed. Scrape /metrics instead." }),
});

export type MonitorSettings = z.output<typeof monitorSettings>;
export type HttpsSettings = z.output<typeof httpsSettings>;

export interface Settings extends Omit<z.output<typeof file>, "config"> {
  readonly jobs: readonly JobSpec[];
  readonly warnings: readonly Problem[];
}

/** What flags and variables say, in the file's own terms. An undefined member leaves the file's value. */
export type Overrides = JsonObject;

function overlay(base: unknown, overrides: Overrides): unknown {
  if (base !== undefined && base !== null && !isRecord(base)) return base;
  const result: JsonObject = { ...base };
  for (const [key, value] of Object.entries(overrides)) {
    if (value !== undefined) result[key] = isRecord(value) ? overlay(result[key], value) : value;
  }
  return result;
}

const SELECTOR_KEYS = new Map([
  ["matchlabels", "matchLabels"],
  ["matchexpressions", "matchExpressions"],
]);

/** Operators write a selector's keys in lower case. */
function respellSelectors(section: unknown): unknown {
  if (!isRecord(section)) return section;
  const respell = (value: JsonObject): JsonObject =>
    Object.fromEntries(Object.entries(value).map(([key, item]) => [SELECTOR_KEYS.get(key) ?? key, item]));
  const entries = Object.entries(section).map(([key, value]) => {
    if (key === "prometheus_cr") return [key, respellSelectors(value)];
    return [key, key.endsWith("_selector") && isRecord(value) ? respell(value) : value];
  });
  return Object.fromEntries(entries);
}

/** Expands the variables in a job, and lists those that are not set. */
function withVariables(job: unknown, path: Path, environment: NodeJS.ProcessEnv): { job: unknown; unset: Problem[] } {
  const unset: Problem[] = [];
  const expanded = expandVariables(job, path, (name, fallback, at) => {
    const value = (Object.hasOwn(environment, name) ? environment[name] : undefined) ?? fallback;
    const problem = `uses the variable ${name}, which is not set, so this version of the job is not served`;
    const remedy = "Add it to the allocator's own env, or write the value out.";
    if (value === undefined) unset.push({ field: fieldName(at), problem, remedy });
    return value ?? "";
  });
  return { job: expanded, unset };
}

/**
 * A job that lacks a variable is a warning, and stays as it was in `previous`.
 * @throws Refusal or YamlError for any other fault: the file is taken whole or not at all.
 */
export function parseSettings(
  text: string,
  overrides: Overrides,
  environment: NodeJS.ProcessEnv,
  previous?: Settings,
): Settings {
  const parsed = parseValue(file, respellSelectors(overlay(parseYaml(text), overrides)));
  if (!parsed.ok) throw new Refusal(parsed.problems);

  const { config, ...settings } = parsed.value;
  const warnings = [...parsed.warnings];
  const problems: Problem[] = [];
  const jobs = new Map<string, JobSpec>();
  for (const [i, written] of config.scrape_configs.entries()) {
    const path = ["config", "scrape_configs", i];
    const { job, unset } = withVariables(written, path, environment);
    if (unset.length > 0) {
      warnings.push(...unset);
      const earlier = previous?.jobs.find((spec) => isRecord(job) && spec.config.job_name === job.job_name);
      if (earlier) jobs.set(earlier.config.job_name, earlier);
      continue;
    }
    const spec = parseScrapeConfig(job, config.global, path);
    if (!spec.ok) {
      problems.push(...spec.problems);
      continue;
    }
    warnings.push(...spec.warnings);
    const name = spec.value.config.job_name;
    if (jobs.has(name) && !sameJson(jobs.get(name), spec.value)) {
      const field = fieldName([...path, "job_name"]);
      problems.push({ field, problem: `repeats "${name}", which names another job`, remedy: "Rename one." });
    }
    jobs.set(name, spec.value);
  }
  if (problems.length > 0) throw new Refusal(problems);
  return { ...settings, jobs: [...jobs.values()], warnings };
}
