import { type Family, familyOf, inherited, type Marks } from "../../workloads/otel/metadata.ts";
import { childName } from "../../workloads/otel/names.ts";
import type { Checked } from "./api/checks.ts";
import { type Listener, mergePorts } from "./api/listeners.ts";
import { COLLECTOR_COMPONENT } from "./api/resource.ts";
import type { CollectorSpec } from "./api/spec.ts";
import { configHash, withDefaults } from "./defaults.ts";
import type { CollectorSettings } from "./settings.ts";

/** What the builders of a collector's children share. Its `config` has the defaults. */
export interface Blueprint extends Checked {
  readonly spec: CollectorSpec;
  readonly settings: CollectorSettings;
  /** The name of the workload, the main Service and several other children. */
  readonly name: string;
  readonly account: string;
  readonly image: string;
  readonly hash: string;
  readonly family: Family;
  /** What the Pod template inherits from the resource. */
  readonly podMarks: Marks;
  /** The main Service's ports. */
  readonly served: readonly Listener[];
}

export function collectorChildName(collector: string): string {
  return childName`${collector}-collector`;
}

export function blueprintOf(checked: Checked, settings: CollectorSettings): Blueprint {
  const { metadata, spec } = checked.collector;
  const config = withDefaults(checked.config);
  const podMarks = inherited(metadata, settings);
  const name = collectorChildName(metadata.name);
  return {
    ...checked,
    config,
    spec,
    settings,
    name,
    account: spec.serviceAccount || name,
    image: spec.image || settings.image,
    hash: configHash(config),
    family: familyOf(metadata, COLLECTOR_COMPONENT, spec.image, podMarks),
    podMarks,
    served: mergePorts(spec.ports, [...checked.listeners.receivers, ...checked.listeners.exporters]),
  };
}
