// What the gateway's controller applies, and what it leaves in place.
import {
  ClusterRole,
  ClusterRoleBinding,
  DaemonSet,
  Deployment,
  PodDisruptionBudget,
  Secret,
  Service,
  ServiceAccount,
} from "../../../kube/kinds.ts";
import { isKind, type Kind, type KubeObject } from "../../../kube/objects.ts";
import type { Child } from "../../../runtime/controller.ts";
import type { OwnerView } from "../../../runtime/view.ts";
import type { Fleet } from "../api/gateway.ts";
import { ROLES } from "../api/names.ts";
import type { Build } from "./build.ts";
import { AGENT_CERTIFICATE, CERTIFICATE_SECRETS, certificates } from "./certificates.ts";
import type { Ledger } from "./ledger.ts";
import { COMPONENT, isReady, livePods, OurPods, secretsMountedBy, unreadyNodes } from "./observed.ts";
import { identityOf } from "./rbac.ts";
import { agentServices, gatewayService, pullService } from "./services.ts";
import { workload } from "./workloads.ts";

export const OWNS: readonly Kind[] = [
  Secret,
  ServiceAccount,
  ClusterRole,
  ClusterRoleBinding,
  Service,
  DaemonSet,
  Deployment,
  PodDisruptionBudget,
];

export function existingChildren(view: OwnerView): KubeObject[] {
  return OWNS.flatMap((kind) => view.children(kind));
}

export function childrenOf(view: OwnerView, fleet: Fleet, { collectors }: Build, hasPipelines: boolean): Child[] {
  const { namespace, collector } = fleet;
  const nodesDown = view.derive(unreadyNodes).length;
  // Kyma's Services have these names. They keep pointing at its Pods until ours can take the traffic.
  const agents = livePods(view, namespace, "agent");
  const takeover = agents.length > 0 && agents.every(isReady) ? "adopt" : "respect";
  const ifUnowned = hasPipelines ? takeover : "labelled";
  return [
    ...(fleet.gateway ? [...certificates(namespace), ...gatewayService(fleet)] : []),
    ...collectors.flatMap(({ role, configs, template }) => [
      ...identityOf(role, namespace),
      ...configs,
      workload(role, template, fleet, nodesDown),
    ]),
    ...agentServices(fleet, hasPipelines).map((object) => ({ object, ifUnowned }) as const),
    ...(collector.prometheusPort ? [pullService(fleet, collector.prometheusPort)] : []),
  ];
}

/** What Pods of an earlier release depend on: their configs, and a gateway that is no longer wanted. */
export function stillInUse(view: OwnerView, { namespace }: Fleet, ledger: Ledger): KubeObject[] {
  const mounted = new Set([
    ...view.list(OurPods, { namespace }).flatMap(secretsMountedBy),
    ...(ledger.previous?.configs ?? []),
  ]);
  const forwarding = ROLES.some((role) =>
    livePods(view, namespace, role).some((pod) => secretsMountedBy(pod).includes(AGENT_CERTIFICATE)),
  );
  return existingChildren(view).filter((child) => {
    const { name, labels } = child.metadata;
    if (child.metadata.namespace !== namespace) return false;
    if (isKind(Secret, child) && !CERTIFICATE_SECRETS.includes(name)) return mounted.has(name);
    return forwarding && labels?.[COMPONENT] === "gateway";
  });
}
