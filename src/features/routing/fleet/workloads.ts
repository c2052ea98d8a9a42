import type {
  Container,
  PodTemplateSpec,
  ResourceRequirements,
  SecurityContext,
  Volume,
} from "../../../kube/generated/types.ts";
import { digest } from "../../../kube/json.ts";
import { DaemonSet, Deployment, Secret } from "../../../kube/kinds.ts";
import { manifest } from "../../../kube/objects.ts";
import { parseQuantity } from "../../../kube/quantity.ts";
import { secretData } from "../../../kube/secrets.ts";
import type { Fleet } from "../api/gateway.ts";
import { PORTS, type Role, workloadName } from "../api/names.ts";
import { type Collector, delivers } from "../config/compile.ts";
import { PATHS } from "../config/inputs.ts";
import { AGENT_CERTIFICATE, GATEWAY_CERTIFICATE } from "./certificates.ts";
import { labelsOf, TEMPLATE_DIGEST } from "./observed.ts";

/** On the Pods that talk to backends. */
export const DELIVERS = { "telemetry/delivers": "true" };

const CONFIG_KEY = "config.json";
const DEFAULT_MEMORY_LIMIT = "1Gi";
/** How long a leaving Pod keeps listening, for every node's proxy to stop sending to it. */
const LINGER_SECONDS = 5;

export function confined(user = 10_001): SecurityContext {
  return {
    runAsUser: user,
    runAsNonRoot: user !== 0,
    readOnlyRootFilesystem: true,
    allowPrivilegeEscalation: false,
    capabilities: { drop: ["ALL"] },
    seccompProfile: { type: "RuntimeDefault" },
  };
}

function placementOf(role: Role, fleet: Fleet): Fleet["agent"] {
  if (role === "gateway") return fleet.gateway ?? {};
  // A Pod can send only to its own node's agent, so by default no taint keeps one away.
  return role === "cluster"
    ? fleet.agent
    : { ...fleet.agent, tolerations: fleet.agent.tolerations ?? [{ operator: "Exists" }] };
}

function resourcesOf(role: Role, fleet: Fleet): ResourceRequirements {
  const { requests, limits } = placementOf(role, fleet).resources ?? {};
  const asked = requests?.memory ?? 0;
  const memory =
    (parseQuantity(asked) ?? 0) > (parseQuantity(DEFAULT_MEMORY_LIMIT) ?? 0) ? asked : DEFAULT_MEMORY_LIMIT;
  return {
    requests: requests ?? (limits ? undefined : { cpu: "50m", memory: "128Mi" }),
    limits: { memory, ...limits },
  };
}

/** The memory in use at which `memory_limiter` starts to refuse data. */
export function usableBytes(role: Role, fleet: Fleet): number {
  const limit = parseQuantity(resourcesOf(role, fleet).limits?.memory ?? 0) ?? 0;
  return Math.floor((limit * fleet.collector.memoryLimitPercent * 0.8) / 100);
}

/** Named by their content, so that a Pod that restarts gets the config it had, not a newer one that nothing has tried. */
export function configSecrets({ role, parts }: Collector, namespace: string): Secret[] {
  return parts.map((part) =>
    manifest(Secret, {
      metadata: { name: `${workloadName(role)}-${digest(part)}`, namespace, labels: labelsOf(role) },
      data: secretData({ [CONFIG_KEY]: part }),
    }),
  );
}

function mountsOf(
  { role, inputs }: Collector,
  configs: readonly string[],
  fleet: Fleet,
): [Volume, path: string, writable?: true][] {
  const sources = configs.map((name, i) => ({ secret: { name, items: [{ key: CONFIG_KEY, path: `${i}.json` }] } }));
  const mounts: ReturnType<typeof mountsOf> = [[{ name: "config", projected: { sources } }, PATHS.config]];
  if (fleet.gateway)
    mounts.push([
      { name: "tls", secret: { secretName: role === "gateway" ? GATEWAY_CERTIFICATE : AGENT_CERTIFICATE } },
      PATHS.tls,
    ]);
  if (inputs.includes("logs")) {
    const state = { path: `/var/lib/signalbox/${fleet.namespace}`, type: "DirectoryOrCreate" };
    mounts.push(
      [{ name: "pod-logs", hostPath: { path: PATHS.podLogs } }, PATHS.podLogs],
      [{ name: "state", hostPath: state }, PATHS.state, true],
    );
  }
  return mounts;
}

export function podTemplate(
  collector: Collector,
  configs: readonly string[],
  fleet: Fleet,
  image: string,
): PodTemplateSpec {
  const { role, inputs } = collector;
  const { nodeSelector, tolerations, priorityClassName } = placementOf(role, fleet);
  const mounts = mountsOf(collector, configs, fleet);
  const health = { httpGet: { path: "/", port: PORTS.health }, timeoutSeconds: 5 };
  const fields = { POD_IP: "status.podIP", NODE_IP: "status.hostIP", NODE_NAME: "spec.nodeName" };
  const container: Container = {
    name: "collector",
    image,
    args: configs.map((_, i) => `--config=file:${PATHS.config}/${i}.json`),
    env: [
      ...Object.entries(fields).map(([name, fieldPath]) => ({ name, valueFrom: { fieldRef: { fieldPath } } })),
      { name: "GOMEMLIMIT", value: String(Math.floor(usableBytes(role, fleet) * 0.9)) },
    ],
    ports: [{ name: "metrics", containerPort: PORTS.metrics }],
    resources: resourcesOf(role, fleet),
    startupProbe: { ...health, periodSeconds: 1, failureThreshold: 240 },
    readinessProbe: { ...health, periodSeconds: 2, failureThreshold: 5 },
    livenessProbe: { ...health, periodSeconds: 20 },
    terminationMessagePolicy: "FallbackToLogsOnError",
    lifecycle: role === "agent" || role === "gateway" ? { preStop: { sleep: { seconds: LINGER_SECONDS } } } : undefined,
    // The runtime's log files belong to root.
    securityContext: inputs.includes("logs") ? confined(0) : confined(),
    volumeMounts: mounts.map(([{ name }, mountPath, writable]) => ({
      name,
      mountPath,
      readOnly: writable ? undefined : true,
    })),
  };
  const spread = {
    maxSkew: 1,
    topologyKey: "kubernetes.io/hostname",
    whenUnsatisfiable: "ScheduleAnyway",
    labelSelector: { matchLabels: labelsOf(role) },
  };
  const spec = {
    serviceAccountName: workloadName(role),
    automountServiceAccountToken: role !== "gateway",
    enableServiceLinks: false,
    nodeSelector: { "kubernetes.io/os": "linux", ...nodeSelector },
    tolerations,
    priorityClassName,
    topologySpreadConstraints: role === "gateway" ? [spread] : undefined,
    containers: [container],
    volumes: mounts.map(([volume]) => volume),
  };
  const labels = { ...labelsOf(role), ...(delivers(role, fleet) && DELIVERS), "sidecar.istio.io/inject": "false" };
  return { metadata: { labels, annotations: { [TEMPLATE_DIGEST]: digest([labels, spec]) } }, spec };
}

/** A node that is down holds on to its turn in a DaemonSet's rollout, so each such node adds one. */
export function workload(
  role: Role,
  template: PodTemplateSpec,
  fleet: Fleet,
  nodesDown: number,
): DaemonSet | Deployment {
  const metadata = { name: workloadName(role), namespace: fleet.namespace, labels: labelsOf(role) };
  const common = { selector: { matchLabels: labelsOf(role) }, template, revisionHistoryLimit: 1 };
  const rolling = (maxSurge: number, maxUnavailable: number): { type: string; rollingUpdate: object } => ({
    type: "RollingUpdate",
    rollingUpdate: { maxSurge, maxUnavailable },
  });
  if (role === "gateway")
    return manifest(Deployment, {
      metadata,
      spec: { ...common, replicas: fleet.gateway?.replicas, strategy: rolling(1, 0) },
    });
  if (role === "cluster")
    return manifest(Deployment, { metadata, spec: { ...common, replicas: 1, strategy: rolling(1, 0) } });
  const updateStrategy = role === "agent" ? rolling(1 + nodesDown, 0) : rolling(0, 1 + nodesDown);
  return manifest(DaemonSet, { metadata, spec: { ...common, updateStrategy } });
}
