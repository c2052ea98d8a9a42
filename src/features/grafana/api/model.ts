// The JSON model of a dashboard or library panel, and the summary of it that stays in memory.
import { gunzipSync } from "node:zlib";
import { isRecord, type JsonObject, sha256 } from "../../../kube/json.ts";
import type { Custom } from "../../../runtime/api/resource.ts";
import { Recent } from "./recent.ts";

export const MODEL_LIMIT_BYTES = 16 * 2 ** 20;

const V2_GROUP = "dashboard.grafana.app";
const SUMMARIES_KEPT = 20_000;

/** The parts of a spec that change a model after it is read. */
export interface ModelEdits {
  readonly datasources?: readonly { readonly inputName: string; readonly datasourceName: string }[];
  readonly variables?: readonly { readonly name: string; readonly value: string }[];
}

export interface InlineSource {
  readonly json?: string;
  readonly gzipJson?: string;
}

export interface Model {
  readonly body: JsonObject;
  readonly uid?: string;
  /** Set for a dashboard in the v2 schema. */
  readonly apiVersion?: string;
}

export interface ModelSummary {
  readonly digest: string;
  readonly uid?: string;
  readonly name?: string;
  readonly apiVersion?: string;
}

/** The message completes a sentence about the source, and never quotes it. */
export class ModelError extends Error {}

export function inlineText({ json, gzipJson = "" }: InlineSource): string {
  try {
    return json || gunzipSync(Buffer.from(gzipJson, "base64"), { maxOutputLength: MODEL_LIMIT_BYTES }).toString();
  } catch (cause) {
    const problem = cause instanceof RangeError ? `unpacks to more than ${MODEL_LIMIT_BYTES} bytes` : "is not gzip";
    throw new ModelError(problem, { cause });
  }
}

function parseObject(text: string): JsonObject {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    const position = /at position \d+/.exec(String(error));
    throw new ModelError(position ? `is not JSON (${position[0]})` : "is not JSON");
  }
  if (!isRecord(value)) throw new ModelError("is not a JSON object");
  return value;
}

const records = (list: unknown): JsonObject[] => (Array.isArray(list) ? list.filter(isRecord) : []);

const textOf = (value: unknown): string | undefined => (typeof value === "string" && value ? value : undefined);

function select(variable: JsonObject, value: string): void {
  const choice = { selected: true, text: value, value };
  variable.current = choice;
  if (!Array.isArray(variable.options)) return;
  const options = records(variable.options).map((option) => ({ ...option, selected: option.value === value }));
  variable.options = options.some((option) => option.selected) ? options : [choice, ...options];
}

function variablesOf({ body, apiVersion }: Model): JsonObject[] {
  if (apiVersion) return records(records(body.variables).map((variable) => variable.spec));
  return isRecord(body.templating) ? records(body.templating.list) : [];
}

/** Grafana exports the v2 schema bare, or wrapped like a Kubernetes object. */
function unwrap(root: JsonObject): Model {
  const { apiVersion, spec, metadata } = root;
  if (typeof apiVersion === "string" && apiVersion.startsWith(`${V2_GROUP}/`) && isRecord(spec)) {
    const uid = isRecord(metadata) ? textOf(metadata.name) : undefined;
    return { body: spec, uid, apiVersion: /\/v2[a-z0-9]*$/.test(apiVersion) ? apiVersion : undefined };
  }
  if (!isRecord(root.elements) || !isRecord(root.layout)) return { body: root, uid: textOf(root.uid) };
  const { uid, id: _, ...body } = root;
  return { body, uid: textOf(uid), apiVersion: `${V2_GROUP}/v2beta1` };
}

/** @throws ModelError */
export function readModel(text: string, edits: ModelEdits): Model {
  let substituted = text;
  for (const { inputName, datasourceName } of edits.datasources ?? []) {
    const escaped = JSON.stringify(datasourceName).slice(1, -1);
    const parts = substituted.split(`\${${inputName}}`);
    if (substituted.length + escaped.length * (parts.length - 1) > 2 * MODEL_LIMIT_BYTES) {
      throw new ModelError("is too large once its datasources are filled in");
    }
    substituted = parts.join(escaped);
  }
  const model = unwrap(parseObject(substituted));
  for (const { name, value } of edits.variables ?? []) {
    for (const variable of variablesOf(model)) if (variable.name === name) select(variable, value);
  }
  return model;
}

/** As `canonicalJson`, but a null member is an absent one: some servers drop them. */
function withoutNulls(value: unknown): string {
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  let text = "";
  if (Array.isArray(value)) {
    for (const item of value) text += `${withoutNulls(item)},`;
    return `[${text}]`;
  }
  for (const key of Object.keys(value).sort()) {
    const member = (value as JsonObject)[key];
    if (member !== null && member !== undefined) text += `${key.length}:${key}${withoutNulls(member)},`;
  }
  return `{${text}}`;
}

/** Equal for a model and for what Grafana stores of it. */
export function modelDigest({ id: _, uid: __, version: ___, ...rest }: JsonObject): string {
  return Buffer.from(sha256(withoutNulls(rest)), "hex").toString("hex", 0, 16);
}

/** A summary, or what is wrong with the source. */
export type Summarised = ModelSummary | { readonly problem: string };

const summaries = new Map<string, Summarised>();

/** Every write to a resource brings its model again, so summaries are remembered by a hash of what they came from. */
export function summarise(source: InlineSource, edits: ModelEdits): Summarised {
  const key = sha256(source.json || (source.gzipJson ?? "")) + JSON.stringify([edits.datasources, edits.variables]);
  const known = summaries.get(key);
  if (known) return known;
  if (summaries.size >= SUMMARIES_KEPT) summaries.clear();
  const summary = describeModel(source, edits);
  summaries.set(key, summary);
  return summary;
}

function describeModel(source: InlineSource, edits: ModelEdits): Summarised {
  try {
    const { body, uid, apiVersion } = readModel(inlineText(source), edits);
    return { digest: modelDigest(body), uid, name: textOf(body.name), apiVersion };
  } catch (error) {
    if (error instanceof ModelError) return { problem: error.message };
    if (error instanceof RangeError) return { problem: "is nested too deeply" };
    throw error;
  }
}

/** What `trimModel` leaves beside the spec in place of an inline model. */
export interface Trimmed {
  readonly model?: Summarised;
}

/** Stands in for an inline source, so that a plan still sees which field was set. It is valid base64. */
const REMOVED = "AAAA";

/** By the uid and generation of their resource. */
export const recentSources = new Recent<InlineSource>();

/** Replaces the large fields of an arriving resource by a summary. */
export function trimModel<T extends Custom<ModelEdits & InlineSource, { contentCache?: string }>>(object: T): T {
  const { metadata, spec, status } = object;
  if (status?.contentCache) delete status.contentCache;
  const { json, gzipJson } = spec ?? {};
  const text = json || gzipJson;
  if (!text || "model" in object) return object;
  if (status?.conditions?.[0]?.observedGeneration === metadata.generation) recentSources.delete(metadata);
  else recentSources.add(metadata, { json, gzipJson }, text.length);
  const sources = { json: json && REMOVED, gzipJson: gzipJson && REMOVED };
  return { ...object, spec: { ...spec, ...sources }, model: summarise(spec, spec) };
}
