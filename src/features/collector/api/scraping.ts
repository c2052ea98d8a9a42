// What a collector hands over to its allocator.
import { isRecord, type JsonObject } from "../../../kube/json.ts";
import type { Path } from "../../../kube/yaml.ts";
import type { Custom } from "../../../runtime/api/resource.ts";
import { fieldName, type Problem } from "../../../runtime/problems.ts";
import { jobProblems } from "../../allocator/api/checks.ts";
import { ALLOCATOR_LABEL } from "../../allocator/api/link.ts";
import { type Config, listAt, mapAt, typeOf, valueAt } from "./config.ts";
import type { Collector } from "./resource.ts";
import type { CollectorSpec } from "./spec.ts";

export interface Scraping {
  readonly allocator: string;
  /** The id of the receiver that asks the allocator. */
  readonly receiver: string;
  /** In Prometheus's own syntax: the collector's escapes and variables are resolved. */
  readonly jobs: readonly JsonObject[];
  readonly global: JsonObject;
}

/** The name of the allocator that a collector joins. Its label comes before its own block. */
export function allocatorOf({ metadata, spec }: Custom): string | undefined {
  return (
    metadata.labels?.[ALLOCATOR_LABEL] || (valueAt(spec, "targetAllocator", "enabled") ? metadata.name : undefined)
  );
}

function receiverOf(config: Config): string | undefined {
  const ids = Object.keys(config.receivers).filter((id) => typeOf(id) === "prometheus");
  return ids.length === 1 ? ids[0] : ids.find((id) => id === "prometheus");
}

const REFERENCE = /\$\$|\$\{(env:)?([A-Za-z_]\w*)(?::-([^}]*))?\}/g;
/** Here `${name}` is a regex's named group. */
const TEMPLATES: readonly unknown[] = ["replacement", "target_label"];

/** Does to a value what the collector would have done, had it kept the jobs. */
function expand(value: unknown, path: Path, spec: CollectorSpec, problems: Problem[]): unknown {
  const inner = (item: unknown, step: string | number): unknown => expand(item, [...path, step], spec, problems);
  if (Array.isArray(value)) return value.map(inner);
  if (isRecord(value)) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, inner(item, key)]));
  if (typeof value !== "string") return value;
  const key = path.at(-1);
  const expanded = value.replace(REFERENCE, (text, scheme?: string, name?: string, fallback?: string, offset = 0) => {
    // Two anchors mean the same as one. Leaving them keeps upstream's file, and so its Pods.
    if (name === undefined) return key === "regex" && value[offset - 1] !== "\\" ? text : "$";
    if (!scheme && TEMPLATES.includes(key)) return text;
    const variable = spec.env?.find((each) => each.name === name);
    const isLiteral = variable && !variable.valueFrom && !variable.value?.includes("$(");
    if (isLiteral) return variable.value ?? "";
    if (!variable && !spec.envFrom?.length && fallback !== undefined) return fallback;
    problems.push({
      field: fieldName(path),
      problem: `uses the variable ${name}, which the allocator cannot see`,
      remedy: "Give it a plain value in spec.env, or move what uses it to a second prometheus receiver.",
    });
    return text;
  });
  // A value that is one reference is read as YAML, so that it can fill a limit or a switch.
  const isTyped = /^\$\{[^}]*\}$/.test(value) && /^(true|false|0|[1-9]\d{0,14})$/.test(expanded);
  return isTyped ? JSON.parse(expanded) : expanded;
}

/** An allocator makes no use of these. The collector keeps its own `global`, and expands them there. */
const COLLECTORS_OWN = ["external_labels", "query_log_file"];

function expandGlobal(global: JsonObject, path: Path, spec: CollectorSpec, problems: Problem[]): JsonObject {
  return Object.fromEntries(
    Object.entries(global).map(([key, value]) => [
      key,
      COLLECTORS_OWN.includes(key) ? value : expand(value, [...path, key], spec, problems),
    ]),
  );
}

/** Undefined for a collector that joins no allocator. Anything that is wrong is added to `problems`. */
export function scrapingOf(collector: Collector, config: Config, problems: Problem[]): Scraping | undefined {
  const allocator = allocatorOf(collector);
  if (allocator === undefined || collector.spec.mode === "sidecar") return undefined;
  const receiver = receiverOf(config);
  if (receiver === undefined) {
    problems.push({
      field: "spec.config.receivers",
      problem: `must have one prometheus receiver to take targets from the allocator ${allocator}`,
      remedy: 'Add one; of several, name one just "prometheus".',
    });
    return undefined;
  }
  const path = ["spec", "config", "receivers", receiver, "config"];
  const given = mapAt(config.receivers, receiver, "config");
  const jobs = listAt(given, "scrape_configs");
  problems.push(...jobProblems(valueAt(given, "scrape_configs"), fieldName([...path, "scrape_configs"])));
  return {
    allocator,
    receiver,
    jobs: expand(jobs.filter(isRecord), [...path, "scrape_configs"], collector.spec, problems) as JsonObject[],
    global: expandGlobal(mapAt(given, "global"), [...path, "global"], collector.spec, problems),
  };
}
