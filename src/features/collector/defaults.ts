// What upstream's admission writes into a config, and the hash of the result. We default only what we render.
import { canonicalJson, isRecord, type JsonObject, sha256 } from "../../kube/json.ts";
import { hasProtocols, type ListeningSection, type Socket, socketsOf } from "./api/components.ts";
import { type Component, type Config, enabled, listAt, mapAt, valueAt } from "./api/config.ts";
import { DEFAULT_METRICS_PORT, isOpen } from "./api/listeners.ts";

const EVERY_ADDRESS = "0.0.0.0";

/** A copy in which the map at a path is changed. Missing and null maps on the way count as empty. */
export function changedAt(
  map: JsonObject,
  [key, ...rest]: readonly string[],
  change: (map: JsonObject) => JsonObject,
): JsonObject {
  if (key === undefined) return change(map);
  const inner = map[key] ?? {};
  return isRecord(inner) ? { ...map, [key]: changedAt(inner, rest, change) } : map;
}

function defaultEndpoint(endpoint: unknown, { port }: Socket, type: string): unknown {
  if (!endpoint) return port === undefined ? endpoint : `${EVERY_ADDRESS}:${port}`;
  if (typeof endpoint !== "string") return endpoint;
  if (endpoint.startsWith(":")) return `${EVERY_ADDRESS}${endpoint}`;
  const isBarePort = !endpoint.includes(":") && !endpoint.includes("${") && type !== "health_check";
  return isBarePort ? `${EVERY_ADDRESS}:${endpoint}` : endpoint;
}

/** Undefined if the component has no defaults. */
function defaultBody(section: ListeningSection, { type, body }: Component): JsonObject | undefined {
  const sockets = socketsOf(section, type);
  if (!sockets.some(({ port }) => port !== undefined)) return undefined;
  let result = hasProtocols(sockets) ? changedAt(body, ["protocols"], (protocols) => protocols) : body;
  for (const socket of sockets.filter((each) => isOpen(each, body))) {
    const endpoint = defaultEndpoint(valueAt(body, ...socket.path, "endpoint"), socket, type);
    if (endpoint) result = changedAt(result, socket.path, (settings) => ({ ...settings, endpoint }));
  }
  return type === "health_check" ? { ...result, path: body.path || "/" } : result;
}

function defaultSection(config: Config, section: ListeningSection): JsonObject {
  const result = { ...config[section] };
  for (const component of enabled(config, section)) {
    const isMap = isRecord(result[component.id] ?? {});
    result[component.id] = (isMap && defaultBody(section, component)) || result[component.id];
  }
  return result;
}

function defaultTelemetry(telemetry: JsonObject = {}): JsonObject {
  const metrics = mapAt(telemetry, "metrics");
  if (metrics.address || listAt(metrics, "readers").length > 0 || typeof metrics.readers === "string") return telemetry;
  const readers = [{ pull: { exporter: { prometheus: { host: EVERY_ADDRESS, port: DEFAULT_METRICS_PORT } } } }];
  return changedAt(telemetry, ["metrics"], (given) => ({ ...given, readers }));
}

const unlessEmpty = (list: string[] | undefined): string[] | undefined => (list?.length ? list : undefined);

/** Makes listeners reachable from outside the Pod. Applying it twice changes nothing more. */
export function withDefaults(config: Config): Config {
  const { extensions, telemetry, pipelines } = config.service;
  return {
    receivers: defaultSection(config, "receivers"),
    exporters: defaultSection(config, "exporters"),
    processors: config.processors,
    connectors: config.connectors,
    extensions: config.extensions && defaultSection(config, "extensions"),
    service: {
      extensions: unlessEmpty(extensions),
      telemetry: defaultTelemetry(telemetry),
      pipelines: Object.fromEntries(
        Object.entries(pipelines).map(([name, each]) => [name, { ...each, processors: unlessEmpty(each.processors) }]),
      ),
    },
  };
}

function inOrder(members: readonly (readonly [key: string, json: string | undefined])[]): string {
  return `{${members.flatMap(([key, json]) => (json === undefined ? [] : [`"${key}":${json}`])).join(",")}}`;
}

/** Upstream's hash, which is in the Pod template: SHA-256 of the JSON that Go would write. */
export function configHash({ service, ...sections }: Config): string {
  const json = (value: unknown): string | undefined => (value === undefined ? undefined : canonicalJson(value));
  const text = inOrder([
    ...(["receivers", "exporters", "processors", "connectors", "extensions"] as const).map(
      (key) => [key, json(sections[key])] as const,
    ),
    ["service", inOrder((["extensions", "telemetry", "pipelines"] as const).map((key) => [key, json(service[key])]))],
  ]);
  return sha256(text.replace(/[<>&\u2028\u2029]/g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`));
}
