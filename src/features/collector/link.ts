// The collector's side of its link to an allocator.
import type { JsonObject } from "../../kube/json.ts";
import { type KubeObject, type Labels, manifest } from "../../kube/objects.ts";
import { formatDuration, parseDuration } from "../../kube/time.ts";
import { parsed } from "../../runtime/api/parse.ts";
import { APPLIED, MANAGE } from "../../runtime/keys.ts";
import { type Problem, Waiting } from "../../runtime/problems.ts";
import type { View } from "../../runtime/view.ts";
import { APP, MANAGER } from "../../workloads/otel/metadata.ts";
import { NO_STORAGE, type Storage } from "../../workloads/otel/pod.ts";
import type { Workload } from "../../workloads/readiness.ts";
import { allocatorProblems } from "../allocator/api/checks.ts";
import { ALLOCATOR_LABEL, allocatorEndpoint, TLS_FILES, tlsStorage } from "../allocator/api/link.ts";
import { embeddedFields, type Mtls, TargetAllocator } from "../allocator/api/resource.ts";
import { type Config, enabled, mapAt } from "./api/config.ts";
import { OpenTelemetryCollector } from "./api/resource.ts";
import type { Blueprint } from "./blueprint.ts";
import { changedAt } from "./defaults.ts";

/** On a workload: the allocator that its Pods were started with. */
const LINKED = "signalbox.dev/allocator";
/**
 * On a Pod template, once the link has changed. Upstream's hash leaves the link out, so nothing else would restart the
 * Pods; and adding this from the start would restart them at a takeover.
 */
const RELINKED = "operator.opentelemetry.io/target-allocator-link";
/** Ends the value of {@link LINKED} while new Pods get a stand-in for the receiver. */
const IDLING = ", idling";
const STAND_IN = "prometheus/allocator-missing";

export interface Link {
  /** The config as the Pods get it. */
  readonly config: Config;
  readonly storage: Storage;
  readonly annotations: Labels;
  readonly podAnnotations: Labels;
  readonly warnings: readonly Problem[];
}

type Marks = Pick<Link, "annotations" | "podAnnotations">;

type Reach =
  { readonly state: "missing" | "invalid"; readonly mtls?: never } | { readonly state: "usable"; readonly mtls?: Mtls };

function reachOf(view: View, namespace: string, name: string): Reach {
  const stored = view.get(TargetAllocator, { namespace, name });
  if (!stored) return { state: "missing" };
  const parsing = parsed(TargetAllocator, stored);
  if (!parsing.ok || allocatorProblems(parsing.value.spec, "spec").length > 0) return { state: "invalid" };
  return { state: "usable", mtls: parsing.value.spec.mtls };
}

function askingAllocator(receiver: JsonObject, endpoint: string, interval: string): JsonObject {
  const { scrape_configs: _, ...prometheus } = mapAt(receiver, "config");
  const own = mapAt(receiver, "target_allocator");
  const tls = endpoint.startsWith("https:") && {
    ca_file: TLS_FILES.authority,
    cert_file: TLS_FILES.certificate,
    key_file: TLS_FILES.key,
    reload_interval: "5m",
  };
  return {
    ...receiver,
    config: receiver.config ? prometheus : undefined,
    target_allocator: {
      ...own,
      endpoint,
      interval,
      collector_id: "${POD_NAME}",
      ...(tls && { tls: { ...mapAt(own, "tls"), ...tls } }),
    },
  };
}

/**
 * A receiver does not finish starting until its allocator answers, and holds up the whole collector. So where there is
 * other work, one with no targets takes its place in the pipelines. Undefined if there is none.
 */
function withStandIn(config: Config, receiver: string): Config | undefined {
  const used = enabled(config, "receivers").map(({ id }) => id);
  if (!used.includes(receiver) || used.length === 1) return undefined;
  const pipelines = Object.entries(config.service.pipelines).map(([name, each]) => [
    name,
    { ...each, receivers: each.receivers.map((id) => (id === receiver ? STAND_IN : id)) },
  ]);
  return {
    ...config,
    receivers: { ...config.receivers, [STAND_IN]: { config: { scrape_configs: [{ job_name: "none" }] } } },
    service: { ...config.service, pipelines: Object.fromEntries(pipelines) },
  };
}

function startedWith(live: Workload | undefined): string | undefined {
  const annotations = live?.metadata.annotations;
  return annotations?.[APPLIED] ? (annotations[LINKED] ?? "") : undefined;
}

function restartMarks(live: Workload | undefined, link: string, restarts: boolean): Marks {
  const standing = live?.spec?.template.metadata?.annotations?.[RELINKED];
  const fresh = link || "none";
  const hasChanged = restarts && (startedWith(live) ?? link) !== link;
  // Pods that idled must go even if the link is the one that they last restarted for.
  const mark = hasChanged ? `${fresh}${fresh === standing ? ", again" : ""}` : standing;
  return { annotations: link ? { [LINKED]: link } : {}, podAnnotations: mark ? { [RELINKED]: mark } : {} };
}

export function linkOf(blueprint: Blueprint, view: View, live: Workload | undefined): Link {
  const { collector, spec, config, scraping, family } = blueprint;
  if (!scraping) return { config, storage: NO_STORAGE, warnings: [], ...restartMarks(live, "", true) };
  const { allocator, receiver } = scraping;
  const isOwn = spec.targetAllocator?.enabled && allocator === collector.metadata.name;
  const { state, mtls }: Reach = isOwn
    ? { state: "usable", mtls: spec.targetAllocator?.mtls }
    : view.derive(reachOf, family.namespace, allocator);
  const before = startedWith(live);
  if (state !== "usable" && before?.startsWith("https:")) {
    const message = `TargetAllocator ${allocator} is ${state}, and only it can say which certificates to mount.`;
    throw new Waiting(
      "AllocatorUnavailable",
      `${message} The Pods stay as they are until it is back or the label goes.`,
    );
  }
  const endpoint = allocatorEndpoint(allocator, mtls);
  const interval = formatDuration(parseDuration(spec.targetAllocator?.collectorTargetReloadInterval ?? "30s") ?? 0);
  const link = `${endpoint} every ${interval}`;
  const pointed = {
    ...config,
    receivers: changedAt(config.receivers, [receiver], (body) => askingAllocator(body, endpoint, interval)),
  };
  const storage = tlsStorage(mtls, "client", allocator, collector.metadata.name);
  if (state === "usable") return { config: pointed, storage, warnings: [], ...restartMarks(live, link, true) };
  // An allocator whose spec is refused may well have Pods that still answer.
  const idling = state === "missing" ? withStandIn(pointed, receiver) : undefined;
  const warning = {
    field: `metadata.labels.${ALLOCATOR_LABEL}`,
    problem: `names the TargetAllocator ${allocator}, which is ${state}, so new Pods ${idling ? "scrape nothing" : "wait until it answers"}`,
    remedy: `${state === "missing" ? "Create" : "Correct"} it, or remove the label.`,
  };
  // Running Pods may still have work, and a restart would end it.
  const marks = restartMarks(live, idling ? `${link}${IDLING}` : (before ?? link), false);
  return { config: idling ?? pointed, storage, warnings: [warning], ...marks };
}

/** The block without our defaults, some of which are for fields that an older CRD of upstream's would refuse. */
function writtenBlock(view: View, namespace: string, name: string): JsonObject {
  const block = mapAt(view.get(OpenTelemetryCollector, { namespace, name }), "spec", "targetAllocator");
  return Object.fromEntries(Object.entries(block).filter(([key]) => Object.hasOwn(embeddedFields.shape, key)));
}

/** The TargetAllocator that `spec.targetAllocator` stands for. */
export function embeddedAllocators({ collector, spec, family }: Blueprint, view: View): KubeObject[] {
  if (!spec.targetAllocator?.enabled) return [];
  if (!view.serves(TargetAllocator)) {
    const message =
      "spec.targetAllocator needs the TargetAllocator CRD. Run the operator with the allocator controller.";
    throw new Waiting("AllocatorUnavailable", message);
  }
  const block = view.derive(writtenBlock, family.namespace, collector.metadata.name);
  const { name, namespace, labels } = collector.metadata;
  // While upstream's operator runs beside us, it must leave the allocator of a collector that we took over alone too.
  const manage = labels?.[MANAGE] && { [MANAGE]: labels[MANAGE] };
  return [
    manifest(TargetAllocator, {
      metadata: {
        name,
        namespace,
        labels: { ...family.marks.labels, ...manage, [APP.managedBy]: MANAGER },
        annotations: family.marks.annotations,
      },
      spec: {
        ...block,
        managementState: spec.managementState,
        podAnnotations: spec.podAnnotations,
        imagePullSecrets: spec.imagePullSecrets,
        networkPolicy: { enabled: spec.networkPolicy?.enabled ?? true },
      },
    }),
  ];
}
