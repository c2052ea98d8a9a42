// Every route and pipeline, resolved once for all the controllers that need it.
import { digest } from "../../kube/json.ts";
import { Namespace, Secret } from "../../kube/kinds.ts";
import { type Kind, keyOf, parseKey } from "../../kube/objects.ts";
import { parsed, parseValue } from "../../runtime/api/parse.ts";
import { readAll } from "../../runtime/cache/loading.ts";
import type { Readiness } from "../../runtime/controller.ts";
import { Refusal, Waiting } from "../../runtime/problems.ts";
import type { View } from "../../runtime/view.ts";
import { type Fleet, type GatewaySpec, TelemetryGateway } from "./api/gateway.ts";
import { GATEWAY_NAME, SIGNALS, type Signal } from "./api/names.ts";
import type { PipelineSpec } from "./api/pipelines.ts";
import { TelemetryRoute } from "./api/route.ts";
import { type Accepted, type Destination, type Resolution, resolving } from "./destination.ts";
import { ledgerIn, memberReadiness } from "./fleet/ledger.ts";
import { NodeStates, OurJobs, OurPods, OurServices, ownAddresses } from "./fleet/observed.ts";
import { PIPELINE_KINDS, type Pipeline, pipelineKey } from "./pipelines/kinds.ts";
import { resolvePipeline } from "./pipelines/resolve.ts";
import { hasPassed, validationJob } from "./pipelines/validation.ts";
import { admitRoute } from "./routes/admission.ts";
import { resolveRoute } from "./routes/resolve.ts";
import type { RoutingSettings } from "./settings.ts";
import type { Surroundings } from "./surroundings.ts";

export const READS: readonly Kind[] = [
  TelemetryGateway,
  TelemetryRoute,
  ...Object.values(PIPELINE_KINDS),
  Namespace,
  Secret,
  NodeStates,
  OurJobs,
  OurPods,
  OurServices,
];

/** One config holds every route, so they all go where the gateway goes. */
export const SHARDING = { whole: { anchor: TelemetryGateway, name: GATEWAY_NAME } };

/** `implied` if there is no TelemetryGateway. Without a fleet, the reason and message say why. */
export type Standing =
  | { readonly fleet: Fleet; readonly implied: boolean }
  | { readonly fleet?: undefined; readonly reason: "NoGateway" | "GatewayInvalid"; readonly message: string };

/** What belongs in the collectors' config. */
export interface Roster {
  readonly destinations: readonly Destination[];
  /** The spec behind each pipeline among them. */
  readonly pipelines: Readonly<Record<string, PipelineSpec>>;
  /** Whether any route, or any pipeline, exists at all, valid or not. */
  readonly hasRoutes: boolean;
  readonly hasPipelines: boolean;
}

interface InForce {
  readonly destination: Destination;
  readonly spec: PipelineSpec;
}

const routeKeys = (view: View): string[] => view.list(TelemetryRoute).map(({ metadata }) => keyOf(metadata));

const pipelineNames = (view: View, signal: Signal): string[] =>
  view.list(PIPELINE_KINDS[signal]).map(({ metadata }) => metadata.name);

/** Each private arrow function is a derivation, so a change to one route resolves that route again and no other. */
export class Catalog {
  readonly #settings: RoutingSettings;

  constructor(settings: RoutingSettings) {
    this.#settings = settings;
  }

  standing(view: View): Standing {
    return view.derive(this.#standing);
  }

  /** @throws Waiting */
  requireFleet(view: View): Fleet {
    const standing = this.standing(view);
    if (!standing.fleet) throw new Waiting(standing.reason, standing.message);
    return standing.fleet;
  }

  route(view: View, key: string): Resolution {
    return view.derive(this.#route, key);
  }

  /** It takes no account of the validation Job. */
  resolvePipeline(view: View, pipeline: Pipeline): Resolution {
    return this.#resolve(view, (surroundings) => resolvePipeline(surroundings, pipeline));
  }

  /** With no cluster, all OTTL is taken to be valid. */
  roster(view: View): Roster {
    return view.derive(this.#roster);
  }

  /** How far this version of a destination has got on its way to the collectors. */
  readinessOf(view: View, destination: Destination): Readiness {
    return view.derive(memberReadiness, this.requireFleet(view).namespace, destination.key, digest(destination));
  }

  readonly #standing = (view: View): Standing => {
    const { policy } = this.#settings;
    const gateway = view.get(TelemetryGateway, { name: GATEWAY_NAME });
    if (!gateway && policy.strict)
      return {
        reason: "NoGateway",
        message: "Under the strict tenant policy, an administrator must create the TelemetryGateway named default.",
      };
    const spec = parseValue(TelemetryGateway.spec, gateway?.spec ?? {});
    if (!spec.ok)
      return {
        reason: "GatewayInvalid",
        message: "The TelemetryGateway is not valid, so the collectors stay as they are.",
      };
    const value = spec.value as GatewaySpec;
    return { fleet: { ...value, namespace: value.namespace ?? policy.namespace }, implied: !gateway };
  };

  readonly #route = (view: View, key: string): Resolution => {
    const object = view.get(TelemetryRoute, parseKey(key));
    const route = object && parsed(TelemetryRoute, object);
    return this.#resolve(view, (surroundings) => {
      if (!route?.ok) throw new Refusal(route?.problems ?? []);
      admitRoute(view, surroundings.fleet, route.value);
      return resolveRoute(surroundings, route.value);
    });
  };

  /** While new OTTL is being checked, the version that the collectors already have stays. */
  readonly #inForce = (view: View, signal: Signal, name: string): InForce | undefined => {
    const object = view.get(PIPELINE_KINDS[signal], { name });
    const latest = object && parsed(PIPELINE_KINDS[signal], object);
    if (!latest?.ok) return undefined;
    let { spec } = latest.value;
    const { destination } = this.#resolve(view, (surroundings) => {
      const current = resolvePipeline(surroundings, { signal, name, spec });
      const job = validationJob({ signal, name, spec }, surroundings.fleet, this.#settings.image);
      if (!job || !view.live || hasPassed(view, job)) return current;
      const earlier = view.derive(ledgerIn, surroundings.fleet.namespace).pipelines[pipelineKey({ signal, name })];
      if (!earlier) throw new Refusal([], "ValidationPending");
      spec = earlier;
      return resolvePipeline(surroundings, { signal, name, spec });
    });
    return destination && { destination, spec };
  };

  readonly #roster = (view: View): Roster => {
    const routes = view.derive(routeKeys);
    const pipelines = SIGNALS.flatMap((signal) =>
      view.derive(pipelineNames, signal).map((name) => view.derive(this.#inForce, signal, name)),
    );
    const inForce = pipelines.flatMap((pipeline) => pipeline ?? []);
    return {
      destinations: [
        ...readAll(routes, (key) => this.route(view, key)).flatMap(({ destination }) => destination ?? []),
        ...inForce.map(({ destination }) => destination),
      ],
      pipelines: Object.fromEntries(inForce.map(({ destination, spec }) => [destination.key, spec])),
      hasRoutes: routes.length > 0,
      hasPipelines: pipelines.length > 0,
    };
  };

  #resolve(view: View, resolve: (surroundings: Surroundings) => Accepted): Resolution {
    const standing = this.standing(view);
    if (!standing.fleet) return { reason: standing.reason, problems: [] };
    const { fleet } = standing;
    const { namespace } = fleet;
    const endpoints = {
      allowed: fleet.routes.allowedEndpoints,
      onlyAllowed: true,
      namespace,
      ownAddresses: view.derive(ownAddresses, namespace),
    };
    return resolving(() => resolve({ view, fleet, endpoints }));
  }
}
