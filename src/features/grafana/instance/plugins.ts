// The plugins that content asks of an instance.
import compare from "semver/functions/compare.js";
import valid from "semver/functions/valid.js";
import { compareText, isRecord, sha256, sortedEntries } from "../../../kube/json.ts";
import type { Labels } from "../../../kube/objects.ts";
import { fromLabelSelector, labelOf, matches } from "../../../kube/selectors.ts";
import { parsed } from "../../../runtime/api/parse.ts";
import type { Custom, Resource } from "../../../runtime/api/resource.ts";
import type { Policy } from "../../../runtime/feature.ts";
import type { Index, View } from "../../../runtime/view.ts";
import type { Placement } from "../api/common.ts";
import { GrafanaDatasource } from "../api/content.ts";
import { GrafanaDashboard, GrafanaLibraryPanel } from "../api/dashboards.ts";
import type { Grafana } from "../api/grafana.ts";
import { mayImport } from "../tenancy.ts";

interface Plugin {
  readonly name: string;
  readonly version: string;
}

type Asking = Placement & { plugins?: Plugin[] };

/** By the prefix of their keys in an instance's ConfigMap. */
export const PLUGIN_KINDS = {
  dashboard: GrafanaDashboard,
  datasource: GrafanaDatasource,
  librarypanel: GrafanaLibraryPanel,
} as Record<string, Resource> as Record<string, Resource<Asking, unknown, Partial<Asking>>>;

/** The `binaryData` of an instance's plugins ConfigMap: a list of plugins for each resource that asks for some. */
export type PluginEntries = Record<string, string>;

const NAME_LIMIT = 63;

function indexBy(part: (pair: [string, string]) => string): Index<Custom<Partial<Asking>>> {
  return ({ spec }) =>
    spec?.plugins?.length ? [sortedEntries(spec.instanceSelector?.matchLabels).map(part).join()] : [];
}

// An instance finds the content that selects it without a scan: for each set of label keys that some selector uses, it
// looks up its own values.
const byLabelKeys = indexBy(([key]) => key);
const byLabels = indexBy(([key, value]) => `${key}=${value}`);

function candidates(view: View, kind: (typeof PLUGIN_KINDS)[string], labels: Labels | undefined): Custom[] {
  return view.indexKeys(kind, byLabelKeys).flatMap((joined) => {
    const keys = joined ? joined.split(",") : [];
    if (keys.some((key) => labelOf(labels, key) === undefined)) return [];
    return view.lookup(kind, byLabels, keys.map((key) => `${key}=${labelOf(labels, key)}`).join());
  });
}

function isNewer(version: string, than: string): boolean {
  if (version === "latest" || than === "latest") return than !== "latest";
  return valid(version) !== null && (valid(than) === null || compare(version, than) > 0);
}

function newestOfEach(plugins: readonly Plugin[]): Plugin[] {
  const newest = new Map<string, string>();
  for (const { name, version } of plugins) {
    const known = newest.get(name);
    if (known === undefined || isNewer(version, known)) newest.set(name, version);
  }
  return [...newest].map(([name, version]) => ({ name, version })).sort((a, b) => compareText(a.name, b.name));
}

export function wantedPlugins(view: View, grafana: Grafana, policy: Policy): PluginEntries {
  const { namespace: home = "", labels } = grafana.metadata;
  const instance = { namespace: home, contentNamespaces: grafana.spec.contentNamespaces };
  const entries: PluginEntries = {};
  for (const [prefix, kind] of Object.entries(PLUGIN_KINDS)) {
    for (const object of candidates(view, kind, labels)) {
      const content = parsed(kind, object);
      if (!content.ok) continue;
      const { spec } = content.value;
      const { namespace = "", name } = object.metadata;
      if (!matches(fromLabelSelector(spec.instanceSelector), labels)) continue;
      if (!mayImport({ ...spec, namespace }, instance, policy)) continue;
      const short = name.length > NAME_LIMIT ? `${name.slice(0, NAME_LIMIT)}-${sha256(name)}` : name;
      const list = JSON.stringify(newestOfEach(spec.plugins ?? []));
      entries[`${prefix}_${namespace}_${short}`] = Buffer.from(list).toString("base64");
    }
  }
  return entries;
}

function decode(entry: string): Plugin[] {
  try {
    const list: unknown[] = JSON.parse(Buffer.from(entry, "base64").toString());
    return list.filter((item): item is Plugin => isRecord(item) && typeof item.name === "string" && !!item.version);
  } catch {
    return [];
  }
}

/** The value of GF_INSTALL_PLUGINS. */
export function installList(entries: PluginEntries): string {
  return newestOfEach(Object.values(entries).flatMap(decode))
    .map(({ name, version }) => (version === "latest" ? name : `${name} ${version}`))
    .sort(compareText)
    .join(",");
}
