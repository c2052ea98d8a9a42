// What a control plane says about itself, in the terms of both of Cluster API's contracts.
import { controllerOf, describe } from "../../kube/objects.ts";
import { formatSelector, fromLabels } from "../../kube/selectors.ts";
import { conditionOf } from "../../runtime/api/resource.ts";
import type { ConditionSpec, Readiness, Report } from "../../runtime/controller.ts";
import type { View } from "../../runtime/view.ts";
import { COMPONENT_KINDS } from "./api/components.ts";
import type { ControlPlaneStatus } from "./api/control-plane.ts";
import { ROLES, type Role, roleLabels } from "./api/names.ts";
import { illegalSkew, RESTORE_UNDER_WAY } from "./components/component.ts";
import { endpointOf, firstExpiry, uncoveredEndpoint } from "./pki.ts";
import { CERTIFICATES_AVAILABLE, type Component, componentName, isServing, type Plane } from "./plane.ts";
import { isUpgrading } from "./versions.ts";

const READY: Readiness = { state: "ready", reason: "Reconciled", message: "All three components are ready." };

function flag(type: string, holds: boolean, message = ""): ConditionSpec {
  return { type, status: holds ? "True" : "False", reason: holds ? type : `Not${type}`, message };
}

/** What keeps one component from being as the control plane wants it. */
function obstacle(plane: Plane, role: Role): Readiness | undefined {
  const taken = plane.taken[role];
  const owner = taken && controllerOf(taken);
  if (owner) {
    const message = `${describe(taken)} belongs to ${owner.kind} ${owner.name}. Name another in spec.${role}.`;
    return { state: "stalled", reason: "ComponentInUse", message };
  }
  const component: Component | undefined = plane.components[role];
  if (!component) {
    const name = `${COMPONENT_KINDS[role].kind} ${componentName(plane.controlPlane, plane, role)}`;
    return { state: "waiting", reason: "ComponentNotFound", message: `${name} does not exist yet.` };
  }
  const { metadata, status } = component;
  const ready = conditionOf(component, "Ready");
  if (ready?.status === "False") {
    const state = conditionOf(component, "Stalled")?.status === "True" ? "stalled" : "waiting";
    return { state, reason: ready.reason || "ComponentNotReady", message: `${describe(component)}: ${ready.message}` };
  }
  const behind = (status?.observedGeneration ?? Infinity) < (metadata.generation ?? 0);
  if (isServing(component) && !behind && !isUpgrading(plane.versions[role])) return undefined;
  const message = [`${describe(component)} is not ready.`, ...(status?.errors ?? [])].join(" ");
  return { state: "waiting", reason: "ComponentNotReady", message };
}

function readinessOf(plane: Plane): Readiness {
  if (plane.restoring) return RESTORE_UNDER_WAY;
  const obstacles = ROLES.flatMap((role) => obstacle(plane, role) ?? []);
  // A component that only waits its turn says less than the one that it waits for.
  const telling = obstacles.find(({ reason }) => reason !== "UpgradeQueued");
  return illegalSkew(plane) ?? obstacles.find(({ state }) => state === "stalled") ?? telling ?? obstacles[0] ?? READY;
}

export function reportOf(plane: Plane, view: View): Report<ControlPlaneStatus> {
  const { etcd, apiserver } = plane.components;
  const { replicas = 0, readyReplicas = 0, updatedReplicas = 0 } = apiserver?.status ?? {};
  const wanted = apiserver?.spec?.replicas || plane.spec.replicas || 1;
  const readiness = readinessOf(plane);
  const ready = !plane.restoring && ROLES.every((role) => isServing(plane.components[role]));
  const addressed = plane.statedEndpoint !== undefined || apiserver?.status?.endpoint !== undefined;
  // Cluster API takes the endpoint as soon as this is true, and never again.
  const initialized =
    plane.controlPlane.status?.initialized || (isServing(apiserver) && (addressed || readiness === READY));
  const { running } = plane.versions.apiserver;
  const store = { addresses: etcd?.status?.addresses, version: plane.versions.etcd.running };
  const upgrading = !illegalSkew(plane) && ROLES.some((role) => isUpgrading(plane.versions[role]));
  return {
    readiness,
    warnings: uncoveredEndpoint(plane, view),
    conditions: [
      flag(CERTIFICATES_AVAILABLE, true),
      flag("Available", ready, ready ? "" : readiness.message),
      flag("RollingOut", upgrading || updatedReplicas < replicas),
      flag("ScalingUp", replicas < wanted && !plane.restoring),
      flag("ScalingDown", replicas > wanted),
    ],
    status: {
      clusterName: plane.clusterName,
      ready,
      initialized,
      initialization: { controlPlaneInitialized: initialized },
      externalManagedControlPlane: true,
      endpoint: endpointOf(plane),
      version: running && `v${running}`,
      selector: formatSelector(fromLabels(roleLabels(plane, "apiserver"))),
      replicas,
      readyReplicas,
      availableReplicas: readyReplicas,
      unavailableReplicas: Math.max(wanted, replicas) - readyReplicas,
      updatedReplicas,
      upToDateReplicas: updatedReplicas,
      certificatesExpireAt: firstExpiry(plane, view),
      etcd: store.addresses || store.version ? store : undefined,
      apiserver: { serviceCidr: plane.serviceCidr.inUse },
    },
  };
}
