// `$labels(...)`. Fluentd routes by tag alone, so the values of the labels in use are first appended to each tag.
import { compareText } from "../../../kube/json.ts";
import { isDnsLabel, type Labels } from "../../../kube/objects.ts";
import { isLabelValue, labelOf } from "../../../kube/selectors.ts";
import { ConfigError, excerpt } from "../syntax/errors.ts";
import { type Section, section } from "../syntax/tree.ts";

const CONTAINER = "_container";
const FIELD = "kubernetes_pod_label_values";
const KEY = /^[a-z0-9]([\w./-]{0,315}[a-z0-9])?$/i;
export const MOST_LABEL_KEYS = 32;

export interface PodSelector {
  readonly labels: Labels;
  readonly container?: string;
}

/** Reads `app=web, _container=nginx`. */
export function parsePodSelector(text: string, at: number): PodSelector {
  const fail = (problem: string): never => {
    throw new ConfigError(at, problem, "Write labels as key=value, key=value.");
  };
  const labels: Labels = {};
  let container: string | undefined;
  const pairs = text.split(",").filter((pair) => pair.trim() !== "");
  if (pairs.length === 0) fail("no label is given");
  for (const pair of pairs) {
    const [key = "", value, ...rest] = pair.split("=").map((part) => part.trim());
    if (value === undefined || rest.length > 0) return fail(`${excerpt(pair.trim())} is not one key and one value`);
    if (key === CONTAINER) container = isDnsLabel(value) ? value : fail(`${excerpt(value)} is not a container's name`);
    else if (!KEY.test(key)) fail(`${excerpt(key)} is not a label's key`);
    else labels[key] = isLabelValue(value) ? value : fail(`${excerpt(value)} is not a label's value`);
  }
  return { labels, container };
}

export function keysOf(selectors: readonly PodSelector[]): string[] {
  return [...new Set(selectors.flatMap(({ labels }) => Object.keys(labels)))].sort(compareText);
}

const undotted = (text: string): string => text.replaceAll(".", "_");
const tagPart = (value: string | undefined): string => value?.replace(/[.-]/g, "_") || "_";

/** Older metadata filters turned the dots of a key into underscores, so configs in use have both spellings. */
export function podLabel(labels: Labels | undefined, key: string): string | undefined {
  return labelOf(labels, key) ?? Object.entries(labels ?? {}).find(([name]) => undotted(name) === undotted(key))?.[1];
}

/** With `mountedFiles`, a container's name also stands for the files that it writes, whose tags end in a hash. */
export function selectorPatterns(
  namespace: string,
  { labels, container }: PodSelector,
  keys: readonly string[],
  mountedFiles: boolean,
): string[] {
  const values = keys.map((key) => (Object.hasOwn(labels, key) ? tagPart(labels[key]) : "*"));
  const glob = (name: string): string => ["kube", namespace, "*", name, "_labels", ...values].join(".");
  if (!container || !mountedFiles) return [glob(container ?? "*")];
  const files = glob(`${container}-[0-9a-f]{40}`).replaceAll(".", "\\.").replaceAll("*", "[^.]*");
  return [glob(container), `/${files}/`];
}

/** The tag that {@link labelPreamble} gives a container's lines. */
export function labelledTag(
  namespace: string,
  pod: string,
  container: string,
  labels: Labels | undefined,
  keys: readonly string[],
): string {
  const values = keys.map((key) => tagPart(podLabel(labels, key)));
  return ["kube", namespace, undotted(pod), container, "_labels", ...values].join(".");
}

function rubyLookup(key: string): string {
  const either = ` || labels.find { |key, _| key.tr('.', '_') == '${undotted(key)}' }&.last`;
  return `labels['${key}']${/[._]/.test(key) ? either : ""}`;
}

/** The rules that append the values of `keys` to the tags of a namespace's containers. */
export function labelPreamble(namespace: string, keys: readonly string[]): Section[] {
  const unlabelled = `/kube\\.${namespace}\\.(?!_retag\\.)(?!.*\\._labels(?:\\.|$)).+\\..+/`;
  const values = `[${keys.map(rubyLookup).join(", ")}].map { |value| value.to_s.empty? ? '_' : value.to_s.tr('.-', '_') }`;
  const parts = `[tag_parts[2..-2].join('_'), tag_parts[-1], '_labels', *${values}]`;
  const ruby = `\${labels = record.dig('kubernetes', 'labels') || {}; ${parts}.join('.')}`;
  return [
    section("filter", unlabelled, { "@type": "record_transformer", enable_ruby: "true" }, [
      section("record", "", { [FIELD]: ruby }),
    ]),
    section("match", unlabelled, { "@type": "rewrite_tag_filter" }, [
      section("rule", "", { key: FIELD, pattern: "/^(.+)$/", tag: `kube.${namespace}.$1` }),
    ]),
    section("filter", `kube.${namespace}.*.*._labels.**`, { "@type": "record_transformer", remove_keys: FIELD }),
  ];
}
