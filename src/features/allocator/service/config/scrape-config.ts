// One job. A collector refuses all jobs if one is invalid, so nothing is served that has not passed this schema.
import * as z from "zod";
import { isRecord, type JsonObject } from "../../../../kube/json.ts";
import type { Labels } from "../../../../kube/objects.ts";
import type { Path } from "../../../../kube/yaml.ts";
import { anyValue } from "../../../../runtime/api/fields.ts";
import { type Parsing, parseValue } from "../../../../runtime/api/parse.ts";
import { fieldName } from "../../../../runtime/problems.ts";
import { SUPPORTED_DISCOVERY, unsupportedDiscovery } from "../../discovery-support.ts";
import { completeRule, type Rule } from "../relabel/rule.ts";
import { DISCOVERY_FIELDS } from "./discovery.ts";
import { checkHttpClient, HTTP_CLIENT_FIELDS, withAuthorization } from "./http-client.ts";
import {
  byteSize,
  checkRule,
  count,
  interval,
  isKey,
  LONGEST_KEY,
  parseInterval,
  protocol,
  protocols,
  RULE_FIELDS,
  scalar,
  scalarLists,
} from "./scalars.ts";

const DEFAULT_INTERVAL = "1m";
const DEFAULT_TIMEOUT = "10s";

const rules = z
  .array(
    z
      .object({ ...RULE_FIELDS, source_labels: z.array(scalar).optional(), target_label: scalar.optional() })
      .superRefine((rule, context) => checkRule(rule, context))
      .transform(completeRule),
  )
  .optional();

/** What a job takes from `global` unless it says otherwise. */
const inherited = z
  .object({
    scrape_interval: interval,
    scrape_timeout: interval,
    scrape_protocols: protocols,
    scrape_failure_log_file: z.string(),
    body_size_limit: byteSize,
    sample_limit: count,
    target_limit: count,
    label_limit: count,
    label_name_length_limit: count,
    label_value_length_limit: count,
    keep_dropped_targets: count,
    metric_name_validation_scheme: z.enum(["utf8", "legacy"]),
    metric_name_escaping_scheme: z.enum(["allow-utf-8", "underscores", "dots", "values"]),
    scrape_native_histograms: z.boolean(),
    convert_classic_histograms_to_nhcb: z.boolean(),
    always_scrape_classic_histograms: z.boolean(),
    extra_scrape_metrics: z.boolean(),
  })
  .partial();

export type Inherited = z.output<typeof inherited>;

/** The other fields concern rules and storage, and no job. */
export const globalConfig = inherited
  .extend({
    evaluation_interval: anyValue.optional(),
    rule_query_offset: anyValue.optional(),
    query_log_file: anyValue.optional(),
    external_labels: anyValue.optional(),
  })
  .transform((global): Inherited => inherited.parse(global));

const scrapeConfig = z
  .object({
    job_name: scalar.refine(isKey, `must have 1 to ${LONGEST_KEY} characters`),
    honor_labels: z.boolean().optional(),
    honor_timestamps: z.boolean().default(true),
    track_timestamps_staleness: z.boolean().default(false),
    params: scalarLists.optional(),
    fallback_scrape_protocol: protocol.optional(),
    metrics_path: z.string().default("/metrics"),
    scheme: z.string().default("http"),
    enable_compression: z.boolean().default(true),
    native_histogram_bucket_limit: count.optional(),
    native_histogram_min_bucket_factor: z.number().optional(),
    relabel_configs: rules,
    metric_relabel_configs: rules,
    ...inherited.shape,
    ...HTTP_CLIENT_FIELDS,
    ...DISCOVERY_FIELDS,
  })
  .superRefine(checkHttpClient)
  .superRefine((config, context) => {
    if (config.relabel_configs?.length) return;
    for (const [i, { targets }] of (config.static_configs ?? []).entries()) {
      const at = targets.findIndex((target) => target.includes("/"));
      const path = ["static_configs", i, "targets", at];
      if (at >= 0) context.addIssue({ code: "custom", path, message: "must be host:port, with no scheme or path" });
    }
  });

export type ScrapeConfig = z.output<typeof scrapeConfig> & { scrape_interval: string; scrape_timeout: string };

export interface JobSpec {
  readonly config: ScrapeConfig;
  /** Discovery that the job asks for and the service lacks, by the field that asks. */
  readonly unsupported: readonly string[];
}

const milliseconds = (text: string | undefined): number => parseInterval(text ?? "") ?? 0;

/** What Prometheus refuses in a job that has opted out of UTF-8 names. */
function legacyFaults(config: ScrapeConfig): { at: Path; problem: string; remedy: string }[] {
  if (config.metric_name_validation_scheme !== "legacy") return [];
  const isLegacy = (rule: Rule): boolean => {
    const written = rule.action === "labelmap" ? rule.replacement : rule.target_label;
    const mayExpand = rule.action === "replace" || rule.action === "labelmap";
    return !written || /^[a-zA-Z_]\w*$/.test(mayExpand ? written.replace(/\$(\{\w+\}|\w+)/g, "_") : written);
  };
  const places: Path[] = (["relabel_configs", "metric_relabel_configs"] as const).flatMap((list) =>
    (config[list] ?? []).flatMap((rule, i) => (isLegacy(rule) ? [] : [[list, i]])),
  );
  if (config.metric_name_escaping_scheme === "allow-utf-8") places.push(["metric_name_escaping_scheme"]);
  return places.map((at) => ({ at, problem: "needs UTF-8 names", remedy: "Change it, or validate names as utf8." }));
}

/** Checks a job, and fills in Prometheus's defaults and the global settings. */
export function parseScrapeConfig(input: unknown, global: Inherited, path: Path): Parsing<JobSpec> {
  const isKnown = ([key]: [string, unknown]): boolean =>
    !key.endsWith("_sd_configs") || SUPPORTED_DISCOVERY.includes(key);
  const known = isRecord(input) ? Object.fromEntries(Object.entries(input).filter(isKnown)) : input;
  const parsed = parseValue(scrapeConfig, known, path);
  if (!parsed.ok) return parsed;

  const own = withAuthorization(parsed.value);
  const every = [own.scrape_interval, global.scrape_interval].find(milliseconds) ?? DEFAULT_INTERVAL;
  const wanted = [own.scrape_timeout, global.scrape_timeout].find(milliseconds) ?? DEFAULT_TIMEOUT;
  const timeout = milliseconds(wanted) > milliseconds(every) ? every : wanted;
  const config = { ...global, ...own, scrape_interval: every, scrape_timeout: timeout };
  const tooSlow = { at: ["scrape_timeout"], problem: `is longer than the interval, ${every}`, remedy: "Shorten it." };
  const faults = [
    ...(milliseconds(own.scrape_timeout) > milliseconds(every) ? [tooSlow] : []),
    ...legacyFaults(config),
  ];
  if (faults.length > 0) {
    return {
      ok: false,
      problems: faults.map(({ at, ...fault }) => ({ field: fieldName([...path, ...at]), ...fault })),
    };
  }
  return { ...parsed, value: { config, unsupported: unsupportedDiscovery(input as JsonObject) } };
}

/** The labels that Prometheus gives a job's targets before it relabels them. */
export function seedLabels(config: ScrapeConfig): Labels {
  const parameters = Object.entries(config.params ?? {}).map(([name, [first = ""]]) => [`__param_${name}`, first]);
  return {
    job: config.job_name,
    __scheme__: config.scheme,
    __metrics_path__: config.metrics_path,
    __scrape_interval__: config.scrape_interval,
    __scrape_timeout__: config.scrape_timeout,
    ...Object.fromEntries(parameters),
  };
}
