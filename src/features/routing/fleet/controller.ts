import { Secret } from "../../../kube/kinds.ts";
import { describe, type KubeObject } from "../../../kube/objects.ts";
import { conditionOf } from "../../../runtime/api/resource.ts";
import { type Child, type Controller, defineController, type Readiness } from "../../../runtime/controller.ts";
import { Refusal } from "../../../runtime/problems.ts";
import type { View } from "../../../runtime/view.ts";
import { TelemetryGateway } from "../api/gateway.ts";
import { GATEWAY_NAME, otlpEndpoint, workloadName } from "../api/names.ts";
import { type Catalog, READS, SHARDING } from "../catalog.ts";
import { type FlowBoard, FORWARDING, flowCondition } from "../flow/conditions.ts";
import { hasExpired } from "../outputs/tls.ts";
import type { RoutingSettings } from "../settings.ts";
import { refusedMembers } from "./blame.ts";
import { type Build, build } from "./build.ts";
import { childrenOf, existingChildren, OWNS, stillInUse } from "./children.ts";
import { changedMembers, LEDGER_NAME, ledgerSecret, readLedger } from "./ledger.ts";
import { healthOf } from "./observed.ts";
import { type Progress, progressOf } from "./progress.ts";
import { pullDestination } from "./pull.ts";
import { COLLECTOR_RIGHTS } from "./rbac.ts";
import { nextStep, type Step } from "./rollout.ts";

const MOST_NAMED = 10;
const DAY_MS = 24 * 3_600_000;

function stalled({ ledger }: Step, { obstacle }: Progress): Readiness {
  const changed = changedMembers(ledger);
  const more = changed.length > MOST_NAMED ? ` and ${changed.length - MOST_NAMED} more` : "";
  const cause =
    changed.length > 0 ? `It changed ${changed.slice(0, MOST_NAMED).join(", ")}${more}.` : "It changed no route.";
  return { state: "stalled", reason: "RolloutStalled", message: `The rollout goes no further: ${obstacle}. ${cause}` };
}

function readinessOf(view: View, namespace: string, { collectors }: Build, step: Step, progress: Progress): Readiness {
  if (step.ledger.phase === "stalled") return stalled(step, progress);
  if (step.held || step.ledger.phase === "rolling")
    return { state: "waiting", reason: "RollingOut", message: "A change is on its way to the collectors." };
  const down = collectors
    .filter(({ role }) => view.derive(healthOf, namespace, role) === "down")
    .map(({ role }) => workloadName(role));
  return down.length > 0
    ? { state: "waiting", reason: "PodsNotReady", message: `Some Pods of ${down.join(" and ")} are not ready.` }
    : { state: "ready", reason: "Reconciled", message: "The collectors are ready." };
}

function apartFrom(children: readonly Child[], objects: readonly KubeObject[]): KubeObject[] {
  const planned = new Set(children.map((child) => describe("object" in child ? child.object : child)));
  return objects.filter((object) => !planned.has(describe(object)));
}

/** Owns every collector, and decides when a change reaches them. */
export function gatewayController(settings: RoutingSettings, catalog: Catalog, flows: FlowBoard): Controller {
  // Derived, so that the comings and goings of Pods compile nothing. Time reaches it only through its arguments.
  const wantedBuild = (view: View, ...leftOut: string[]): Build => {
    const fleet = catalog.requireFleet(view);
    const { destinations, pipelines } = catalog.roster(view);
    return build(
      fleet,
      destinations.filter(({ key }) => !leftOut.includes(key)),
      pullDestination(view, fleet),
      pipelines,
      settings.image,
    );
  };

  return defineController({
    resource: TelemetryGateway,
    reads: READS,
    owns: OWNS,
    // Kubernetes lets the operator grant only what it has.
    rights: Object.values(COLLECTOR_RIGHTS).flat(),
    impliedName: GATEWAY_NAME,
    sharding: SHARDING,
    // `render` and `diff` skip this, and so show where a rollout would end and not whether it is due.
    observe: async () => "applying" as const,
    plan(gateway, view, applying) {
      if (gateway.metadata.name !== GATEWAY_NAME)
        throw new Refusal({
          field: "metadata.name",
          problem: `is not "${GATEWAY_NAME}", and only that one counts`,
          remedy: "Rename it.",
        });
      const standing = catalog.standing(view);
      if (!standing.fleet && standing.reason === "NoGateway") return {};
      const fleet = catalog.requireFleet(view);
      const implied = standing.fleet && standing.implied;
      const { namespace } = fleet;
      const { destinations, hasRoutes, hasPipelines } = catalog.roster(view);
      const record = view.child(Secret, LEDGER_NAME, namespace);
      if (implied && destinations.length === 0 && !(record && (hasRoutes || hasPipelines))) return {};

      const now = view.now();
      const expired = destinations.filter(({ expiry }) => hasExpired(expiry, now)).map(({ key }) => key);
      const recorded = readLedger(record);
      const progress = applying && progressOf(view, namespace, recorded, settings.progressDeadlineMs);
      const refused = refusedMembers(recorded, progress?.exporter, destinations);
      const wanted = view.derive(wantedBuild, ...expired, ...Object.keys(refused));
      const status = { endpoint: otlpEndpoint(namespace), routes: Object.keys(wanted.release.members).length };
      const { warnings } = wanted;
      if (!progress)
        return {
          children: childrenOf(view, fleet, wanted, hasPipelines),
          keep: record ? [record] : [],
          status,
          warnings,
        };

      const step = nextStep({ ...recorded, refused }, progress.phase, wanted.release, now, settings);
      // The ledger goes last, so that it never records a rollout that was not applied.
      const children = [
        ...(step.held ? [] : childrenOf(view, fleet, wanted, hasPipelines)),
        ledgerSecret(namespace, step.ledger),
      ];
      const expiries = destinations.flatMap(({ expiry }) => (expiry && expiry.at > now ? [expiry.at - now] : []));
      const deadline = step.ledger.phase === "rolling" ? (progress.recheckInMs ?? settings.progressDeadlineMs) : DAY_MS;
      return {
        children,
        keep: apartFrom(children, step.held ? existingChildren(view) : stillInUse(view, fleet, step.ledger)),
        readiness: readinessOf(view, namespace, wanted, step, progress),
        status: { ...status, routes: Object.keys(step.ledger.members).length },
        conditions: fleet.gateway
          ? [flowCondition(view.posted(flows, FORWARDING), conditionOf(gateway, "Flowing"))]
          : [],
        warnings,
        recheckInMs: Math.min(step.recheckInMs ?? DAY_MS, deadline, ...expiries),
      };
    },
  });
}
