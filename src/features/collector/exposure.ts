// Ways in from outside the cluster.
import type { HTTPIngressPath, IngressRule } from "../../kube/generated/types.ts";
import { HTTPRoute, Ingress, Route } from "../../kube/kinds.ts";
import { type AnyObject, manifest } from "../../kube/objects.ts";
import { childName } from "../../workloads/otel/names.ts";
import type { Listener } from "./api/listeners.ts";
import type { Blueprint } from "./blueprint.ts";

/** The user's ports and the receivers', under the names that the Service gives them. */
function exposedPorts({ spec, served, listeners }: Blueprint): Listener[] {
  const wanted = [...(spec.ports ?? []), ...listeners.receivers];
  return served.filter(({ port, protocol }) => wanted.some((each) => each.port === port && each.protocol === protocol));
}

export function ingressesOf(blueprint: Blueprint): Ingress[] {
  const { collector, spec, name, family } = blueprint;
  const ports = exposedPorts(blueprint);
  if (ports.length === 0) return [];
  const { hostname, ruleType, annotations = {}, tls, ingressClassName } = spec.ingress ?? {};
  const pathTo = (port: Listener, path: string): HTTPIngressPath => ({
    path,
    pathType: "Prefix",
    backend: { service: { name, port: { name: port.name } } },
  });
  const rules: IngressRule[] =
    ruleType === "subdomain"
      ? ports.map((port) => ({ host: `${port.name}.${hostname}`, http: { paths: [pathTo(port, "/")] } }))
      : [{ host: hostname || undefined, http: { paths: ports.map((port) => pathTo(port, `/${port.name}`)) } }];
  const metadata = family.metadata(childName`${collector.metadata.name}-ingress`, { annotations });
  return [manifest(Ingress, { metadata, spec: { ingressClassName, tls, rules } })];
}

export function routesOf(blueprint: Blueprint): AnyObject[] {
  const { collector, spec, name, family } = blueprint;
  const { hostname, annotations = {}, route } = spec.ingress ?? {};
  const termination = route?.termination ?? "edge";
  return exposedPorts(blueprint).map((port) =>
    manifest(Route, {
      metadata: family.metadata(childName`${port.name}-${collector.metadata.name}-route`, { annotations }),
      spec: {
        host: hostname ? `${port.name}.${hostname}` : undefined,
        to: { kind: "Service", name },
        port: { targetPort: port.name },
        wildcardPolicy: "None",
        tls: termination === "insecure" ? undefined : { termination },
      },
    }),
  );
}

export function httpRoutesOf(blueprint: Blueprint): AnyObject[] {
  const { collector, spec, name, family } = blueprint;
  const { gateway, gatewayNamespace, hostnames } = spec.httpRoute ?? {};
  const namespace = gatewayNamespace || family.namespace;
  return exposedPorts(blueprint)
    .filter(({ appProtocol }) => appProtocol !== "grpc" && appProtocol !== "h2c")
    .map((port) =>
      manifest(HTTPRoute, {
        metadata: family.metadata(childName`${collector.metadata.name}-${port.name}-httproute`, { annotations: {} }),
        spec: {
          parentRefs: [{ group: "gateway.networking.k8s.io", kind: "Gateway", name: gateway, namespace }],
          hostnames,
          rules: [
            {
              matches: [{ path: { type: "PathPrefix", value: `/${port.name}` } }],
              filters: [
                { type: "URLRewrite", urlRewrite: { path: { type: "ReplacePrefixMatch", replacePrefixMatch: "/" } } },
              ],
              backendRefs: [{ name, port: port.port }],
            },
          ],
        },
      }),
    );
}
