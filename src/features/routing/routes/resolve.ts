// From a TelemetryRoute to a destination.
import { isIP } from "node:net";
import { describe, type ObjectKey } from "../../../kube/objects.ts";
import { secretText } from "../../../kube/secrets.ts";
import { type Problem, Refusal } from "../../../runtime/problems.ts";
import type { View } from "../../../runtime/view.ts";
import type { RouteOutput, RouteSpec, TelemetryRoute } from "../api/route.ts";
import { type Accepted, type Branch, type Component, type Expiry, withinSizeLimit } from "../destination.ts";
import { checkEndpoint } from "../outputs/endpoint.ts";
import { ACCUMULATE_DELTAS, otlpExporter, remoteWriteExporter } from "../outputs/exporters.ts";
import { basicAuthorization, checkHeaders, type Header } from "../outputs/headers.ts";
import { requireKey, requireSecret, requireValue } from "../outputs/secrets.ts";
import { checkPems, type Pems } from "../outputs/tls.ts";
import type { Surroundings } from "../surroundings.ts";
import { checkPattern } from "./pattern.ts";
import { routeProcessors } from "./processors.ts";

type Connection = NonNullable<RouteOutput["remoteWrite"]>;

interface Output {
  readonly exporter: Component;
  readonly remoteWrite: boolean;
  readonly expiry: Expiry | undefined;
  readonly warnings: readonly Problem[];
}

/** No Kubernetes name has an underscore, so no two routes share this, and nothing of ours does. */
export function routeName({ namespace, name }: ObjectKey): string {
  return `${namespace}_${name}`;
}

function headersOf(view: View, namespace: string, { headers = [], basicAuth }: Connection, field: string): Header[] {
  const listed = headers.map(({ name, value, valueFrom }, i) => {
    const at = `${field}.headers[${i}]`;
    return {
      field: at,
      name,
      value: requireValue(view, value, valueFrom && { ...valueFrom.secretKeyRef, namespace }, at),
    };
  });
  if (!basicAuth) return listed;
  const at = `${field}.basicAuth`;
  const read = (key: string): Buffer => requireKey(view, { namespace, name: basicAuth.secretName, key }, at);
  return [...listed, basicAuthorization(at, read("username"), read("password"))];
}

function pemsOf(view: View, namespace: string, name: string | undefined, field: string): Pems {
  if (name === undefined) return {};
  const secret = requireSecret(view, { namespace, name }, field);
  const [ca, cert, key] = ["ca.crt", "tls.crt", "tls.key"].map((entry) => secretText(secret, entry) || undefined);
  if (ca ?? cert ?? key) return { ca, cert, key };
  throw new Refusal(
    { field, problem: "names a Secret with no ca.crt, tls.crt or tls.key", remedy: "Add them." },
    "ReferencedSecretMissing",
  );
}

function resolveOutput(
  { view, fleet, endpoints }: Surroundings,
  route: TelemetryRoute,
  output: RouteOutput,
  i: number,
): Output {
  const refuse = (field: string, problem: string, remedy: string): never => {
    throw new Refusal({ field, problem, remedy });
  };
  const { namespace = "" } = route.metadata;
  const { otlp, remoteWrite } = output;
  const at = `spec.outputs[${i}]`;
  const connection =
    (otlp && remoteWrite ? undefined : (otlp ?? remoteWrite)) ??
    refuse(at, "must have exactly one of otlp and remoteWrite", "Set one.");
  const field = `${at}.${otlp ? "otlp" : "remoteWrite"}`;
  if (route.spec.outputs.findIndex(({ name }) => name === output.name) < i)
    refuse(`${at}.name`, "is used twice", "Rename one.");
  if (remoteWrite && !route.spec.signals.includes("metrics"))
    refuse(field, "takes only metrics", "Add metrics to spec.signals.");

  const protocol = otlp?.protocol ?? "http";
  const endpoint = checkEndpoint(connection.endpoint, protocol, `${field}.endpoint`, endpoints);
  if (otlp && (endpoint.query || /\/v1\/(traces|metrics|logs)\/?$/.test(endpoint.path)))
    refuse(
      `${field}.endpoint`,
      "must be a base URL, to which /v1/<signal> is added",
      "Remove the query, or that ending.",
    );
  if (endpoint.plaintext && connection.tls)
    refuse(`${field}.tls`, "has no effect on an http:// endpoint", "Use https://, or remove it.");
  const { pems, expiry } = checkPems(
    pemsOf(view, namespace, connection.tls?.secretName, `${field}.tls.secretName`),
    `${field}.tls`,
  );
  const backend = {
    name: `${routeName(route.metadata)}_${output.name}`,
    endpoint,
    headers: checkHeaders(headersOf(view, namespace, connection, field), protocol),
    pems,
    insecureSkipVerify: connection.tls?.insecureSkipVerify,
  };
  const unqualified =
    !endpoint.host.includes(".") &&
    !isIP(endpoint.host) &&
    endpoint.host !== "localhost" &&
    namespace !== fleet.namespace;
  const problem = `is looked up in the collectors' namespace, ${fleet.namespace}`;
  return {
    exporter: otlp ? otlpExporter(backend, protocol, fleet) : remoteWriteExporter(backend, fleet),
    remoteWrite: !otlp,
    expiry,
    warnings: unqualified
      ? [
          {
            field: `${field}.endpoint`,
            problem,
            remedy: `For your own Service, write ${endpoint.host}.${namespace}.svc.`,
          },
        ]
      : [],
  };
}

function idleFields({ signals, match, exclude, outputs }: RouteSpec): Problem[] {
  const severities = Object.entries({ match, exclude })
    .filter(([, criteria]) => criteria?.minSeverity && !signals.includes("logs"))
    .map(([name]) => ({
      field: `spec.${name}.minSeverity`,
      problem: "has no effect without logs",
      remedy: "Remove it.",
    }));
  const unsent = outputs.every(({ remoteWrite }) => remoteWrite) && signals.some((signal) => signal !== "metrics");
  const problem = "has traces or logs, which remote write cannot carry";
  return [
    ...severities,
    ...(unsent ? [{ field: "spec.signals", problem, remedy: "Set it to [metrics], or add an OTLP output." }] : []),
  ];
}

/** @throws Refusal */
export function resolveRoute(surroundings: Surroundings, route: TelemetryRoute): Accepted {
  const { spec, metadata } = route;
  checkPattern(spec.match?.pattern, "spec.match.pattern");
  checkPattern(spec.exclude?.pattern, "spec.exclude.pattern");
  const outputs = spec.outputs.map((output, i) => resolveOutput(surroundings, route, output, i));
  const exporters = (remoteWrite: boolean): Component[] =>
    outputs.filter((output) => output.remoteWrite === remoteWrite).map(({ exporter }) => exporter);
  const name = routeName(metadata);
  const branches: Branch[] = [
    ...[...new Set(spec.signals)].map((signal) => ({
      signal,
      name,
      processors: routeProcessors(name, spec, signal),
      exporters: exporters(false),
    })),
    // A branch of its own, so that the OTLP outputs still get deltas as deltas.
    {
      signal: "metrics",
      name: `${name}_cumulative`,
      processors: [...routeProcessors(name, spec, "metrics"), ACCUMULATE_DELTAS],
      exporters: exporters(true),
    },
  ];
  const used = branches.filter((branch) => branch.exporters.length > 0);
  const own = { include: [metadata.namespace ?? ""] };
  const ifSent = (signal: string): typeof own | undefined =>
    used.some((branch) => branch.signal === signal) ? own : undefined;
  return {
    destination: withinSizeLimit({
      key: describe(route),
      namespace: metadata.namespace ?? "",
      wants: { otlp: own, logs: ifSent("logs"), prometheus: ifSent("metrics") },
      branches: used,
      expiry: outputs.flatMap(({ expiry }) => expiry ?? []).sort((a, b) => a.at - b.at)[0],
    }),
    warnings: [...idleFields(spec), ...outputs.flatMap(({ warnings }) => warnings)],
  };
}
