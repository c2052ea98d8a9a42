// From destinations to the config of each kind of collector.
import type { Fleet } from "../api/gateway.ts";
import { PORTS, ROLES, type Role, SIGNALS, workloadName } from "../api/names.ts";
import type { Component, Destination, Input } from "../destination.ts";
import { deliver } from "./delivery.ts";
import { ConfigDocument, connector, Expanded, onPodAddress } from "./document.ts";
import { CERTIFICATE_FILES, type Demand, PATHS, type Source, sourcesOf } from "./inputs.ts";

/** The exporter by which the other collectors reach the gateway. */
export const TO_GATEWAY = "otlp_grpc/_gateway";

/** A Secret holds 1 MiB. */
const PART_BYTES = 850 * 1024;

const OWN_METRICS = {
  metrics: {
    level: "basic",
    readers: [{ pull: { exporter: { prometheus: { host: new Expanded("${env:POD_IP}"), port: PORTS.metrics } } } }],
  },
};

const EXTENSIONS = {
  health_check: { endpoint: onPodAddress(PORTS.health) },
  pprof: { endpoint: `localhost:${PORTS.pprof}` },
  zpages: { endpoint: `localhost:${PORTS.zpages}` },
};

export function enabledInputs({ inputs }: Fleet): Record<Input, boolean> {
  const { otlp, fluentForward: forward, containerLogs: logs, prometheusAnnotations: prometheus } = inputs;
  return { otlp, forward, logs, prometheus, runtime: true };
}

const distinct = (names: readonly string[]): string[] => [...new Set(names)].sort();

function demandOf(fleet: Fleet, destinations: readonly Destination[]): Demand {
  const scopeOf = (input: Input): readonly string[] | "all" | undefined => {
    // Behind a gateway, agents gather everything, so that no change to a route has to restart them.
    if (input === "otlp" || input === "forward" || (fleet.gateway && input !== "runtime")) return "all";
    const selections = destinations.flatMap(({ wants }) => wants[input] ?? []);
    if (selections.length === 0) return undefined;
    return selections.every(({ include }) => include?.length)
      ? distinct(selections.flatMap(({ include }) => include ?? []))
      : "all";
  };
  const enabled = Object.entries(enabledInputs(fleet)).flatMap(([input, on]) => (on ? [input as Input] : []));
  const pipelines = destinations.filter(({ takesUnknown, wants }) => takesUnknown && wants.otlp);
  return {
    inputs: Object.fromEntries(enabled.map((input) => [input, scopeOf(input)])),
    takesUnknown: SIGNALS.filter((signal) =>
      pipelines.some(({ branches }) => branches.some((branch) => branch.signal === signal)),
    ),
    additionalMetrics: distinct(destinations.flatMap(({ additionalMetrics }) => additionalMetrics ?? [])),
  };
}

/** With one exporter there is nobody to isolate, so a full queue pushes back on the sender instead of dropping. */
function toGateway({ namespace }: Fleet): Component {
  return {
    id: TO_GATEWAY,
    config: {
      endpoint: `dns:///${workloadName("gateway")}.${namespace}.svc:${PORTS.grpc}`,
      // With this policy a series keeps going to one replica, which converting deltas needs.
      balancer_name: "pick_first",
      tls: { ...CERTIFICATE_FILES, ca_file: `${PATHS.tls}/ca.crt` },
      retry_on_failure: { initial_interval: "1s", max_interval: "5s", max_elapsed_time: 0 },
      sending_queue: { sizer: "bytes", queue_size: 32 * 2 ** 20, num_consumers: 4 },
    },
  };
}

function memoryLimiter({ collector: { memoryLimitPercent } }: Fleet): Component {
  const config = {
    check_interval: "1s",
    limit_percentage: memoryLimitPercent,
    spike_limit_percentage: Math.round(memoryLimitPercent / 5),
  };
  return { id: "memory_limiter", config };
}

export function delivers(role: Role, fleet: Fleet): boolean {
  return (role === "gateway") === Boolean(fleet.gateway);
}

/** One collector that takes data from these sources and, if it `delivers`, hands it to those destinations that want it. */
export function assemble(
  role: Role,
  sources: readonly Source[],
  destinations: readonly Destination[],
  fleet: Fleet,
): ConfigDocument {
  const document = new ConfigDocument(OWN_METRICS);
  for (const id of new Set(["health_check", ...fleet.collector.extensions] as const))
    document.addExtension({ id, config: EXTENSIONS[id] });
  const next = delivers(role, fleet) ? connector("_in") : toGateway(fleet);
  for (const { input, signal, receiver, processors, extension } of sources) {
    if (extension) document.addExtension(extension);
    document.addPipeline(signal, `_from_${input ?? "agents"}`, {
      from: receiver,
      through: [memoryLimiter(fleet), ...processors],
      to: [next],
    });
  }
  if (!delivers(role, fleet)) return document;
  for (const signal of new Set(sources.map((source) => source.signal))) {
    const served = destinations.filter(({ wants }) =>
      sources.some((source) => source.signal === signal && (!source.input || wants[source.input])),
    );
    for (const extension of served.flatMap(({ extensions }) => extensions ?? [])) document.addExtension(extension);
    deliver(document, signal, next, served, fleet);
  }
  return document;
}

export interface Collector {
  readonly role: Role;
  readonly inputs: readonly Input[];
  /** The files of its config. They hold credentials. */
  readonly parts: readonly string[];
}

/** The collectors that have something to do. */
export function compile(fleet: Fleet, destinations: readonly Destination[]): Collector[] {
  const demand = demandOf(fleet, destinations);
  return ROLES.flatMap((role) => {
    const sources = sourcesOf(role, demand, fleet);
    if (sources.length === 0) return [];
    const inputs = [...new Set(sources.flatMap(({ input }) => input ?? []))];
    return [{ role, inputs, parts: assemble(role, sources, destinations, fleet).toParts(PART_BYTES) }];
  });
}
