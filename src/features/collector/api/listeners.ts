// The ports that a configuration opens.
import { compareText, type JsonObject } from "../../../kube/json.ts";
import { fieldName, type Problem } from "../../../runtime/problems.ts";
import { isPortNumber } from "../../../workloads/otel/checks.ts";
import type { Port } from "../../../workloads/otel/fields.ts";
import { isPortName } from "../../../workloads/otel/names.ts";
import { hasProtocols, type ListeningSection, type Socket, socketsOf } from "./components.ts";
import { type Component, type Config, enabled, listAt, mapAt, valueAt } from "./config.ts";

export const DEFAULT_METRICS_PORT = 8888;

export interface Listener extends Port {
  readonly name: string;
}

/** Each list is sorted by name. */
export type Listeners = Readonly<Record<ListeningSection, readonly Listener[]>> & {
  /** Where the collector serves its own metrics. */
  readonly metrics: number;
};

/** The port in `host:4317`, `[::1]:4317`, `${env:IP}:4317` or `http://host:4317/path`. */
export function portIn(address: unknown): number | undefined {
  if (typeof address !== "string") return undefined;
  const digits = /^\d+$/.test(address) ? address : /:(\d+)/.exec(address.slice(address.indexOf("]") + 1))?.[1];
  return Number(digits) || undefined;
}

export function isOpen(socket: Socket, body: JsonObject): boolean {
  if (socket.path[0] === "api_server" && valueAt(body, "api_server", "enabled") !== true) return false;
  return socket.always || valueAt(body, ...socket.path) !== undefined;
}

function nameOf(id: string, { suffix }: Socket, port: number): string {
  const name = (suffix ? `${id}-${suffix}` : id).replace(/[/_]/g, "-");
  return isPortName(name) ? name : `port-${port}`;
}

function componentListeners(section: ListeningSection, { id, type, body }: Component, problems: Problem[]): Listener[] {
  const sockets = socketsOf(section, type);
  const complain = (path: readonly string[], problem: string, remedy: string): Listener[] => {
    problems.push({ field: fieldName(["spec", "config", section, id, ...path]), problem, remedy });
    return [];
  };
  if (hasProtocols(sockets)) {
    const known = sockets.map(({ suffix }) => suffix);
    for (const name of Object.keys(mapAt(body, "protocols")).filter((each) => !known.includes(each)))
      complain(["protocols", name], `is not a protocol of ${type}`, `Use ${known.join(" or ")}.`);
  }
  return sockets.flatMap((socket) => {
    if (!isOpen(socket, body)) return [];
    const settings = mapAt(body, ...socket.path);
    const address = settings.endpoint || settings.listen_address;
    const port = portIn(address) ?? socket.port;
    if (port === undefined) {
      const isNeeded = socket.needsPort && !String(address).includes("${");
      return isNeeded ? complain(["listen_address"], "has no port", "Set it, as 0.0.0.0:5140.") : [];
    }
    if (!isPortNumber(port)) return complain(socket.path, `listens on port ${port}`, "Use one from 1 to 65535.");
    const { protocol = "TCP", appProtocol } = socket;
    return [{ name: nameOf(id, socket, port), port, targetPort: port, protocol, appProtocol }];
  });
}

function metricsPort(config: Config): number {
  const metrics = mapAt(config.service.telemetry, "metrics");
  const readers = listAt(metrics, "readers");
  const ports =
    readers.length > 0
      ? readers.map((reader) => Number(valueAt(reader, "pull", "exporter", "prometheus", "port")))
      : [portIn(metrics.address) ?? 0];
  return ports.find((port) => Number.isInteger(port) && isPortNumber(port)) ?? DEFAULT_METRICS_PORT;
}

export function byName(a: { readonly name?: string }, b: { readonly name?: string }): number {
  return compareText(a.name ?? "", b.name ?? "");
}

/** Anything that is wrong is added to `problems`. */
export function listenersOf(config: Config, problems: Problem[]): Listeners {
  const of = (section: ListeningSection): Listener[] =>
    enabled(config, section)
      .flatMap((component) => componentListeners(section, component, problems))
      .sort(byName);
  return {
    receivers: of("receivers"),
    exporters: of("exporters"),
    extensions: of("extensions"),
    metrics: metricsPort(config),
  };
}

/** The user's ports, and then each inferred one whose number is still free, under another name if its own is taken. */
export function mergePorts(given: readonly Port[] = [], inferred: readonly Listener[]): Listener[] {
  const ports = given.map((port): Listener => ({ ...port, name: port.name ?? "" }));
  for (const candidate of [...inferred].sort(byName)) {
    const { port, protocol } = candidate;
    if (ports.some((other) => other.port === port && other.protocol === protocol)) continue;
    const names = [candidate.name, `port-${port}`, `port-${port}-${protocol.toLowerCase()}`];
    const name = names.find((each) => !ports.some((other) => other.name === each));
    if (name) ports.push({ ...candidate, name });
  }
  return ports;
}
