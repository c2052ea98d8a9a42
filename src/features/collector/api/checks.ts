// Whether a collector can be carried out, judged by the resource alone. Its allocator and the webhooks ask too.
import { isRecord } from "../../../kube/json.ts";
import { isDnsSubdomain, type KubeObject } from "../../../kube/objects.ts";
import { parseQuantity } from "../../../kube/quantity.ts";
import { type Parsing, parsed } from "../../../runtime/api/parse.ts";
import type { Policy } from "../../../runtime/feature.ts";
import type { Problem } from "../../../runtime/problems.ts";
import { broken, commonProblems, nodeAccessProblems, type Rule } from "../../../workloads/otel/checks.ts";
import { allocatorProblems } from "../../allocator/api/checks.ts";
import { ALLOCATOR_LABEL } from "../../allocator/api/link.ts";
import { type Config, parseConfig, valueAt, wiringProblems } from "./config.ts";
import { type Listeners, listenersOf } from "./listeners.ts";
import { type Collector, OpenTelemetryCollector } from "./resource.ts";
import { type Scraping, scrapingOf } from "./scraping.ts";
import type { CollectorSpec, Mode } from "./spec.ts";

/** A collector that passed, with what was learnt on the way. */
export interface Checked {
  readonly collector: Collector;
  readonly config: Config;
  readonly listeners: Listeners;
  readonly scraping: Scraping | undefined;
}

const POD_MODES: readonly Mode[] = ["deployment", "daemonset", "statefulset"];

/** Upstream's defaults leave `{}` and `[]` in a stored spec, and those ask for nothing. */
function isSet(value: unknown): boolean {
  if (Array.isArray(value)) return value.length > 0;
  return isRecord(value) ? Object.values(value).some(isSet) : Boolean(value);
}

type ModeTable = readonly (readonly [path: string, modes: readonly Mode[]])[];

const REFUSED_OUTSIDE: ModeTable = [
  ["volumeClaimTemplates", ["statefulset"]],
  ["persistentVolumeClaimRetentionPolicy", ["statefulset"]],
  ["deploymentUpdateStrategy.type", ["deployment"]],
  ["daemonSetUpdateStrategy.type", ["daemonset"]],
  ["tolerations", POD_MODES],
  ["priorityClassName", POD_MODES],
  ["affinity", POD_MODES],
  ["additionalContainers", POD_MODES],
  ["ingress.type", POD_MODES],
  ["targetAllocator.enabled", ["statefulset", "daemonset"]],
];

const IDLE_OUTSIDE: ModeTable = [
  ["autoscaler.maxReplicas", ["deployment", "statefulset"]],
  ["topologySpreadConstraints", ["deployment", "statefulset"]],
  ["serviceName", ["statefulset"]],
  ["podManagementPolicy", ["statefulset"]],
  ["restartSidecars", ["sidecar"]],
  ...["httpRoute.enabled", "serviceType", "nodeSelector", "podAnnotations", "podSecurityContext", "hostNetwork"].map(
    (path) => [path, POD_MODES] as const,
  ),
];

function outOfMode(spec: CollectorSpec, table: ModeTable, problem: string): Problem[] {
  return table
    .filter(([path, modes]) => !modes.includes(spec.mode) && isSet(valueAt(spec, ...path.split("."))))
    .map(([path, modes]) => ({
      field: `spec.${path}`,
      problem: `${problem} in mode ${spec.mode}`,
      remedy: `Remove it, or use mode ${modes.join(" or ")}.`,
    }));
}

function autoscalerRules({ autoscaler }: CollectorSpec): Rule[] {
  if (!autoscaler) return [];
  const { minReplicas, maxReplicas, behavior, metrics = [] } = autoscaler;
  const at = "spec.autoscaler";
  return [
    [
      isSet(autoscaler) && maxReplicas === undefined,
      `${at}.maxReplicas`,
      "is missing",
      "Set it, or remove autoscaler.",
    ],
    [maxReplicas && (minReplicas ?? 1) > maxReplicas, `${at}.minReplicas`, "is above maxReplicas", "Lower it."],
    ...(["scaleUp", "scaleDown"] as const).map((way): Rule => {
      const seconds = behavior?.[way]?.stabilizationWindowSeconds ?? 0;
      const field = `${at}.behavior.${way}.stabilizationWindowSeconds`;
      return [seconds < 0 || seconds > 3600, field, "is out of range", "Use 0 to 3600."];
    }),
    ...metrics.map(({ type, pods }, i): Rule => {
      if (type !== "Pods" || !pods)
        return [true, `${at}.metrics[${i}]`, "is not a Pods metric", "Set type: Pods, and pods."];
      const amount = { Value: pods.target.value, AverageValue: pods.target.averageValue }[pods.target.type];
      const remedy = "Use type Value or AverageValue, with an amount above zero.";
      return [
        !((parseQuantity(amount ?? 0) ?? 0) > 0),
        `${at}.metrics[${i}].pods.target`,
        "is not a usable target",
        remedy,
      ];
    }),
  ];
}

function specRules({ metadata, spec }: Collector): Rule[] {
  const { ingress, targetAllocator: embedded } = spec;
  const label = metadata.labels?.[ALLOCATOR_LABEL];
  return [
    ...autoscalerRules(spec),
    [
      ingress?.ruleType === "subdomain" && (ingress.hostname || "*") === "*",
      "spec.ingress.hostname",
      "must name a domain for ruleType subdomain",
      "Set it, as example.com.",
    ],
    [
      embedded?.enabled && (spec.mode === "daemonset") !== (embedded.allocationStrategy === "per-node"),
      "spec.targetAllocator.allocationStrategy",
      `does not suit mode ${spec.mode}`,
      "Use per-node with mode daemonset, and only there.",
    ],
    [
      label && !isDnsSubdomain(label),
      `metadata.labels.${ALLOCATOR_LABEL}`,
      "cannot be the name of a TargetAllocator",
      "Use lower-case letters, digits and dashes.",
    ],
  ];
}

function specWarnings({ metadata, spec }: Collector): Problem[] {
  return [
    ...outOfMode(spec, IDLE_OUTSIDE, "has no effect"),
    ...broken([
      [spec.args?.config !== undefined, "spec.args.config", "has no effect", "Put the settings in spec.config."],
      [
        spec.mode === "sidecar" && metadata.labels?.[ALLOCATOR_LABEL],
        `metadata.labels.${ALLOCATOR_LABEL}`,
        "has no effect in mode sidecar",
        "Remove it.",
      ],
    ]),
  ];
}

function embeddedProblems({ spec }: Collector, config: Config, scraping: Scraping | undefined): Problem[] {
  const { targetAllocator: embedded } = spec;
  if (!embedded?.enabled) return [];
  const hasEmptyBlock = scraping?.jobs.length === 0 && valueAt(config.receivers, scraping.receiver, "config");
  return [
    ...allocatorProblems(embedded, "spec.targetAllocator"),
    ...broken([
      [
        hasEmptyBlock && !embedded.prometheusCR?.enabled,
        `spec.config.receivers.${scraping?.receiver}.config.scrape_configs`,
        "is empty, so the allocator has nothing to divide",
        "Add a job, or set spec.targetAllocator.prometheusCR.enabled.",
      ],
    ]),
  ];
}

export function checkCollector(collector: Collector, policy: Policy): Parsing<Checked> {
  const { spec, metadata } = collector;
  const problems = [
    ...commonProblems(spec),
    ...outOfMode(spec, REFUSED_OUTSIDE, "is not allowed"),
    ...broken(specRules(collector)),
    ...nodeAccessProblems(spec, metadata.namespace ?? "", policy),
  ];
  const outline = parseConfig(spec.config);
  if (!outline.ok) return { ok: false, problems: [...problems, ...outline.problems] };
  const config = outline.value;
  const warnings = [...specWarnings(collector), ...outline.warnings];
  // A command line of the user's own can bring in more configuration than we see.
  const seesAll = !spec.command?.length && spec.args?.set === undefined;
  (seesAll ? problems : warnings).push(...wiringProblems(config));
  const listeners = listenersOf(config, problems);
  const scraping = scrapingOf(collector, config, problems);
  problems.push(...embeddedProblems(collector, config, scraping));
  if (problems.length > 0) return { ok: false, problems };
  return { ok: true, value: { collector, config, listeners, scraping }, warnings };
}

/** {@link checkCollector} for an object as it is stored. */
export function checkStored(object: KubeObject, policy: Policy): Parsing<Checked> {
  const parsing = parsed(OpenTelemetryCollector, object);
  return parsing.ok ? checkCollector(parsing.value, policy) : parsing;
}
