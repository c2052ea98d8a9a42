// What every route and pipeline becomes, and all that the compiler knows of either.
import type { JsonObject } from "../../kube/json.ts";
import { type Problem, Refusal } from "../../runtime/problems.ts";
import type { Signal } from "./api/names.ts";
import type { Selection } from "./api/pipeline-fields.ts";

/** `logs` is what containers write; `runtime` is the kubelets' and the API server's figures. */
export type Input = "otlp" | "forward" | "logs" | "prometheus" | "runtime";

/** One entry in a section of a collector's config. Equal ids must have equal configs. */
export interface Component {
  readonly id: string;
  readonly config: JsonObject;
}

/** One collector pipeline, less its receiver and its closing `batch`. */
export interface Branch {
  readonly signal: Signal;
  readonly name: string;
  readonly processors: readonly Component[];
  readonly exporters: readonly Component[];
}

export interface Destination {
  /** The resource, as `TelemetryRoute shop/checkout`. */
  readonly key: string;
  /** Set for a route, which then sees only data that is known to come from there. */
  readonly namespace?: string;
  /** The inputs that it needs, and from which namespaces. This saves collecting what nobody wants; it guards nothing. */
  readonly wants: Readonly<Partial<Record<Input, Selection>>>;
  /** Whether it takes pushed data from a sender that is no known Pod. */
  readonly takesUnknown?: boolean;
  readonly branches: readonly Branch[];
  readonly extensions?: readonly Component[];
  /** Metrics of the `runtime` input that are off unless asked for. */
  readonly additionalMetrics?: readonly string[];
  readonly expiry?: Expiry;
}

/** The first certificate to run out. */
export interface Expiry {
  readonly field: string;
  readonly at: number;
}

export interface Accepted {
  readonly destination: Destination;
  readonly warnings: readonly Problem[];
}

export interface Rejected {
  readonly destination?: undefined;
  readonly reason: string;
  readonly problems: readonly Problem[];
}

/** Plain JSON, so that it can be derived. */
export type Resolution = Accepted | Rejected;

export function resolving(resolve: () => Accepted): Resolution {
  try {
    return resolve();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { reason: error.reason, problems: error.problems };
  }
}

/** A config is split over Secrets between components, so each must fit into one, with every `$` doubled. */
const MOST_BYTES = 400 * 1024;

/** @throws Refusal */
export function withinSizeLimit(destination: Destination): Destination {
  const components = destination.branches.flatMap(({ processors, exporters }) => [...processors, ...exporters]);
  const distinct = [...new Set(components), ...(destination.extensions ?? [])];
  if (Buffer.byteLength(JSON.stringify(distinct)) <= MOST_BYTES) return destination;
  throw new Refusal({
    field: "spec",
    problem: `makes more than ${MOST_BYTES / 1024} KiB of collector config, its Secrets included`,
    remedy: "Shorten it, or trim its bundles of certificates.",
  });
}

export function selects({ include, exclude }: Selection, name: string): boolean {
  return include?.length ? include.includes(name) : !exclude?.includes(name);
}

/** @throws Refusal */
export function accepted(resolution: Resolution): Accepted {
  if (resolution.destination) return resolution;
  throw new Refusal(resolution.problems, resolution.reason);
}
