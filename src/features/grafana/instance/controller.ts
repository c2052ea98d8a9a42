import {
  ConfigMap,
  Deployment,
  HTTPRoute,
  Ingress,
  PersistentVolumeClaim,
  Route,
  Secret,
  Service,
  ServiceAccount,
} from "../../../kube/kinds.ts";
import { type Kind, type KubeObject, keyOf } from "../../../kube/objects.ts";
import { formatSelector, fromLabelSelector } from "../../../kube/selectors.ts";
import { conditionOf } from "../../../runtime/api/resource.ts";
import {
  type ConditionSpec,
  type Controller,
  defineController,
  type Plan,
  type Readiness,
  type ReconcileEffects,
  type Report,
} from "../../../runtime/controller.ts";
import { Refusal } from "../../../runtime/problems.ts";
import type { OwnerView } from "../../../runtime/view.ts";
import { workloadReadiness } from "../../../workloads/readiness.ts";
import { childNames, GRAFANA_READY, Grafana, type GrafanaStatus } from "../api/grafana.ts";
import { accessTo, checkTrust } from "../client/access.ts";
import type { Fault } from "../client/monitor.ts";
import type { Services } from "../services.ts";
import { managed } from "./children.ts";
import { PLUGIN_KINDS } from "./plugins.ts";

const ANSWERING: ConditionSpec = {
  type: GRAFANA_READY,
  status: "True",
  reason: "GrafanaReady",
  message: "Grafana answers, and accepts the operator's credentials.",
};

const OWNED: readonly Kind[] = [
  Secret,
  ConfigMap,
  PersistentVolumeClaim,
  ServiceAccount,
  Service,
  Ingress,
  HTTPRoute,
  Route,
  Deployment,
];

const everyChild = (view: OwnerView): KubeObject[] => OWNED.flatMap((kind) => view.children(kind));

function keptReadiness(grafana: Pick<Grafana, "status">): ConditionSpec[] {
  return conditionOf(grafana, GRAFANA_READY)?.status === "True" ? [ANSWERING] : [];
}

function suspended(grafana: Grafana, view: OwnerView): Plan<GrafanaStatus, string> {
  const { conditions: _, observedGeneration: __, ...status } = grafana.status ?? {};
  const message = "spec.suspend is set, so nothing is changed.";
  return {
    keep: everyChild(view),
    status,
    conditions: [
      ...keptReadiness(grafana),
      { type: "Suspended", status: "True", reason: "ReconcileSuspended", message },
    ],
  };
}

function externalUrl(text: string): string {
  const url = URL.parse(text);
  if (url && !url.username && !url.password && !url.search) return text;
  const problem = url ? "holds credentials or a query" : "is not a URL";
  throw new Refusal({ field: "spec.external.url", problem, remedy: "Give only a scheme, a host, a port and a path." });
}

function unfinished(stage: string, readiness: Readiness): Report<GrafanaStatus> {
  const stageStatus = readiness.state === "waiting" ? "in progress" : "failed";
  return { readiness, status: { stage, stageStatus, lastMessage: readiness.message } };
}

function plan(grafana: Grafana, view: OwnerView, { settings, monitor }: Services): Plan<GrafanaStatus, string> {
  const { spec, metadata, status } = grafana;
  if (spec.suspend) return suspended(grafana, view);
  checkTrust(grafana, settings.policy);
  view.posted(monitor.healthChanges, keyOf(metadata));
  if (spec.external) {
    const adminUrl = externalUrl(spec.external.url);
    // An instance that became external may still hold its database in what was made for it.
    return { keep: everyChild(view), status: { adminUrl, version: status?.version }, intent: adminUrl };
  }
  const { children, adminUrl, warnings } = managed(grafana, view, settings);
  const message = "spec.client.preferIngress is set, and the Ingress or Route has no address yet.";
  return {
    children,
    warnings,
    intent: adminUrl,
    status: { adminUrl, version: status?.version },
    ...(!adminUrl && unfinished("ingress", { state: "waiting", reason: "NoAddress", message })),
    report: (after) => {
      const live = after.child(Deployment, childNames(metadata.name).deployment);
      const selector = live?.spec && formatSelector(fromLabelSelector(live.spec.selector));
      return { status: { replicas: live?.status?.replicas, selector } };
    },
  };
}

function faultReport(fault: Fault, workload: Deployment | undefined, external: boolean): Report<GrafanaStatus> {
  const starting = !external && fault.reason === "Unreachable" && !workload?.status?.readyReplicas;
  const pods = workloadReadiness(workload);
  if (starting && pods.state !== "ready") return unfinished("deployment", pods);
  if (starting) return unfinished("deployment", { ...pods, state: "waiting", reason: "ScaledToZero" });
  return unfinished("complete", { state: "failing", ...fault });
}

async function sync(
  grafana: Grafana,
  url: string,
  effects: ReconcileEffects,
  { settings, monitor, metrics, pacer }: Services,
): Promise<Report<GrafanaStatus>> {
  const { metadata, spec } = grafana;
  const key = keyOf(metadata);
  const labels = { instance_namespace: metadata.namespace ?? "", instance_name: metadata.name };
  metrics.reconciles.inc(labels);
  const { access, workload } = await effects.read((view) => ({
    access: accessTo(view, grafana, url, settings.policy),
    workload: spec.external ? undefined : view.child(Deployment, childNames(metadata.name).deployment),
  }));
  const examine = async (): Promise<Report<GrafanaStatus>> => {
    const fault = await monitor.check(key, access, effects.guard);
    if (fault) {
      const report = faultReport(fault, workload, access.external);
      if (report.status?.stageStatus === "failed") metrics.failedReconciles.inc({ ...labels, stage: "complete" });
      return report;
    }
    const about = await monitor
      .open(key, access, effects.guard)
      .get<{ buildInfo?: { version?: unknown } }>("/api/frontend/settings")
      // Content can do without the version.
      .catch(() => undefined);
    const version = about?.buildInfo?.version;
    return {
      readiness: workload && workloadReadiness(workload),
      conditions: [ANSWERING],
      status: {
        stage: "complete",
        stageStatus: "success",
        ...(typeof version === "string" && { version: version.slice(0, 64) }),
      },
    };
  };
  // Not the instance's own lane, where it would wait behind all of its content.
  return pacer.run(key, () => effects.inLane(`health of ${key}`, examine));
}

export function grafanaController(services: Services): Controller {
  return defineController({
    resource: Grafana,
    owns: OWNED,
    reads: [Secret, ConfigMap, ...Object.values(PLUGIN_KINDS)],
    // OpenShift wants this of whoever sets a Route's host.
    rights: [{ apiGroups: ["route.openshift.io"], resources: ["routes/custom-host"], verbs: ["create", "update"] }],
    plan: (grafana, view) => plan(grafana, view, services),
    sync: (grafana, url, effects) => sync(grafana, url, effects, services),
    // The server of a refused spec runs on, so its content may too.
    onFailure: (grafana, { reason, message }) => ({
      status: { stageStatus: "failed", lastMessage: message },
      conditions: [
        ...keptReadiness(grafana),
        ...(/^Invalid\w+Override$/.test(reason) ? [{ type: reason, status: "True" as const, reason, message }] : []),
      ],
    }),
  });
}
