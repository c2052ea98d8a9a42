// Our service takes its file whole or not at all, so whatever it would refuse must be stopped before it gets there.
import type { JsonObject } from "../../kube/json.ts";
import type { ConfigMap } from "../../kube/kinds.ts";
import type { Path } from "../../kube/yaml.ts";
import { parseValue } from "../../runtime/api/parse.ts";
import { fieldName, type Problem, Refusal } from "../../runtime/problems.ts";
import type { View } from "../../runtime/view.ts";
import type { AllocatorSpec } from "./api/resource.ts";
import { globalOf } from "./jobs.ts";
import { asServed, type Member } from "./members.ts";
import { globalConfig, type Inherited, parseScrapeConfig } from "./service/config/scrape-config.ts";
import { monitorSettings } from "./service/config/settings.ts";
import { expandVariables } from "./service/config/variables.ts";
import { expandedSize, LARGEST_PATTERN } from "./service/relabel/pattern.ts";

/** How much of one source's patterns the operator compiles. It serves every tenant, so the rest is left to the service. */
const PATTERN_BUDGET = 10_000;

interface Vetted {
  readonly problems: readonly Problem[];
  readonly warnings: readonly Problem[];
}

function withinBudget<T>(input: T): T {
  let left = PATTERN_BUDGET;
  const isAffordable = (pattern: string): boolean => {
    const size = expandedSize(pattern);
    if (size > left) return size > LARGEST_PATTERN;
    left -= size;
    return true;
  };
  return JSON.parse(JSON.stringify(input), (key, value) =>
    key === "regex" && typeof value === "string" && !isAffordable(value) ? undefined : value,
  );
}

function vetJob(job: JsonObject, global: Inherited, path: Path): Vetted {
  // Only the service knows what its variables hold.
  const unknowable = new Set<string>();
  expandVariables(job, path, (_, __, at) => {
    unknowable.add(fieldName(at));
    return "";
  });
  const result = parseScrapeConfig(job, global, path);
  if (result.ok) return { problems: [], warnings: result.warnings };
  return { problems: result.problems.filter(({ field }) => !unknowable.has(field)), warnings: [] };
}

/** The arguments are JSON, so that the work is done once for each version of them. */
function jobsVetted(_: View, jobs: string, global: string, path: string): Vetted {
  const defaults = parseValue(globalConfig, JSON.parse(global));
  const all = withinBudget<JsonObject[]>(JSON.parse(jobs)).map((job, i) =>
    vetJob(job, defaults.ok ? defaults.value : {}, [path, i]),
  );
  return { problems: all.flatMap(({ problems }) => problems), warnings: all.flatMap(({ warnings }) => warnings) };
}

function vetJobs(view: View, jobs: readonly JsonObject[], global: JsonObject | undefined, at: string): Vetted {
  return view.derive(jobsVetted, JSON.stringify(jobs), JSON.stringify(global ?? {}), at);
}

function globalProblems(global: JsonObject | undefined, at: string): readonly Problem[] {
  const result = parseValue(globalConfig, global ?? {}, [at]);
  return result.ok ? [] : result.problems;
}

function monitorProblems({ prometheusCR: given }: AllocatorSpec): readonly Problem[] {
  if (!given?.enabled) return [];
  const fields = [
    ["scrapeClasses", monitorSettings.shape.scrape_classes],
    ["scrapeProtocols", monitorSettings.shape.scrape_protocols],
  ] as const;
  return fields.flatMap(([field, schema]) => {
    const result = parseValue(schema, withinBudget(given[field] ?? []), ["spec", "prometheusCR", field]);
    return result.ok ? [] : result.problems;
  });
}

/**
 * The members as our service can take them: one with a faulty job or `global` keeps what the live file has of it.
 * @throws Refusal if the fault is the allocator's own, or if what is kept no longer fits the `global` in use.
 */
export function vetted(
  spec: AllocatorSpec,
  given: readonly Member[],
  live: ConfigMap | undefined,
  view: View,
): { members: readonly Member[]; warnings: readonly Problem[] } {
  const warnings: Problem[] = [];
  const of = ({ name }: Member, problems: readonly Problem[]): Problem[] =>
    problems.map((each) => ({ ...each, field: `In the collector ${name}, ${each.field}` }));
  const heldBack = (member: Member, problems: readonly Problem[]): Member => {
    if (problems.length === 0 || member.isRefused) return member;
    const meanwhile = "Until then its jobs stay as they were.";
    warnings.push(...of(member, problems).map((each) => ({ ...each, remedy: `${each.remedy} ${meanwhile}` })));
    return { ...member, jobs: [], global: {}, ...asServed(member.name, live), at: undefined };
  };
  const jobsOf = ({ jobs, at }: Member, global: JsonObject | undefined): Vetted =>
    vetJobs(view, jobs, global, at ? `${at}.scrape_configs` : "its earlier jobs");

  const withGlobals = given.map((member) => heldBack(member, globalProblems(member.global, `${member.at}.global`)));
  const wanted = globalOf(spec, withGlobals);
  const members = withGlobals.map((member) => heldBack(member, jobsOf(member, wanted).problems));
  const global = globalOf(spec, members);
  const own = vetJobs(view, spec.scrapeConfigs ?? [], global, "spec.scrapeConfigs");
  const problems = [
    ...globalProblems(spec.global, "spec.global"),
    ...monitorProblems(spec),
    ...own.problems,
    ...members.flatMap((member) => of(member, jobsOf(member, global).problems)),
  ];
  if (problems.length > 0) throw new Refusal(problems);
  const theirs = members.flatMap((member) => of(member, jobsOf(member, global).warnings));
  return { members, warnings: [...warnings, ...own.warnings, ...theirs] };
}
