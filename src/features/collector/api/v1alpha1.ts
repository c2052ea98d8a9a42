// The deprecated version, in which the config is text.
import * as z from "zod";
import { isRecord, type JsonObject } from "../../../kube/json.ts";
import { formatYaml, parseYaml, YamlError } from "../../../kube/yaml.ts";
import { stringList, stringMap } from "../../../runtime/api/fields.ts";
import type { OtherVersion } from "../../../runtime/api/resource.ts";
import { metricsFields, optional } from "../../../workloads/otel/fields.ts";
import { prometheusCR } from "../../allocator/api/resource.ts";
import { convertLosslessly, type Version } from "./lossless.ts";
import { collectorSpec, collectorStatus, embeddedAllocator } from "./spec.ts";

/** The only key of a stored config whose text was not a YAML map. It holds the text. */
export const UNPARSED = "signalbox.dev/unparsed";

const oldMetrics = metricsFields
  .pick({ enableMetrics: true })
  .extend({ DisablePrometheusAnnotations: metricsFields.shape.disablePrometheusAnnotations });
const observability = optional(z.object({ metrics: oldMetrics.optional() }), "Telemetry about the workload itself.");

const oldPrometheusCR = prometheusCR
  .pick({ enabled: true, scrapeInterval: true, scrapeClasses: true, denyFSAccessThroughSMs: true })
  .extend({
    serviceMonitorSelector: optional(stringMap, "Labels that a ServiceMonitor must have. Absent, all count."),
    podMonitorSelector: optional(stringMap, "Labels that a PodMonitor must have. Absent, all count."),
  });

const oldAllocator = embeddedAllocator
  .omit({
    mtls: true,
    allowInsecureAuthSecrets: true,
    collectorNotReadyGracePeriod: true,
    collectorTargetReloadInterval: true,
  })
  .extend({ observability, prometheusCR: oldPrometheusCR.optional() });

// Fields that only the newer version had upstream are accepted here too, unless their shape differs.
const oldSpec = collectorSpec.omit({ daemonSetUpdateStrategy: true }).extend({
  config: z.string().describe("The collector's configuration, as YAML text."),
  minReplicas: optional(z.int(), "Stands in for autoscaler.minReplicas."),
  maxReplicas: optional(z.int(), "Stands in for autoscaler.maxReplicas."),
  updateStrategy: collectorSpec.shape.daemonSetUpdateStrategy,
  observability,
  targetAllocator: oldAllocator.optional(),
});

/** A conversion must not throw, so a value of the wrong type passes through for the parser to report. */
function inMap(value: unknown, change: (map: JsonObject) => JsonObject): unknown {
  return isRecord(value) ? change(value) : value;
}

function only(schema: z.ZodObject, map: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(map).filter(([key]) => Object.hasOwn(schema.shape, key)));
}

function renamed(map: JsonObject, from: string, to: string): JsonObject {
  const { [from]: value, ...rest } = map;
  return { ...rest, [to]: value };
}

function withMetrics(owner: JsonObject, change: (metrics: JsonObject) => JsonObject): JsonObject {
  return {
    ...owner,
    observability: inMap(owner.observability, (all) => ({ ...all, metrics: inMap(all.metrics, change) })),
  };
}

function withSelectors(block: JsonObject, change: (selector: unknown) => unknown): JsonObject {
  const { serviceMonitorSelector, podMonitorSelector } = block;
  return {
    ...block,
    serviceMonitorSelector: change(serviceMonitorSelector),
    podMonitorSelector: change(podMonitorSelector),
  };
}

function readConfig(text: unknown): unknown {
  if (typeof text !== "string") return text;
  try {
    const value = parseYaml(text);
    return isRecord(value) ? value : { [UNPARSED]: text };
  } catch (error) {
    if (!(error instanceof YamlError)) throw error;
    return { [UNPARSED]: text };
  }
}

function writeConfig(config: unknown): unknown {
  if (!isRecord(config)) return config;
  return typeof config[UNPARSED] === "string" ? config[UNPARSED] : formatYaml(config, { sortKeys: true });
}

const newMetricsOf = (metrics: JsonObject): JsonObject =>
  renamed(metrics, "DisablePrometheusAnnotations", "disablePrometheusAnnotations");
const oldMetricsOf = (metrics: JsonObject): JsonObject =>
  only(oldMetrics, renamed(metrics, "disablePrometheusAnnotations", "DisablePrometheusAnnotations"));

/** Drops undefined members, as the wire does. */
const asJson = (value: JsonObject): JsonObject => JSON.parse(JSON.stringify(value));

const OLD: Version = {
  annotation: "signalbox.dev/v1alpha1",
  convert({ minReplicas, maxReplicas, ...spec }) {
    const hasLimits = minReplicas !== undefined || maxReplicas !== undefined;
    return asJson({
      ...withMetrics(renamed(spec, "updateStrategy", "daemonSetUpdateStrategy"), newMetricsOf),
      config: readConfig(spec.config),
      autoscaler: hasLimits
        ? inMap(spec.autoscaler ?? {}, (own) => ({ minReplicas, maxReplicas, ...own }))
        : spec.autoscaler,
      targetAllocator: inMap(spec.targetAllocator, (allocator) => ({
        ...withMetrics(allocator, newMetricsOf),
        prometheusCR: inMap(allocator.prometheusCR, (block) =>
          withSelectors(block, (matchLabels) => ({ matchLabels })),
        ),
      })),
    });
  },
};

const STORED: Version = {
  annotation: "signalbox.dev/v1beta1",
  convert(spec) {
    const labelsOf = (selector: unknown): unknown => (isRecord(selector) ? selector.matchLabels : undefined);
    return asJson({
      ...withMetrics(renamed(spec, "daemonSetUpdateStrategy", "updateStrategy"), oldMetricsOf),
      config: writeConfig(spec.config),
      targetAllocator: inMap(spec.targetAllocator, (allocator) => ({
        ...withMetrics(only(oldAllocator, allocator), oldMetricsOf),
        prometheusCR: inMap(allocator.prometheusCR, (block) => withSelectors(only(oldPrometheusCR, block), labelsOf)),
      })),
    });
  },
};

export const v1alpha1: OtherVersion = {
  name: "v1alpha1",
  deprecation: "OpenTelemetryCollector v1alpha1 is deprecated. Use v1beta1, in which config is a map.",
  spec: oldSpec,
  status: collectorStatus.extend({
    messages: optional(stringList, "Never set."),
    replicas: optional(z.int(), "Never set; see scale."),
  }),
  toStored: (object) => convertLosslessly(object, OLD, STORED),
  fromStored: (object) => convertLosslessly(object, STORED, OLD),
};
