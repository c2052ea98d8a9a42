// Which allocators take a Pod as a target, as far as selectors decide it. The service's /explain knows the rest.
import type { LabelSelector } from "../../kube/generated/types.ts";
import { Namespace, type Pod, PodMonitor, Service, ServiceMonitor } from "../../kube/kinds.ts";
import { type AnyObject, describe, keyOf, type Labels } from "../../kube/objects.ts";
import { fromLabelSelector, fromLabels, matches, SelectorError } from "../../kube/selectors.ts";
import { parsed } from "../../runtime/api/parse.ts";
import type { Finding } from "../../runtime/feature.ts";
import type { View } from "../../runtime/view.ts";
import { listAt, mapAt, valueAt } from "../collector/api/config.ts";
import { allocatorChildName } from "./api/link.ts";
import { type Allocator, TargetAllocator } from "./api/resource.ts";

/** A selector that is absent or invalid selects nothing. */
function selects(selector: LabelSelector | undefined, labels: Labels | undefined): boolean {
  try {
    return selector !== undefined && matches(fromLabelSelector(selector), labels);
  } catch (error) {
    if (!(error instanceof SelectorError)) throw error;
    return false;
  }
}

function looksIn(monitor: AnyObject, namespace: string | undefined): boolean {
  const names = listAt(monitor, "spec", "namespaceSelector", "matchNames");
  if (valueAt(monitor, "spec", "namespaceSelector", "any") === true) return true;
  return names.length > 0 ? names.includes(namespace) : monitor.metadata.namespace === namespace;
}

function monitorsOf({ metadata: { namespace, labels } }: Pod, view: View): AnyObject[] {
  const services = view
    .list(Service, { namespace })
    .filter(({ spec }) => Object.keys(spec?.selector ?? {}).length > 0 && matches(fromLabels(spec?.selector), labels));
  const picks = (monitor: AnyObject, candidates: readonly (Labels | undefined)[]): boolean =>
    looksIn(monitor, namespace) && candidates.some((each) => selects(mapAt(monitor, "spec", "selector"), each));
  const ofServices = services.map(({ metadata }) => metadata.labels);
  return [
    ...view.list(ServiceMonitor).filter((monitor) => picks(monitor, ofServices)),
    ...view.list(PodMonitor).filter((monitor) => picks(monitor, [labels])),
  ];
}

/** Why the allocator passes over the monitor; undefined if it does not. */
function objection({ spec: { prometheusCR: given } }: Allocator, monitor: AnyObject, view: View): string | undefined {
  if (!given?.enabled) return "prometheusCR is not enabled";
  const { namespace: name = "", labels } = monitor.metadata;
  const kind = monitor.kind === PodMonitor.kind ? "podMonitor" : "serviceMonitor";
  if (given.allowNamespaces?.length && !given.allowNamespaces.includes(name)) return `allowNamespaces lacks ${name}`;
  if (given.denyNamespaces?.includes(name)) return `denyNamespaces has ${name}`;
  if (!selects(given[`${kind}Selector`], labels)) return `${kind}Selector does not select it`;
  const ofNamespace = given[`${kind}NamespaceSelector`];
  const isOpen = fromLabelSelector(ofNamespace).length === 0;
  if (isOpen || selects(ofNamespace, view.get(Namespace, { name })?.metadata.labels)) return undefined;
  return `${kind}NamespaceSelector does not select ${name}`;
}

function throughAllocator(pod: Pod, monitor: AnyObject, allocator: Allocator): Finding {
  const { metadata, status } = allocator;
  const { collectors = [] } = status ?? {};
  const service = `${allocatorChildName(metadata.name)}.${metadata.namespace}`;
  const end =
    collectors.length > 0
      ? `its targets go to the collectors ${collectors.join(", ")}. Ports and relabelling may still drop them; ` +
        `Signalbox's allocator says which Pod has each at http://${service}/explain?pod=${keyOf(pod.metadata)}`
      : "no collector has joined the allocator.";
  const text = `${describe(monitor)} selects the Pod, and ${end}`;
  return { signal: "metrics", flows: collectors.length > 0, through: describe(allocator), text };
}

export function explainPod(pod: Pod, view: View): Finding[] {
  const allocators = view.list(TargetAllocator).flatMap((stored) => {
    const parsing = parsed(TargetAllocator, stored);
    return parsing.ok ? [parsing.value] : [];
  });
  if (allocators.length === 0) return [];
  return monitorsOf(pod, view).flatMap((monitor): Finding[] => {
    const verdicts = allocators.map((allocator) => ({ allocator, why: objection(allocator, monitor, view) }));
    const takers = verdicts.filter(({ why }) => why === undefined);
    if (takers.length > 0) return takers.map(({ allocator }) => throughAllocator(pod, monitor, allocator));
    return verdicts.map(({ allocator, why }) => ({
      signal: "metrics",
      flows: false,
      through: describe(allocator),
      text: `${describe(monitor)} selects the Pod, but the allocator's ${why}.`,
    }));
  });
}
