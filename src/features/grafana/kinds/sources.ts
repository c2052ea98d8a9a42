// Where the model of a dashboard or library panel comes from.
import { messageOf } from "../../../kube/errors.ts";
import { sha256 } from "../../../kube/json.ts";
import { type Kind, keyOf } from "../../../kube/objects.ts";
import { parseDuration } from "../../../kube/time.ts";
import type { Custom } from "../../../runtime/api/resource.ts";
import type { ReconcileEffects } from "../../../runtime/controller.ts";
import { type Problem, Refusal } from "../../../runtime/problems.ts";
import type { View } from "../../../runtime/view.ts";
import { UID_PATTERN } from "../api/common.ts";
import type { Sources } from "../api/dashboards.ts";
import {
  inlineText,
  type Model,
  type ModelEdits,
  type ModelSummary,
  readModel,
  recentSources,
  type Summarised,
  summarise,
  type Trimmed,
} from "../api/model.ts";
import type { Download } from "../client/downloads.ts";
import { basicAuthorization } from "../client/http.ts";
import type { Call } from "../content/kind.ts";
import { readReference } from "../references.ts";
import type { Services } from "../services.ts";

const SOURCES = ["json", "gzipJson", "configMapRef", "url", "grafanaCom", "jsonnet", "jsonnetLib", "oci"] as const;
const UNSUPPORTED: readonly string[] = ["jsonnet", "jsonnetLib", "oci"];
const UNRESOLVED = "InvalidModelResolution";
const DEFAULT_CACHE_MS = 24 * 3_600_000;
const SHORTEST_CACHE_MS = 1000;
/** Downloads share a few lanes: that bounds them all together, and a slow host holds up only its own. */
const DOWNLOAD_LANES = 4;

type Sourced = Custom<Sources & ModelEdits & { uid?: string }> & Trimmed;

export interface Resolved extends ModelSummary {
  readonly id: string;
  /** The source's text, unless it is in the resource itself. */
  text?(): string;
}

function sourceOf({ spec }: Sourced): (typeof SOURCES)[number] {
  const [source, second] = SOURCES.filter((field) => spec[field]);
  const remedy = "Set exactly one of json, gzipJson, configMapRef, url and grafanaCom.";
  if (!source) throw new Refusal({ field: "spec", problem: "has no model", remedy }, UNRESOLVED);
  const field = `spec.${source}`;
  if (second) throw new Refusal({ field, problem: `is set together with spec.${second}`, remedy }, UNRESOLVED);
  if (!UNSUPPORTED.includes(source)) return source;
  const instead = "Build the JSON beforehand, and give it as json, gzipJson, configMapRef or url.";
  throw new Refusal({ field, problem: "is unsupported", remedy: instead }, "Unsupported");
}

function urlAuthorization(view: View, { spec, metadata }: Sourced): string | undefined {
  const basic = spec.urlAuthorization?.basicAuth;
  const read = (part: "username" | "password"): string => {
    const field = `spec.urlAuthorization.basicAuth.${part}`;
    return readReference(view, metadata.namespace, { secretKeyRef: basic?.[part] }, field, UNRESOLVED).value;
  };
  return basic && basicAuthorization(read("username"), read("password"));
}

function latestRevision(text: string): number {
  let revisions: number[] = [];
  try {
    revisions = (JSON.parse(text) as { items: { revision: number }[] }).items.map(({ revision }) => revision);
  } catch {
    throw new Error("the list of revisions cannot be read");
  }
  const latest = revisions.filter(Number.isInteger).reduce((a, b) => Math.max(a, b), 0);
  if (latest === 0) throw new Error("it has no revisions");
  return latest;
}

/** Fetches the model, if it is behind a URL. */
export async function download(
  resource: Sourced,
  effects: ReconcileEffects,
  { downloads, metrics, settings }: Services,
): Promise<Download | undefined> {
  const { spec, metadata, kind } = resource;
  const source = sourceOf(resource);
  const maxAgeMs = Math.max(parseDuration(spec.contentCacheDuration ?? "") || DEFAULT_CACHE_MS, SHORTEST_CACHE_MS);
  const get = (url: string, counter = metrics.contentRequests, authorization?: string): Promise<Download> => {
    const lane = Number.parseInt(sha256(URL.parse(url)?.host ?? "").slice(0, 4), 16) % DOWNLOAD_LANES;
    const count = (status: number): void => counter.inc({ kind, resource: keyOf(metadata), method: "GET", status });
    return downloads.get({ url, authorization, maxAgeMs, count }, (work) => effects.inLane(`downloads ${lane}`, work));
  };
  const failed = (cause: unknown): never => {
    throw new Error(`spec.${source} cannot be downloaded: ${messageOf(cause)}.`, { cause });
  };
  if (spec.url) {
    const authorization = await effects.read((view) => urlAuthorization(view, resource));
    return get(spec.url, metrics.contentRequests, authorization).catch(failed);
  }
  if (!spec.grafanaCom) return undefined;
  const revisions = `${settings.catalogUrl}/api/dashboards/${spec.grafanaCom.id}/revisions`;
  try {
    const list = spec.grafanaCom.revision === undefined ? await get(revisions, metrics.revisionRequests) : undefined;
    const model = await get(`${revisions}/${list ? latestRevision(list.text()) : spec.grafanaCom.revision}/download`);
    return { ...model, expiresInMs: Math.min(model.expiresInMs, list?.expiresInMs ?? model.expiresInMs) };
  } catch (cause) {
    return failed(cause);
  }
}

const NOT_DOWNLOADED: ModelSummary = { digest: "", name: "(not downloaded)" };

export function resolveModel(
  resource: Sourced,
  view: View,
  downloaded: Download | undefined,
): { model: Resolved; warnings: Problem[]; recheckInMs: number | undefined } {
  const { spec, metadata } = resource;
  const source = sourceOf(resource);
  const field = `spec.${source}`;
  let text = downloaded?.text;
  if (spec.configMapRef) {
    const { value } = readReference(
      view,
      metadata.namespace,
      { configMapKeyRef: spec.configMapRef },
      field,
      UNRESOLVED,
    );
    text = () => value;
  }
  let summary: Summarised = NOT_DOWNLOADED;
  if (text) summary = summarise({ json: text() || " " }, spec);
  else if (source === "json" || source === "gzipJson") summary = resource.model ?? summarise(spec, spec);
  if ("problem" in summary) {
    throw new Refusal({ field, problem: summary.problem, remedy: "Correct the model." }, "InvalidModel");
  }
  const id = spec.uid ?? summary.uid ?? metadata.uid ?? "unassigned";
  if (!UID_PATTERN.test(id)) {
    const remedy = "Set spec.uid to at most 40 letters, digits, dashes and underscores.";
    throw new Refusal({ field, problem: "has a uid that Grafana does not accept", remedy }, "InvalidModel");
  }
  const stale = downloaded?.staleBecause;
  return {
    model: { ...summary, id, text },
    warnings: stale
      ? [{ field, problem: `cannot be downloaded again: ${stale}`, remedy: "The last copy is used." }]
      : [],
    recheckInMs: downloaded?.expiresInMs,
  };
}

/** The whole model. One that is inline is not kept in memory, so it may have to be read from the API server. */
export async function loadModel(kind: Kind<Custom>, model: Resolved, { object, effects }: Call): Promise<Model> {
  const { spec, metadata } = object as Sourced;
  if (model.text) return readModel(model.text(), spec);
  const recent = recentSources.get(metadata);
  if (recent) return readModel(inlineText(recent), spec);
  const whole = (await effects.client.get(kind, metadata, effects.signal)) as Sourced | undefined;
  const current = whole && whole.metadata.uid === metadata.uid && whole.metadata.generation === metadata.generation;
  if (!current) throw new Error("the resource changed meanwhile");
  return readModel(inlineText(whole.spec), whole.spec);
}
