// The controller of NestedAPIServer.
import type { VolumeProjection } from "../../../kube/generated/types.ts";
import { digest } from "../../../kube/json.ts";
import { Secret, Service, ServiceMonitor } from "../../../kube/kinds.ts";
import { describe, isDnsSubdomain } from "../../../kube/objects.ts";
import { type Controller, defineController, type Readiness } from "../../../runtime/controller.ts";
import type { View } from "../../../runtime/view.ts";
import { isHost } from "../api/common.ts";
import { type EtcdStatus, NestedAPIServer } from "../api/components.ts";
import { API_PORT, ETCD_CLIENT_PORT, secretName, workloadName } from "../api/names.ts";
import { etcdAddresses } from "../etcd/objects.ts";
import { certificateOf, httpsUrl } from "../pki.ts";
import { type Plane, planeOfComponent } from "../plane.ts";
import type { Settings } from "../settings.ts";
import { atLeast } from "../versions.ts";
import { type CommandLine, literal } from "./arguments.ts";
import { COMPONENT_OWNS, COMPONENT_READS, componentFailure, deploy, reportOn } from "./component.ts";
import { exposedEndpoint, monitoring, serviceOf } from "./exposure.ts";
import { checkPatchKinds } from "./patches.ts";
import { CONTAINER_SECURITY, mounted, PKI_DIRECTORY as PKI, POD_IP, probes, type Workload } from "./workload.ts";

/** The etcd that the API server is to use, as its NestedEtcd's status describes it. */
interface Store {
  readonly servers: readonly string[];
  readonly prefix: string | undefined;
  readonly secrets: readonly VolumeProjection[];
  /** Why it cannot be used yet. */
  readonly blocked: Readiness | undefined;
}

function storeFault(status: Partial<EtcdStatus>, hosts: readonly string[]): string | undefined {
  if (hosts.length === 0) return "has no status.addresses yet";
  if (!hosts.every(isHost)) return "has an entry in status.addresses with no valid hostname or ip";
  if (status.clientCertificateSecret && !isDnsSubdomain(status.clientCertificateSecret))
    return "has a status.clientCertificateSecret that is not the name of a Secret";
  return undefined;
}

function storeOf(plane: Plane, view: View): Store {
  const { etcd } = plane.components;
  // Files have no status, so there the built-in etcd is assumed.
  const status = { ...(!view.live && { addresses: etcdAddresses(plane) }), ...etcd?.status };
  const addresses = (status.addresses ?? []).map(({ hostname, ip, port }) => ({
    host: hostname || ip || "",
    port: port || ETCD_CLIENT_PORT,
  }));
  const hosts = addresses.map(({ host }) => host);
  const fault = storeFault(status, hosts);
  const message = etcd ? `${describe(etcd)} ${fault}.` : "The control plane has no NestedEtcd of its own yet.";
  const own = status.clientCertificateSecret;
  const trust = own ? { name: own, key: "ca.crt" } : { name: secretName(plane, "etcdAuthority"), key: "tls.crt" };
  return {
    servers: addresses.map(httpsUrl).sort(),
    prefix: status.keyPrefix || undefined,
    secrets: [
      { secret: { name: trust.name, items: [{ key: trust.key, path: "etcd/ca.crt" }] } },
      mounted(own || secretName(plane, "etcdMember"), "etcd"),
    ],
    blocked: fault ? { state: "waiting", reason: "WaitingForEtcd", message } : undefined,
  };
}

function commandLine(plane: Plane, store: Store, version: string): CommandLine {
  return {
    fixed: {
      "secure-port": API_PORT,
      "etcd-servers": store.servers.join(","),
      "etcd-prefix": store.prefix && literal(store.prefix),
      "etcd-cafile": `${PKI}/etcd/ca.crt`,
      "etcd-certfile": `${PKI}/etcd/tls.crt`,
      "etcd-keyfile": `${PKI}/etcd/tls.key`,
      "tls-cert-file": `${PKI}/serving/tls.crt`,
      "tls-private-key-file": `${PKI}/serving/tls.key`,
      "client-ca-file": `${PKI}/ca/tls.crt`,
      "service-account-key-file": `${PKI}/sa/tls.crt`,
      "service-account-signing-key-file": `${PKI}/sa/tls.key`,
      "service-cluster-ip-range": plane.serviceCidr.inUse,
    },
    defaults: {
      "advertise-address": "$(POD_IP)",
      "allow-privileged": true,
      "authorization-mode": "Node,RBAC",
      "enable-admission-plugins": "NodeRestriction",
      "enable-bootstrap-token-auth": true,
      // The tenant has no nodes from which these Pods' addresses could be reached.
      "endpoint-reconciler-type": "none",
      // Compaction covers the whole of an etcd, so in a shared one it is the owner's job.
      "etcd-compaction-interval": store.prefix && "0",
      "kubelet-client-certificate": `${PKI}/kubelet/tls.crt`,
      "kubelet-client-key": `${PKI}/kubelet/tls.key`,
      profiling: false,
      "proxy-client-cert-file": `${PKI}/proxy/tls.crt`,
      "proxy-client-key-file": `${PKI}/proxy/tls.key`,
      "requestheader-allowed-names": "front-proxy-client",
      "requestheader-client-ca-file": `${PKI}/proxy-ca/tls.crt`,
      "requestheader-extra-headers-prefix": "X-Remote-Extra-",
      "requestheader-group-headers": "X-Remote-Group",
      "requestheader-username-headers": "X-Remote-User",
      "service-account-issuer": "https://kubernetes.default.svc.cluster.local",
      // Otherwise open watches hold a stopping server up until it is killed.
      "shutdown-send-retry-after": atLeast(version, "1.23.0") || undefined,
    },
  };
}

function workloadOf(plane: Plane, store: Store, replicas: number, version: string, view: View): Workload {
  const hosts = certificateOf(plane, "serving", view)?.subjectAltName;
  return {
    program: "kube-apiserver",
    commandLine: commandLine(plane, store, version),
    replicas,
    requests: { cpu: "250m", memory: "300Mi" },
    secrets: [
      mounted(secretName(plane, "clusterAuthority"), "ca", ["tls.crt"]),
      mounted(secretName(plane, "proxyAuthority"), "proxy-ca", ["tls.crt"]),
      mounted(secretName(plane, "serviceAccountKey"), "sa"),
      mounted(secretName(plane, "serving"), "serving"),
      mounted(secretName(plane, "kubeletClient"), "kubelet"),
      mounted(secretName(plane, "proxyClient"), "proxy"),
      ...store.secrets,
    ],
    // A renewal reaches the Pods in its own time. A new name must be served before the control plane is called ready.
    podAnnotations: hosts ? { "checksum/serving-hosts": digest(hosts.split(", ").sort()) } : undefined,
    container: {
      env: [POD_IP],
      ports: [{ name: "api", containerPort: API_PORT }],
      // The official program has this file capability, and cannot be executed without it.
      securityContext: { ...CONTAINER_SECURITY, capabilities: { drop: ["ALL"], add: ["NET_BIND_SERVICE"] } },
      ...probes("api", "HTTPS", "/readyz", "/livez?exclude=etcd"),
    },
  };
}

export function apiServerController(settings: Settings): Controller {
  return defineController({
    resource: NestedAPIServer,
    reads: [...COMPONENT_READS, Secret],
    owns: [...COMPONENT_OWNS, Service, ServiceMonitor],
    onFailure: componentFailure,
    plan(component, view) {
      const role = "apiserver";
      const { spec } = component;
      checkPatchKinds(spec.patches, ["StatefulSet", "Service"]);
      const plane = planeOfComponent(role, component, view, settings);
      const store = storeOf(plane, view);
      const replicas = spec.replicas || plane.spec.replicas || 1;
      const workload = (version: string): Workload => workloadOf(plane, store, replicas, version, view);
      const { children, keep, held } = deploy(
        { plane, role, component, settings, blocked: store.blocked, workload },
        view,
      );
      const { monitors, warnings } = monitoring(plane, view);
      return {
        children: [serviceOf(plane, component, settings), ...children, ...monitors],
        keep,
        warnings,
        report(view) {
          const name = workloadName(plane, role);
          const endpoint = exposedEndpoint(plane, spec, view.child(Service, name));
          const unexposed: Readiness = {
            state: "waiting",
            reason: "WaitingForAddress",
            message: `Service ${name} has no external address yet.`,
          };
          const report = reportOn(
            plane,
            role,
            { pending: held ?? (endpoint ? undefined : unexposed), needed: 1 },
            view,
          );
          const apiserverService = { apiVersion: "v1", kind: "Service", namespace: plane.namespace, name };
          return { ...report, status: { ...report.status, apiserverService, endpoint } };
        },
      };
    },
  });
}
