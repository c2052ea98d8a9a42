// Each config has a ConfigMap of its own, so Pods of an earlier one can still start.
import { compareText } from "../../kube/json.ts";
import { ConfigMap, Pod } from "../../kube/kinds.ts";
import { type KubeObject, manifest, narrow } from "../../kube/objects.ts";
import { fromLabels } from "../../kube/selectors.ts";
import { formatYaml } from "../../kube/yaml.ts";
import type { OwnerView, View } from "../../runtime/view.ts";
import { APP, MANAGER } from "../../workloads/otel/metadata.ts";
import { childName } from "../../workloads/otel/names.ts";
import type { Config } from "./api/config.ts";
import { COLLECTOR_COMPONENT } from "./api/resource.ts";
import type { Blueprint } from "./blueprint.ts";

export const CONFIG_FILE = "collector.yaml";
/** On a Pod template: the hash of its config. */
export const CONFIG_HASH = "opentelemetry-operator-config/sha256";
/** On a ConfigMap: counts up each time that another becomes current. Creation times are too coarse to order by. */
const REVISION = "signalbox.dev/revision";

export const CollectorPod = narrow(Pod, {
  name: "collectors",
  labelSelector: `${APP.managedBy}=${MANAGER},${APP.component}=${COLLECTOR_COMPONENT}`,
  metadataOnly: true,
});

export function configMapName({ collector, hash }: Blueprint, ofHash = hash): string {
  return childName`${collector.metadata.name}-collector-${ofHash.slice(0, 8)}`;
}

function revisionOf(configMap: KubeObject | undefined): number {
  return Number(configMap?.metadata.annotations?.[REVISION]) || 0;
}

export function newestFirst(configMaps: readonly ConfigMap[]): ConfigMap[] {
  return configMaps.toSorted((a, b) => revisionOf(b) - revisionOf(a) || compareText(a.metadata.name, b.metadata.name));
}

function hashesInUse(view: View, namespace: string, instance: string): string[] {
  const pods = view.list(CollectorPod, { namespace, selector: fromLabels({ [APP.instance]: instance }) });
  return [...new Set(pods.map(({ metadata }) => metadata.annotations?.[CONFIG_HASH] ?? ""))].sort();
}

export interface ConfigVersions {
  readonly current: ConfigMap;
  /** The newest `configVersions` others, and any that a Pod still mounts. */
  readonly kept: readonly ConfigMap[];
}

export function configVersions(blueprint: Blueprint, config: Config, view: OwnerView): ConfigVersions {
  const { family, spec } = blueprint;
  const name = configMapName(blueprint);
  const all = newestFirst(view.children(ConfigMap));
  const others = all.filter(({ metadata }) => metadata.name !== name);
  const own = all.find(({ metadata }) => metadata.name === name);
  const revision = Math.max(revisionOf(own), revisionOf(others[0]) + 1);
  const metadata = family.metadata(blueprint.name, {
    annotations: { ...family.marks.annotations, [REVISION]: String(revision) },
  });
  const surplus = others.slice(spec.configVersions);
  const hashes =
    surplus.length > 0 ? view.derive(hashesInUse, family.namespace, family.selector[APP.instance] ?? "") : [];
  const mounted = hashes.map((hash) => configMapName(blueprint, hash));
  return {
    current: manifest(ConfigMap, {
      metadata: { ...metadata, name },
      data: { [CONFIG_FILE]: formatYaml(config, { sortKeys: true }) },
    }),
    kept: [...others.slice(0, spec.configVersions), ...surplus.filter((each) => mounted.includes(each.metadata.name))],
  };
}
