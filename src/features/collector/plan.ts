import { isRecord, sortedEntries } from "../../kube/json.ts";
import type { KubeObject } from "../../kube/objects.ts";
import type { Plan, Report } from "../../runtime/controller.ts";
import { type Problem, Refusal } from "../../runtime/problems.ts";
import type { OwnerView } from "../../runtime/view.ts";
import { broken } from "../../workloads/otel/checks.ts";
import { serviceAccounts } from "../../workloads/otel/companions.ts";
import { type Needs, rightsIn } from "../../workloads/otel/rights.ts";
import { versionOfImage } from "../../workloads/otel/settings.ts";
import { rolloutOf, type Workload, workloadReadiness } from "../../workloads/readiness.ts";
import { checkCollector } from "./api/checks.ts";
import type { Collector } from "./api/resource.ts";
import type { CollectorStatus } from "./api/spec.ts";
import { type Blueprint, blueprintOf } from "./blueprint.ts";
import { decorated, optionalChildren, surroundingsOf } from "./children.ts";
import { configVersions } from "./config-maps.ts";
import { embeddedAllocators, linkOf } from "./link.ts";
import { grantOf, isGranted, unaggregated } from "./rbac/grant.ts";
import { rulesOf } from "./rbac/rules.ts";
import { scalingOf } from "./scaling.ts";
import type { CollectorSettings } from "./settings.ts";
import { type Census, type Restart, sidecarReport } from "./sidecar/census.ts";
import { WORKLOAD_KINDS, workloadOf } from "./workload.ts";

export interface Intent {
  /** Rights that somebody else must grant. */
  readonly needs?: Needs;
  readonly restarts?: readonly Restart[];
}

type CollectorPlan = Plan<CollectorStatus, Intent>;

/** What the mode decides. */
interface Shape extends Pick<CollectorPlan, "keep" | "report" | "readiness" | "warnings"> {
  readonly children: readonly KubeObject[];
  readonly restarts?: readonly Restart[];
}

function nullPaths(value: unknown, path: string): string[] {
  if (value === null) return [path];
  return isRecord(value) ? Object.entries(value).flatMap(([key, item]) => nullPaths(item, `${path}.${key}`)) : [];
}

/** A patch cannot hold a null, so `kubectl apply` and Kustomize drop such a key without a word. */
function nullWarnings({ spec, config }: Blueprint): Problem[] {
  const inComponents = Object.keys(config).flatMap((section) => nullPaths(spec.config[section] ?? {}, section));
  const remedy = "Write {} instead, since patches and merges drop null keys.";
  return broken([
    [inComponents.length > 0, "spec.config", `has null at ${inComponents.slice(0, 5).join(", ")}`, remedy],
  ]);
}

/** Our CRD refuses a change of mode, but one that somebody else installed may not. */
function refuseOtherMode({ spec, name }: Blueprint, view: OwnerView): void {
  for (const [mode, kind] of Object.entries(WORKLOAD_KINDS)) {
    if (mode === spec.mode || !view.child(kind, name)) continue;
    const remedy = `Set it back to ${mode}, or delete the resource and create it again.`;
    throw new Refusal({ field: "spec.mode", problem: "cannot change", remedy });
  }
}

function scaleReport(planned: Workload, live: Workload | undefined): Report<CollectorStatus> {
  const rollout = live && rolloutOf(live);
  const replicas = (planned.kind === "DaemonSet" ? rollout?.desired : rollout?.total) ?? 0;
  // An autoscaler finds Pods by this, and they carry the template's labels.
  const selector = sortedEntries(planned.spec?.template.metadata?.labels).map((pair) => pair.join("="));
  return {
    readiness: workloadReadiness(live),
    status: { scale: { replicas, statusReplicas: `${rollout?.ready ?? 0}/${replicas}`, selector: selector.join(",") } },
  };
}

function shapeOf(blueprint: Blueprint, view: OwnerView, census: Census): Shape {
  const { collector, spec, name, family } = blueprint;
  const kind = WORKLOAD_KINDS[spec.mode];
  if (!kind) {
    const { current, kept } = configVersions(blueprint, blueprint.config, view);
    const members = view.derive(census, `${family.namespace}/${collector.metadata.name}`);
    return { ...sidecarReport(blueprint, members), children: [current], keep: kept };
  }
  const live = view.child(kind, name);
  const link = linkOf(blueprint, view, live);
  const { current, kept } = configVersions(blueprint, link.config, view);
  const { replicas, autoscalers } = scalingOf(blueprint, view);
  const workload = workloadOf(blueprint, link, replicas, live);
  return {
    children: [current, ...embeddedAllocators(blueprint, view), workload, ...surroundingsOf(blueprint), ...autoscalers],
    keep: kept,
    warnings: link.warnings,
    report: (now) => scaleReport(workload, now.child(kind, name)),
  };
}

export function planCollector(
  collector: Collector,
  view: OwnerView,
  settings: CollectorSettings,
  census: Census,
): CollectorPlan {
  const checked = checkCollector(collector, settings.policy);
  if (!checked.ok) throw new Refusal(checked.problems);
  const blueprint = blueprintOf(checked.value, settings);
  const { spec, name, family, account } = blueprint;
  refuseOtherMode(blueprint, view);
  const { restarts = [], ...shape } = shapeOf(blueprint, view, census);
  const optional = optionalChildren(blueprint, view);
  const rules = rulesOf(blueprint.config);
  const grant = rules.length > 0 && isGranted(settings, family.namespace) ? grantOf(blueprint, rules, view) : undefined;
  // A sidecar runs under its Pod's account, which is not known here.
  const audits = rules.length > 0 && !grant?.children.length && spec.mode !== "sidecar";
  const needs = audits ? { namespace: family.namespace, account, rights: rightsIn(rules) } : undefined;
  const all = decorated(blueprint, [
    ...serviceAccounts(family, name, spec),
    ...(grant?.children ?? []),
    ...shape.children,
    ...optional.children,
  ]);
  const safe = unaggregated(all.children);
  const isWorkload = (child: KubeObject): boolean => child.kind === WORKLOAD_KINDS[spec.mode]?.kind;
  return {
    ...shape,
    final: true,
    keep: [...(shape.keep ?? []), ...(grant?.keep ?? [])],
    children: safe.children.map((object) => (isWorkload(object) ? { object, recreate: true } : object)),
    status: { version: versionOfImage(settings.image), image: blueprint.image },
    warnings: [
      ...(shape.warnings ?? []),
      ...(grant?.warnings ?? []),
      ...safe.warnings,
      ...checked.warnings,
      ...optional.warnings,
      ...all.warnings,
      ...nullWarnings(blueprint),
    ],
    intent: needs || restarts.length > 0 ? { needs, restarts } : undefined,
  };
}
