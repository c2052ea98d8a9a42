// The StatefulSet that each component runs as.
import type {
  Container,
  PodSpec,
  Probe,
  StatefulSetSpec,
  Volume,
  VolumeProjection,
} from "../../../kube/generated/types.ts";
import { PodDisruptionBudget, StatefulSet } from "../../../kube/kinds.ts";
import { type Labels, type Metadata, manifest } from "../../../kube/objects.ts";
import { Refusal } from "../../../runtime/problems.ts";
import { nodeAccess } from "../../../workloads/node-access.ts";
import {
  COMPONENT_NAME_LABEL,
  ROLE_NAMES,
  type Role,
  roleLabels,
  type Tenant,
  VERSION_LABEL,
  workloadName,
} from "../api/names.ts";
import type { Component } from "../plane.ts";
import type { Settings } from "../settings.ts";
import { argumentsOf, type CommandLine } from "./arguments.ts";
import { patched } from "./patches.ts";

export const PKI_DIRECTORY = "/etc/kubernetes/pki";

const NOBODY = 65_532;

export const POD_SECURITY: PodSpec["securityContext"] = {
  runAsNonRoot: true,
  runAsUser: NOBODY,
  runAsGroup: NOBODY,
  fsGroup: NOBODY,
  fsGroupChangePolicy: "OnRootMismatch",
  seccompProfile: { type: "RuntimeDefault" },
};

export const CONTAINER_SECURITY: Container["securityContext"] = {
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  capabilities: { drop: ["ALL"] },
};

export const POD_IP = { name: "POD_IP", valueFrom: { fieldRef: { fieldPath: "status.podIP" } } };

/** What sets one component's Pods apart from another's. */
export interface Workload {
  readonly program: string;
  readonly commandLine: CommandLine;
  readonly replicas: number;
  readonly requests: { readonly cpu: string; readonly memory: string };
  /** They appear under {@link PKI_DIRECTORY}. */
  readonly secrets: readonly VolumeProjection[];
  readonly container: Partial<Container>;
  readonly volumes?: readonly Volume[];
  readonly podAnnotations?: Labels;
  readonly statefulSet?: Partial<StatefulSetSpec>;
}

/** Some keys of a Secret, in a folder of {@link PKI_DIRECTORY}. Naming the keys keeps a CA's key out of Pods that only trust it. */
export function mounted(
  secret: string,
  folder: string,
  keys: readonly string[] = ["tls.crt", "tls.key"],
): VolumeProjection {
  return { secret: { name: secret, items: keys.map((key) => ({ key, path: `${folder}/${key}` })) } };
}

/** A busy node must not make things worse: a Pod is unready after ten failures, and restarted after minutes of them. */
export function probes(port: string, scheme: "HTTP" | "HTTPS", ready: string, alive?: string): Partial<Container> {
  const probe = (path: string, periodSeconds: number, failureThreshold: number): Probe => ({
    httpGet: { path, port, scheme },
    periodSeconds,
    timeoutSeconds: 15,
    failureThreshold,
  });
  return {
    readinessProbe: probe(ready, 1, 10),
    ...(alive && { livenessProbe: { ...probe(alive, 15, 12), initialDelaySeconds: 120 } }),
  };
}

export function metadataOf(tenant: Tenant, role: Role, name = workloadName(tenant, role)): Metadata {
  return { name, namespace: tenant.namespace, labels: roleLabels(tenant, role) };
}

export function statefulSetOf(
  tenant: Tenant,
  role: Role,
  component: Component,
  version: string,
  workload: Workload,
  settings: Settings,
): StatefulSet {
  const { spec } = component;
  const selector = { [COMPONENT_NAME_LABEL]: component.metadata.name };
  const container: Container = {
    name: ROLE_NAMES[role],
    image: settings.images[role].replaceAll("{version}", version),
    command: [workload.program],
    args: argumentsOf(workload.commandLine, spec),
    resources: spec.resources ?? { requests: { ...workload.requests } },
    securityContext: CONTAINER_SECURITY,
    terminationMessagePolicy: "FallbackToLogsOnError",
    ...workload.container,
    volumeMounts: [
      { name: "pki", mountPath: PKI_DIRECTORY, readOnly: true },
      ...(workload.container.volumeMounts ?? []),
    ],
  };
  const apart = { labelSelector: { matchLabels: roleLabels(tenant, role) }, topologyKey: "kubernetes.io/hostname" };
  const set = manifest(StatefulSet, {
    metadata: metadataOf(tenant, role),
    spec: {
      replicas: workload.replicas,
      serviceName: workloadName(tenant, role),
      // In order, a Pod that never became ready would block its own replacement, and etcd could not regain a quorum.
      podManagementPolicy: "Parallel",
      selector: { matchLabels: selector },
      template: {
        metadata: {
          labels: { ...selector, ...roleLabels(tenant, role), [VERSION_LABEL]: version },
          annotations: workload.podAnnotations,
        },
        spec: {
          automountServiceAccountToken: false,
          enableServiceLinks: false,
          securityContext: POD_SECURITY,
          affinity: {
            podAntiAffinity: {
              preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, podAffinityTerm: apart }],
            },
          },
          containers: [container],
          volumes: [
            { name: "pki", projected: { defaultMode: 0o440, sources: [...workload.secrets] } },
            ...(workload.volumes ?? []),
          ],
        },
      },
      ...workload.statefulSet,
    },
  });
  const result = patched(set, spec.patches);
  if (!settings.policy.trusts(tenant.namespace)) refuseNodeAccess(result);
  return result;
}

/** Only a patch can have put such a field there. */
function refuseNodeAccess({ spec }: StatefulSet): void {
  const at = "spec.patches[].spec.template.spec";
  const pod = spec?.template.spec ?? { containers: [] };
  const containers = (["initContainers", "containers"] as const).flatMap((field) =>
    (pod[field] ?? []).map((container, i) => [container, `${at}.${field}[${i}]`] as const),
  );
  const problems = nodeAccess(pod, at, containers);
  if (problems.length > 0) throw new Refusal(problems);
}

/** A single Pod gets no budget, which could only block a node's drain. */
export function budgetsOf(tenant: Tenant, role: Role, replicas: number): PodDisruptionBudget[] {
  if (replicas < 2) return [];
  const spec = { maxUnavailable: 1, selector: { matchLabels: roleLabels(tenant, role) } };
  return [manifest(PodDisruptionBudget, { metadata: metadataOf(tenant, role), spec })];
}
