// The labels and annotations of a collector's or an allocator's children.

import type { Labels, Metadata } from "../../kube/objects.ts";
import { LAST_APPLIED } from "../../kube/watch.ts";
import { withoutOurKeys } from "../../runtime/keys.ts";
import { fitted } from "./names.ts";
import type { WorkloadSettings } from "./settings.ts";

export const APP = {
  name: "app.kubernetes.io/name",
  instance: "app.kubernetes.io/instance",
  version: "app.kubernetes.io/version",
  component: "app.kubernetes.io/component",
  partOf: "app.kubernetes.io/part-of",
  managedBy: "app.kubernetes.io/managed-by",
} as const;

/** Selectors cannot change, so this stays upstream's. */
export const MANAGER = "opentelemetry-operator";

/** A deployment tool takes an object with one of these for its own, and deletes it when it is not in the source. */
const BOOKKEEPING = [
  "argocd.argoproj.io/",
  "kustomize.toolkit.fluxcd.io/",
  "helm.toolkit.fluxcd.io/",
  "meta.helm.sh/",
  "kapp.k14s.io/",
  "applyset.kubernetes.io/",
  "config.k8s.io/owning-inventory",
  "objectset.rio.cattle.io/",
  APP.instance,
];

export interface Marks {
  readonly labels: Labels;
  readonly annotations: Labels;
}

export function without(entries: Labels | undefined, blocked: (key: string) => boolean): Labels {
  const kept: Labels = {};
  for (const [key, value] of Object.entries(entries ?? {})) if (!blocked(key)) kept[key] = value;
  return kept;
}

/** What a resource hands down to its Pod template. */
export function inherited({ labels, annotations }: Partial<Marks>, settings: WorkloadSettings): Marks {
  return {
    labels: without(withoutOurKeys(labels), settings.blocksLabel),
    annotations: without(withoutOurKeys(annotations), (key) => key === LAST_APPLIED || settings.blocksAnnotation(key)),
  };
}

/** The part of what is {@link inherited} that a child's own metadata gets. */
export function withoutBookkeeping({ labels, annotations }: Marks): Marks {
  const isBookkeeping = (key: string): boolean => BOOKKEEPING.some((prefix) => key.startsWith(prefix));
  return { labels: without(labels, isBookkeeping), annotations: without(annotations, isBookkeeping) };
}

export function instanceOf({ namespace = "", name }: Metadata): string {
  return fitted`${namespace}.${name}`;
}

export function selectorLabels(owner: Metadata, component: string): Labels {
  return {
    [APP.managedBy]: MANAGER,
    [APP.instance]: instanceOf(owner),
    [APP.partOf]: "opentelemetry",
    [APP.component]: component,
  };
}

/** Upstream's reading of an image's tag, odd cases included, since it is a label of the Pod template. */
export function versionLabel(image = ""): string {
  const parts = image.split(":");
  const [, second = ""] = parts;
  if (parts.length === 3) return second.endsWith("@sha256") ? second.slice(0, -"@sha256".length) : "";
  return parts.length === 2 && !second.includes("/") ? fitted`${second}` : "latest";
}

/** The children of one resource, as far as their metadata goes. */
export interface Family {
  readonly namespace: string;
  readonly selector: Labels;
  /** The labels of a Pod template, or of a child: the given ones under the family's own. */
  labels(name: string, base: Labels): Labels;
  /** `annotations` replaces those that are inherited; `labels` adds. */
  metadata(name: string, extra?: Partial<Marks>): Metadata;
  /** What every child inherits. */
  readonly marks: Marks;
}

export function familyOf(owner: Metadata, component: string, image: string | undefined, handedDown: Marks): Family {
  const { namespace = "" } = owner;
  const selector = selectorLabels(owner, component);
  const marks = withoutBookkeeping(handedDown);
  const version = versionLabel(image);
  const labels = (name: string, base: Labels): Labels => ({
    [APP.name]: name,
    ...base,
    ...selector,
    [APP.version]: version,
  });
  const metadata = (name: string, extra?: Partial<Marks>): Metadata => ({
    name,
    namespace,
    labels: Object.assign(labels(name, marks.labels), extra?.labels),
    annotations: extra?.annotations ?? marks.annotations,
  });
  return { namespace, selector, marks, labels, metadata };
}
