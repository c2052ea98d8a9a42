// Where a Pod's telemetry goes.
import type { Pod } from "../../kube/kinds.ts";
import { describe, keyOf } from "../../kube/objects.ts";
import { fromLabels, matches } from "../../kube/selectors.ts";
import { parsed } from "../../runtime/api/parse.ts";
import type { Finding } from "../../runtime/feature.ts";
import { formatProblems } from "../../runtime/problems.ts";
import type { View } from "../../runtime/view.ts";
import type { Fleet } from "./api/gateway.ts";
import { otlpEndpoint, type Signal } from "./api/names.ts";
import { type Criteria, type RouteSpec, TelemetryRoute } from "./api/route.ts";
import type { Catalog } from "./catalog.ts";
import { enabledInputs } from "./config/compile.ts";
import { type Destination, type Input, selects } from "./destination.ts";
import { hasExpired } from "./outputs/tls.ts";
import { exclusionFor } from "./routes/processors.ts";

const INPUTS_OF: Record<Signal, readonly Input[]> = {
  traces: ["otlp"],
  metrics: ["otlp", "prometheus", "runtime"],
  logs: ["otlp", "logs"],
};

/** In words, the ways in which this Pod's data of a signal would reach a destination. */
function waysIn(pod: Pod, fleet: Fleet, { wants, takesUnknown }: Destination, signal: Signal): string[] {
  const wording: Partial<Record<Input, string | false>> = {
    otlp: (!pod.spec?.hostNetwork || takesUnknown === true) && `what it pushes to ${otlpEndpoint(fleet.namespace)}`,
    logs: "what its containers write",
    prometheus: pod.metadata.annotations?.["prometheus.io/scrape"] === "true" && "what is scraped from it",
    runtime: "its resource usage",
  };
  return INPUTS_OF[signal].flatMap((input) => {
    const namespaces = enabledInputs(fleet)[input] ? wants[input] : undefined;
    return (namespaces && selects(namespaces, pod.metadata.namespace ?? "") && wording[input]) || [];
  });
}

/** Whether criteria hold for all of a Pod's data, none of it, or only as the data has it. */
function holds({ containers, podLabels, ...ofTheData }: Criteria, pod: Pod, signal: Signal): "all" | "some" | "none" {
  const names = [...(pod.spec?.containers ?? []), ...(pod.spec?.initContainers ?? [])].map(({ name }) => name);
  const chosen = names.filter((name) => containers?.includes(name) ?? true);
  if (!matches(fromLabels(podLabels), pod.metadata.labels) || (containers && chosen.length === 0)) return "none";
  const depends = ofTheData.attributes ?? ofTheData.pattern ?? (signal === "logs" ? ofTheData.minSeverity : undefined);
  return depends || chosen.length < names.length ? "some" : "all";
}

function throughRoute(
  pod: Pod,
  spec: RouteSpec,
  signal: Signal,
  ways: readonly string[],
): Pick<Finding, "flows" | "text"> {
  const exclusion = exclusionFor(spec, signal);
  const kept = holds(spec.match ?? {}, pod, signal);
  const excluded = Object.keys(exclusion).length > 0 ? holds(exclusion, pod, signal) : "none";
  if (kept === "none") return { flows: false, text: "The Pod's labels or containers do not fit spec.match." };
  if (excluded === "all") return { flows: false, text: "The Pod fits spec.exclude." };
  if (ways.length === 0) {
    const why = pod.spec?.hostNetwork
      ? "The Pod uses the node's network, so what it pushes has no verified origin."
      : "No input of the TelemetryGateway collects it.";
    return { flows: false, text: why };
  }
  const outputs = spec.outputs.filter(({ otlp }) => otlp || signal === "metrics").map(({ name }) => name);
  const partly = kept === "some" || excluded === "some" ? ", as far as spec.match and spec.exclude let it through" : "";
  return { flows: true, text: `To ${outputs.join(" and ")}: ${ways.join(", and ")}${partly}.` };
}

function signalsOf({ branches }: Destination): Signal[] {
  return [...new Set(branches.map(({ signal }) => signal))];
}

function routeFindings(pod: Pod, view: View, catalog: Catalog, fleet: Fleet): Finding[] {
  return view.list(TelemetryRoute, { namespace: pod.metadata.namespace }).flatMap((object): Finding[] => {
    const through = describe(object);
    const leftOut = (why: string): Finding[] => [
      { signal: "all", flows: false, through, text: `The route is left out: ${why}` },
    ];
    const route = parsed(TelemetryRoute, object);
    const resolution = catalog.route(view, keyOf(object.metadata));
    if (!route.ok || !resolution.destination)
      return leftOut(formatProblems(resolution.destination ? [] : resolution.problems));
    const { destination } = resolution;
    if (hasExpired(destination.expiry, view.now())) return leftOut("a certificate has expired.");
    return signalsOf(destination).map((signal) => ({
      signal,
      through,
      ...throughRoute(pod, route.value.spec, signal, waysIn(pod, fleet, destination, signal)),
    }));
  });
}

function pipelineFindings(pod: Pod, view: View, catalog: Catalog, fleet: Fleet): Finding[] {
  const pipelines = catalog
    .roster(view)
    .destinations.filter(({ namespace, expiry }) => !namespace && !hasExpired(expiry, view.now()));
  return pipelines.flatMap((destination) =>
    signalsOf(destination).map((signal) => {
      const ways = waysIn(pod, fleet, destination, signal);
      const text =
        ways.length > 0
          ? `To its backend: ${ways.join(", and ")}, as far as its filters let it through.`
          : "None of its inputs selects the Pod.";
      return { signal, through: destination.key, flows: ways.length > 0, text };
    }),
  );
}

export function explainPod(pod: Pod, view: View, catalog: Catalog): Finding[] {
  const standing = catalog.standing(view);
  if (!standing.fleet) return [{ signal: "all", flows: false, text: standing.message }];
  const findings = [
    ...routeFindings(pod, view, catalog, standing.fleet),
    ...pipelineFindings(pod, view, catalog, standing.fleet),
  ];
  return findings.length > 0
    ? findings
    : [{ signal: "all", flows: false, text: `The namespace ${pod.metadata.namespace} has no TelemetryRoute.` }];
}
