// How an instance is reached: its Services, and at most one way in from outside.
import { isRecord, type JsonObject } from "../../../kube/json.ts";
import { HTTPRoute, Ingress, Route, Service } from "../../../kube/kinds.ts";
import { type AnyObject, type KubeObject, manifest } from "../../../kube/objects.ts";
import type { Problem } from "../../../runtime/problems.ts";
import type { OwnerView } from "../../../runtime/view.ts";
import { childNames, type Grafana } from "../api/grafana.ts";
import { ALERTING_PORT } from "./deployment.ts";
import { httpPort } from "./ini.ts";
import { childMetadata, overridden, withoutEmptyLists } from "./overrides.ts";

export interface Network {
  readonly children: readonly KubeObject[];
  /** Undefined while the operator is to call through an Ingress or Route that has no address yet. */
  readonly adminUrl: string | undefined;
  readonly warnings: readonly Problem[];
}

interface Exposure {
  readonly object: KubeObject;
  /** Absent if the object does not say how it is reached. */
  url?(): string | undefined;
}

function services(grafana: Grafana): Service[] {
  const names = childNames(grafana.metadata.name);
  const selector = { app: grafana.metadata.name };
  const web = { name: "grafana", port: httpPort(grafana.spec.config), protocol: "TCP", targetPort: "grafana-http" };
  const alerting = { name: "grafana-alert", port: ALERTING_PORT, protocol: "TCP", targetPort: ALERTING_PORT };
  return [
    manifest(Service, {
      metadata: childMetadata(grafana, names.service, grafana.spec.service),
      spec: overridden(grafana, "service", "ServiceSpec", { type: "ClusterIP", selector, ports: [web] }),
    }),
    manifest(Service, {
      metadata: childMetadata(grafana, names.alerting),
      spec: { type: "ClusterIP", clusterIP: "None", selector, ports: [alerting] },
    }),
  ];
}

function ingress(grafana: Grafana, view: OwnerView): Exposure {
  const names = childNames(grafana.metadata.name);
  const backend = { service: { name: names.service, port: { number: httpPort(grafana.spec.config) } } };
  const rules = [{ http: { paths: [{ path: "/", pathType: "Prefix", backend }] } }];
  const spec = overridden(grafana, "ingress", "IngressSpec", { rules });
  const url = (): string | undefined => {
    const host = spec.rules?.find((rule) => rule.host)?.host;
    if (host) return `${spec.tls?.some(({ hosts }) => hosts?.includes(host)) ? "https" : "http"}://${host}`;
    const { hostname, ip } = view.child(Ingress, names.ingress)?.status?.loadBalancer?.ingress?.[0] ?? {};
    const address = hostname || (ip?.includes(":") ? `[${ip}]` : ip);
    return address && `http://${address}`;
  };
  const metadata = childMetadata(grafana, names.ingress, grafana.spec.ingress);
  return { object: manifest(Ingress, { metadata, spec }), url };
}

function httpRoute(grafana: Grafana): Exposure {
  const names = childNames(grafana.metadata.name);
  const override = grafana.spec.httpRoute;
  const rule = {
    matches: [{ path: { type: "PathPrefix", value: "/" } }],
    backendRefs: [{ name: names.service, port: httpPort(grafana.spec.config) }],
  };
  const spec = { rules: [rule], ...withoutEmptyLists(override?.spec) };
  return { object: manifest(HTTPRoute, { metadata: childMetadata(grafana, names.httpRoute, override), spec }) };
}

function route(grafana: Grafana, view: OwnerView): Exposure {
  const names = childNames(grafana.metadata.name);
  const override = withoutEmptyLists(grafana.spec.route?.spec ?? {});
  const merged = (key: string, defaults: JsonObject): JsonObject => ({ ...defaults, ...(override[key] as JsonObject) });
  const spec = {
    wildcardPolicy: "None",
    ...override,
    to: merged("to", { kind: "Service", name: names.service }),
    port: merged("port", { targetPort: httpPort(grafana.spec.config) }),
    tls: merged("tls", { termination: "edge" }),
  };
  const url = (): string | undefined => {
    const live: AnyObject | undefined = view.child(Route, names.route);
    const host = override.host ?? (isRecord(live?.spec) ? live.spec.host : undefined);
    return host ? `https://${host}` : undefined;
  };
  return { object: manifest(Route, { metadata: childMetadata(grafana, names.route, grafana.spec.route), spec }), url };
}

/** In order of precedence. */
const EXPOSURES = [
  { field: "route", kind: Route, build: route },
  { field: "httpRoute", kind: HTTPRoute, build: httpRoute },
  { field: "ingress", kind: Ingress, build: ingress },
] as const;

function serviceUrl({ metadata, spec }: Grafana, clusterDomain: string | undefined): string {
  const scheme = ["https", "h2"].includes(spec.config?.server?.protocol ?? "") ? "https" : "http";
  const domain = clusterDomain ? `.${clusterDomain.replace(/^\./, "")}` : "";
  return `${scheme}://${childNames(metadata.name).service}.${metadata.namespace}.svc${domain}:${httpPort(spec.config)}`;
}

export function network(grafana: Grafana, view: OwnerView, clusterDomain: string | undefined): Network {
  const { spec } = grafana;
  const asked = EXPOSURES.filter(({ field }) => (field === "route" ? spec.route?.spec : spec[field]));
  const chosen = asked.find(({ kind }) => !kind.optional || view.serves(kind));
  const warnings = asked
    .filter((exposure) => exposure !== chosen)
    .map(({ field, kind }) => ({
      field: `spec.${field}`,
      problem: "has no effect",
      remedy:
        kind.optional && !view.serves(kind)
          ? `Remove it, or install the ${kind.kind} API.`
          : `Remove it or spec.${chosen?.field}, which takes precedence.`,
    }));
  const exposure = chosen?.build(grafana, view);
  if (spec.client?.preferIngress && exposure && !exposure.url) {
    const remedy = "Remove it: an HTTPRoute does not say whether it is served over TLS, so the Service is used.";
    warnings.push({ field: "spec.client.preferIngress", problem: "has no effect", remedy });
  }
  return {
    children: [...services(grafana), ...(exposure ? [exposure.object] : [])],
    adminUrl: spec.client?.preferIngress && exposure?.url ? exposure.url() : serviceUrl(grafana, clusterDomain),
    warnings,
  };
}
