// The outline of a collector's configuration. What is inside a component is the collector's own business.
import * as z from "zod";
import { isRecord, type JsonObject } from "../../../kube/json.ts";
import { parseYaml, YamlError } from "../../../kube/yaml.ts";
import { likelyMeant } from "../../../runtime/api/admit.ts";
import { openObject, stringList } from "../../../runtime/api/fields.ts";
import { type Parsing, parseValue } from "../../../runtime/api/parse.ts";
import type { Problem } from "../../../runtime/problems.ts";
import { UNPARSED } from "./v1alpha1.ts";

const pipeline = z.object({ receivers: stringList, processors: stringList.optional(), exporters: stringList });

const outline = z.object({
  receivers: openObject,
  exporters: openObject,
  processors: openObject.optional(),
  connectors: openObject.optional(),
  extensions: openObject.optional(),
  service: z.object({
    extensions: stringList.optional(),
    telemetry: openObject.optional(),
    pipelines: z.record(z.string(), pipeline),
  }),
});

export type Config = z.output<typeof outline>;
export type Section = "receivers" | "processors" | "exporters" | "extensions";

export interface Component {
  readonly id: string;
  /** The id up to its first slash. */
  readonly type: string;
  /** Empty for a null body. */
  readonly body: JsonObject;
}

export function typeOf(id: string): string {
  const slash = id.indexOf("/");
  return slash < 0 ? id : id.slice(0, slash);
}

/** The value at a path inside a component, whatever lies on the way. */
export function valueAt(value: unknown, ...path: readonly string[]): unknown {
  return path.reduce((inner, key) => (isRecord(inner) ? inner[key] : undefined), value);
}

export function mapAt(value: unknown, ...path: readonly string[]): JsonObject {
  const found = valueAt(value, ...path);
  return isRecord(found) ? found : {};
}

export function listAt(value: unknown, ...path: readonly string[]): readonly unknown[] {
  const found = valueAt(value, ...path);
  return Array.isArray(found) ? found : [];
}

/** The components of a section that a pipeline or `service.extensions` uses, sorted by id. */
export function enabled(config: Config, section: Section): Component[] {
  if (!config[section]) return [];
  const defined = config[section];
  const { extensions = [], pipelines } = config.service;
  const used = section === "extensions" ? extensions : Object.values(pipelines).flatMap((each) => each[section] ?? []);
  return [...new Set(used)]
    .filter((id) => Object.hasOwn(defined, id))
    .sort()
    .map((id) => ({ id, type: typeOf(id), body: mapAt(defined, id) }));
}

function syntaxProblem(text: string): Problem {
  const field = "spec.config";
  try {
    parseYaml(text);
    return { field, problem: "is not a YAML map", remedy: "Give it receivers, exporters and service." };
  } catch (error) {
    if (!(error instanceof YamlError)) throw error;
    const place = error.line ? ` at its line ${error.line}` : "";
    return { field, problem: `is not valid YAML${place} (${error.message})`, remedy: "Correct the text." };
  }
}

export function parseConfig(input: JsonObject): Parsing<Config> {
  const unparsed = input[UNPARSED];
  if (typeof unparsed === "string") return { ok: false, problems: [syntaxProblem(unparsed)] };
  return parseValue(outline, input, ["spec", "config"]);
}

/** Pipelines that could not start: one with no way in or out, or that names something undefined. */
export function wiringProblems(config: Config): Problem[] {
  const undefinedIn = (ids: readonly string[] | undefined, section: Section, at: string): Problem[] => {
    const connects = section === "receivers" || section === "exporters";
    const known = [...Object.keys(config[section] ?? {}), ...Object.keys((connects && config.connectors) || {})];
    return (ids ?? []).flatMap((id, i) => {
      if (known.includes(id) || id.includes("${")) return [];
      const meant = likelyMeant(id, known);
      const remedy = meant ? `Did you mean "${meant}"?` : "Define it there, or remove it here.";
      return [{ field: `${at}[${i}]`, problem: `names "${id}", which is not among the ${section}`, remedy }];
    });
  };
  const { extensions, pipelines } = config.service;
  return [
    ...undefinedIn(extensions, "extensions", "spec.config.service.extensions"),
    ...Object.entries(pipelines).flatMap(([name, each]) =>
      (["receivers", "processors", "exporters"] as const).flatMap((section) => {
        const at = `spec.config.service.pipelines.${name}.${section}`;
        if (section === "processors" || each[section].length > 0) return undefinedIn(each[section], section, at);
        return [{ field: at, problem: "is empty", remedy: "Name at least one, or remove the pipeline." }];
      }),
    ),
  ];
}
