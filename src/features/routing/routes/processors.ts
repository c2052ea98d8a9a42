// What a route does to its namespace's data.
import { sortedEntries } from "../../../kube/json.ts";
import type { Signal } from "../api/names.ts";
import type { Criteria, RouteSpec } from "../api/route.ts";
import { severityNumber } from "../config/inputs.ts";
import {
  all,
  any,
  CONTAINER,
  exactly,
  filter,
  isMatch,
  isOneOf,
  literal,
  podLabel,
  REMOVE_INTERNAL,
} from "../config/ottl.ts";
import type { Component } from "../destination.ts";

const ITEM: Record<Signal, { readonly attributes: string; readonly text: string }> = {
  traces: { attributes: "span.attributes", text: "span.name" },
  metrics: { attributes: "datapoint.attributes", text: "metric.name" },
  logs: { attributes: "log.attributes", text: "log.body" },
};

function conditions({ containers, podLabels, attributes, minSeverity, pattern }: Criteria, signal: Signal): string[] {
  const hasAttribute = ([key, value]: [string, string]): string =>
    any(
      ["resource.attributes", ITEM[signal].attributes].map((map) =>
        isOneOf(`String(${map}[${literal(key)}])`, [value]),
      ),
    );
  return [
    ...(containers ? [isOneOf(CONTAINER, containers)] : []),
    ...sortedEntries(podLabels).map(([key, value]) => isOneOf(podLabel(key), [value])),
    ...sortedEntries(attributes).map(hasAttribute),
    ...(minSeverity && signal === "logs" ? [`log.severity_number >= ${severityNumber(minSeverity)}`] : []),
    ...(pattern === undefined ? [] : [isMatch(ITEM[signal].text, pattern)]),
  ];
}

/** An exclusion that names a severity can hold only for logs. */
export function exclusionFor({ exclude = {} }: RouteSpec, signal: Signal): Criteria {
  return exclude.minSeverity && signal !== "logs" ? {} : exclude;
}

function selection(name: string, spec: RouteSpec, signal: Signal): Component[] {
  const kept = conditions(spec.match ?? {}, signal);
  const excluded = conditions(exclusionFor(spec, signal), signal);
  const dropped = [...(kept.length > 0 ? [`not ${all(kept)}`] : []), ...(excluded.length > 0 ? [all(excluded)] : [])];
  return dropped.length > 0 ? [filter(name, signal, "silent", dropped)] : [];
}

/** These two processors take plain values, and cost far less to start than `transform`. */
function edits(name: string, { setAttributes, dropAttributes = [] }: RouteSpec): Component[] {
  // By pattern, since deleting by key leaves the second copy of a key that was sent twice.
  const drop = dropAttributes.length > 0 ? [{ action: "delete", pattern: exactly(dropAttributes) }] : [];
  const set = sortedEntries(setAttributes).map(([key, value]) => ({ action: "upsert", key, value }));
  return [
    ...(drop.length > 0 ? [{ id: `attributes/${name}`, config: { actions: drop } }] : []),
    ...(drop.length + set.length > 0 ? [{ id: `resource/${name}`, config: { attributes: [...drop, ...set] } }] : []),
  ];
}

export function routeProcessors(name: string, spec: RouteSpec, signal: Signal): Component[] {
  return [...selection(name, spec, signal), REMOVE_INTERNAL, ...edits(name, spec)];
}
