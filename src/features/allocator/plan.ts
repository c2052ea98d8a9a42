import { sha256 } from "../../kube/json.ts";
import { ConfigMap, Deployment, Service, ServiceMonitor } from "../../kube/kinds.ts";
import { controllerOf, type KubeObject, manifest } from "../../kube/objects.ts";
import type { Plan } from "../../runtime/controller.ts";
import { withoutOurKeys } from "../../runtime/keys.ts";
import { Refusal } from "../../runtime/problems.ts";
import type { OwnerView, View } from "../../runtime/view.ts";
import { commonProblems, nodeAccessProblems } from "../../workloads/otel/checks.ts";
import {
  disruptionBudget,
  monitor,
  networkPolicy,
  notInstalled,
  policyPorts,
  serviceAccounts,
} from "../../workloads/otel/companions.ts";
import { APP, familyOf, inherited, type Marks } from "../../workloads/otel/metadata.ts";
import { childName } from "../../workloads/otel/names.ts";
import type { Needs } from "../../workloads/otel/rights.ts";
import { versionOfImage } from "../../workloads/otel/settings.ts";
import { workloadReadiness } from "../../workloads/readiness.ts";
import { OpenTelemetryCollector } from "../collector/api/resource.ts";
import { allocatorProblems, jobProblems } from "./api/checks.ts";
import { allocatorChildName } from "./api/link.ts";
import { type Allocator, TargetAllocator } from "./api/resource.ts";
import { certificatesOf } from "./certificates.ts";
import { CONFIG_FILE, fileText } from "./config-file.ts";
import { type Blueprint, containerPorts, deploymentOf } from "./deployment.ts";
import { globalOf, joinJobs } from "./jobs.ts";
import { type Candidates, JOB_SOURCES, membersOf } from "./members.ts";
import { neededRights } from "./needs.ts";
import type { AllocatorSettings } from "./settings.ts";
import { vetted } from "./vetting.ts";
import { warningsOf } from "./warnings.ts";

type AllocatorStatus = NonNullable<Allocator["status"]>;

function isBare(view: View, namespace: string, name: string): boolean {
  return !view.get(TargetAllocator, { namespace, name })?.spec;
}

function marksOfCollector(view: View, namespace: string, name: string): Partial<Marks> {
  const { labels, annotations } = view.get(OpenTelemetryCollector, { namespace, name })?.metadata ?? {};
  return { labels, annotations };
}

function blueprintOf(allocator: Allocator, view: View, settings: AllocatorSettings): Blueprint {
  const { metadata, spec } = allocator;
  const name = allocatorChildName(metadata.name);
  const owner = controllerOf(allocator);
  // Upstream's Pod template has all of an owning collector's keys, some of which we keep off the allocator itself.
  const above =
    owner?.kind === OpenTelemetryCollector.kind
      ? view.derive(marksOfCollector, metadata.namespace ?? "", owner.name)
      : {};
  const labels = { ...above.labels, ...metadata.labels };
  const handedDown = inherited({ labels, annotations: { ...above.annotations, ...metadata.annotations } }, settings);
  const family = familyOf(metadata, "opentelemetry-targetallocator", spec.image, handedDown);
  const ours = spec.image ? undefined : settings.policy.signalboxImage;
  return {
    allocator,
    settings,
    name,
    family,
    podSelector: { ...family.selector, [APP.name]: labels[APP.name] ?? name },
    // Nor does upstream filter the labels of these Pods.
    podMarks: { ...handedDown, labels: withoutOurKeys(labels) },
    image: spec.image || ours || settings.image,
    runsOurs: ours !== undefined,
  };
}

function serviceOf({ allocator: { spec }, name, family, podSelector }: Blueprint): Service {
  const { ipFamilies, ipFamilyPolicy, trafficDistribution, sessionAffinity, sessionAffinityConfig } = spec;
  const ports = [
    { name: "targetallocation", port: 80, targetPort: "http", protocol: "TCP" },
    ...(spec.mtls?.enabled
      ? [{ name: "targetallocation-https", port: 443, targetPort: "https", protocol: "TCP" }]
      : []),
  ];
  return manifest(Service, {
    metadata: family.metadata(name),
    spec: {
      selector: podSelector,
      ports,
      ipFamilies,
      ipFamilyPolicy,
      trafficDistribution,
      sessionAffinity,
      sessionAffinityConfig,
    },
  });
}

function surroundingsOf(blueprint: Blueprint, isMonitored: boolean): KubeObject[] {
  const { allocator, name, family, podSelector } = blueprint;
  const { metadata, spec } = allocator;
  const policyName = childName`${metadata.name}-targetallocator-networkpolicy`;
  // No list of addresses could follow the API server, DNS and every discovery service. But a tenant that is not trusted
  // gets no way round its namespace's own policies.
  const egress = blueprint.settings.policy.trusts(family.namespace) ? [{}] : undefined;
  const scrape = { name, matchLabels: podSelector, ports: ["targetallocation"] };
  return [
    serviceOf(blueprint),
    ...(spec.allocationStrategy === "least-weighted" ? [] : [disruptionBudget(family, name, spec, podSelector)]),
    ...(spec.networkPolicy?.enabled
      ? [networkPolicy(family, policyName, policyPorts(containerPorts(spec)), egress)]
      : []),
    ...(isMonitored ? [monitor(ServiceMonitor, family, spec, scrape)] : []),
  ];
}

export function planAllocator(
  allocator: Allocator,
  view: OwnerView,
  settings: AllocatorSettings,
  candidates: Candidates,
): Plan<AllocatorStatus, Needs> {
  const { metadata, spec } = allocator;
  const { namespace = "" } = metadata;
  const problems = [
    ...commonProblems(spec),
    ...allocatorProblems(spec, "spec"),
    ...jobProblems(spec.scrapeConfigs, "spec.scrapeConfigs"),
    ...nodeAccessProblems(spec, namespace, settings.policy),
  ];
  if (problems.length > 0) throw new Refusal(problems);
  const blueprint = blueprintOf(allocator, view, settings);
  const { name, family, image, runsOurs } = blueprint;
  const live = view.child(ConfigMap, name);
  const linked = membersOf(view, candidates, namespace, metadata.name, live);
  // Another image may well take what ours would not.
  const { members, warnings } = runsOurs ? vetted(spec, linked, live, view) : { members: linked, warnings: [] };
  const joined = joinJobs([{ name: "", jobs: spec.scrapeConfigs ?? [] }, ...members]);
  const global = globalOf(spec, members);
  const text = fileText(
    {
      spec,
      collectors: members.map(({ selector }) => selector),
      jobs: joined.jobs,
      global,
      deniesFiles: settings.policy.strict,
      isBare: view.derive(isBare, namespace, metadata.name),
    },
    live,
  );
  const sources = JSON.stringify(
    Object.fromEntries(members.map((member) => [member.name, joined.served.get(member.name)])),
  );
  const annotations = { ...family.marks.annotations, [JOB_SOURCES]: sources };
  const wantsMonitor = spec.observability?.metrics?.enableMetrics === true;
  const isMonitored = wantsMonitor && view.serves(ServiceMonitor);
  return {
    children: [
      manifest(ConfigMap, { metadata: family.metadata(name, { annotations }), data: { [CONFIG_FILE]: text } }),
      ...serviceAccounts(family, name, spec),
      ...certificatesOf(metadata.name, spec.mtls, family, view),
      { object: deploymentOf(blueprint, sha256(text)), recreate: true },
      ...surroundingsOf(blueprint, isMonitored),
    ],
    status: {
      image,
      version: spec.image || runsOurs ? undefined : versionOfImage(settings.image),
      collectors: members.map((member) => member.name),
    },
    warnings: [
      ...warnings,
      ...warningsOf(blueprint, members, joined, global),
      ...(wantsMonitor && !isMonitored
        ? [notInstalled("spec.observability.metrics.enableMetrics", ServiceMonitor)]
        : []),
    ],
    intent: { namespace, account: spec.serviceAccount || name, rights: neededRights(spec, joined.jobs, namespace) },
    report: (now) => ({ readiness: workloadReadiness(now.child(Deployment, name)) }),
  };
}
