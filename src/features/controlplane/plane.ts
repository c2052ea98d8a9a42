// One control plane with its Cluster, template and components. All four controllers work from this same picture.
import { StatefulSet } from "../../kube/kinds.ts";
import { controllerOf, describe, type Kind, type KubeObject } from "../../kube/objects.ts";
import { parsed } from "../../runtime/api/parse.ts";
import { type Custom, conditionOf } from "../../runtime/api/resource.ts";
import { OWNER_KIND } from "../../runtime/keys.ts";
import { Refusal, Waiting } from "../../runtime/problems.ts";
import type { View } from "../../runtime/view.ts";
import { firstServiceAddress } from "./api/cidr.ts";
import { type Endpoint, isVersion } from "./api/common.ts";
import {
  COMPONENT_KINDS,
  type ComponentSpec,
  type ComponentStatus,
  type NestedAPIServer,
  type NestedControllerManager,
  type NestedEtcd,
} from "./api/components.ts";
import { type ControlPlane, NestedControlPlane, NestedControlPlaneTemplate } from "./api/control-plane.ts";
import { COMPONENT_NAME_LABEL, RESTORING, type Role, type Tenant, workloadName } from "./api/names.ts";
import { CLUSTER_KINDS, type Cluster, clusterOf, knownEndpoint, waitWhilePaused } from "./cluster-api.ts";
import type { Settings } from "./settings.ts";
import { type Templated, templated } from "./template.ts";
import { bare, type Standing, type Standings } from "./versions.ts";

/** The kinds that {@link planeOf} reads. */
export const PLANE_KINDS: readonly Kind[] = [
  NestedControlPlane,
  NestedControlPlaneTemplate,
  ...Object.values(COMPONENT_KINDS),
  ...CLUSTER_KINDS,
  StatefulSet,
];

export const CERTIFICATES_AVAILABLE = "CertificatesAvailable";

const DEFAULT_SERVICE_CIDR = "10.96.0.0/12";

export type Component = Custom<ComponentSpec, ComponentStatus>;

type Stored<K> = K extends Kind<infer T> ? T : never;

/** Each is absent until it exists, and while it belongs to something else. Nothing has validated them, and another controller may have written their status. */
export interface Components {
  readonly etcd?: Stored<typeof NestedEtcd>;
  readonly apiserver?: Stored<typeof NestedAPIServer>;
  readonly controllerManager?: Stored<typeof NestedControllerManager>;
}

export interface Plane extends Tenant, Templated {
  readonly controlPlane: ControlPlane;
  readonly cluster: Cluster | undefined;
  readonly components: Components;
  /** The components that it names and cannot have, since they belong to something else. */
  readonly taken: Readonly<Partial<Record<Role, Component>>>;
  readonly versions: Standings;
  /** The endpoint that the Cluster or the control plane states, as opposed to the one that the Service turns out to have. */
  readonly statedEndpoint: Endpoint | undefined;
  readonly serviceCidr: { readonly inUse: string; readonly wanted: string };
  readonly restoring: boolean;
}

function tenantOf({ metadata, status }: ControlPlane, cluster: Cluster | undefined): Tenant {
  return {
    namespace: metadata.namespace ?? "",
    clusterName: status?.clusterName ?? cluster?.metadata.name ?? metadata.name,
  };
}

export function isReferenced({ spec }: ControlPlane, role: Role): boolean {
  return Boolean(spec[role]?.name);
}

export function componentName(controlPlane: ControlPlane, tenant: Tenant, role: Role): string {
  return controlPlane.spec[role]?.name || workloadName(tenant, role);
}

export function isServing(component: Component | undefined): boolean {
  const { phase, healthy } = component?.status ?? {};
  return phase ? phase === "Ready" : healthy === true;
}

/** Another operator's etcd keeps its data inside the container, so one restart would erase the tenant. */
function refuseVolatileEtcd(controlPlane: ControlPlane, tenant: Tenant, view: View): void {
  const set = view.get(StatefulSet, { namespace: tenant.namespace, name: workloadName(tenant, "etcd") });
  if (!set || set.metadata.labels?.[OWNER_KIND] || set.spec?.volumeClaimTemplates?.length) return;
  if (!set.spec?.selector.matchLabels?.[COMPONENT_NAME_LABEL]) return;
  const target = `${controlPlane.metadata.name} -n ${tenant.namespace} -f FILE`;
  throw new Refusal(
    {
      field: "spec.etcd",
      problem: `leads to ${describe(set)}, which keeps its data inside the container, so nothing has been changed`,
      remedy:
        `Run "signalbox snapshot ${target}", delete the control plane's three StatefulSets and two Services, ` +
        `then run "signalbox restore ${target}".`,
    },
    "MigrationRequired",
  );
}

function standingsOf(plane: Pick<Plane, "controlPlane" | "spec" | "components">, settings: Settings): Standings {
  const valid = (text: string | undefined): string | undefined => (text && isVersion(text) ? bare(text) : undefined);
  // The data outlives a component that is deleted or replaced, and its successor must not skip or undo a version.
  const { status } = plane.controlPlane;
  const remembered = { etcd: status?.etcd?.version, apiserver: status?.version, controllerManager: undefined };
  const standing = (role: Role, stable: string, follows?: Standing): Standing => {
    const component: Component | undefined = plane.components[role];
    const running = valid(component?.status?.version ?? (isServing(component) ? undefined : remembered[role]));
    const applied = valid(component?.status?.appliedVersion);
    const asked = (spec: ComponentSpec | undefined): string | undefined =>
      valid(spec?.version) ?? (spec?.channel === "stable" ? stable : undefined);
    const own = [`spec.version of ${component && describe(component)}`, asked(component?.spec)] as const;
    const inline = [`spec.components.${role}.version`, asked(plane.spec.components?.[role])] as const;
    const shared = ["spec.version", role === "etcd" ? undefined : valid(plane.spec.version)] as const;
    // A default component's own spec lags behind the control plane's, and all controllers must see a change at once.
    const sources = isReferenced(plane.controlPlane, role) ? [own, shared] : [inline, shared, own];
    const [field = follows?.field ?? "spec.version", target] = sources.find(([, version]) => version) ?? [];
    // With no version named, a tenant stays as it is when the operator's default moves on.
    return { field, target: target ?? follows?.target ?? running ?? applied ?? stable, running, applied };
  };
  const { kubernetes, etcd } = settings.defaultVersions;
  const apiserver = standing("apiserver", kubernetes);
  return {
    etcd: standing("etcd", etcd),
    apiserver,
    controllerManager: standing("controllerManager", kubernetes, apiserver),
  };
}

/** @throws Waiting while the control plane is paused or lacks its template, and Refusal if it must not be touched. */
export function planeOf(controlPlane: ControlPlane, view: View, settings: Settings): Plane {
  const cluster = clusterOf(controlPlane, "controlPlaneRef", view);
  waitWhilePaused(cluster, controlPlane);
  const tenant = tenantOf(controlPlane, cluster);
  refuseVolatileEtcd(controlPlane, tenant, view);
  const { spec, metadata } = templated(controlPlane, view, settings.policy.namespace);
  const taken: Partial<Record<Role, Component>> = {};
  const available = <T extends Component>(role: Role, kind: Kind<T>): T | undefined => {
    const component = view.get(kind, { namespace: tenant.namespace, name: componentName(controlPlane, tenant, role) });
    const owner = component && controllerOf(component);
    if (!owner || !view.live || owner.uid === controlPlane.metadata.uid) return component;
    taken[role] = component;
    return undefined;
  };
  const components = {
    etcd: available("etcd", COMPONENT_KINDS.etcd),
    apiserver: available("apiserver", COMPONENT_KINDS.apiserver),
    controllerManager: available("controllerManager", COMPONENT_KINDS.controllerManager),
  };
  const wanted = cluster?.spec?.clusterNetwork?.services?.cidrBlocks?.join(",") || spec.serviceCidr;
  if (wanted && !firstServiceAddress(wanted)) {
    throw new Refusal({
      field: `spec.clusterNetwork.services.cidrBlocks of ${cluster && describe(cluster)}`,
      problem: "is not one or two address ranges",
      remedy: `Use a range such as ${DEFAULT_SERVICE_CIDR}.`,
    });
  }
  const inUse = controlPlane.status?.apiserver?.serviceCidr ?? wanted ?? DEFAULT_SERVICE_CIDR;
  return {
    ...tenant,
    controlPlane,
    cluster,
    spec,
    metadata,
    components,
    taken,
    versions: standingsOf({ controlPlane, spec, components }, settings),
    statedEndpoint:
      knownEndpoint(cluster?.spec?.controlPlaneEndpoint) ?? knownEndpoint(controlPlane.spec.controlPlaneEndpoint),
    serviceCidr: { inUse, wanted: wanted ?? inUse },
    restoring: controlPlane.metadata.annotations?.[RESTORING] !== undefined,
  };
}

/** In a cluster, only the owner counts. Files have no owners, so there any control plane may be the one. */
function candidatesFor(component: KubeObject, view: View): readonly KubeObject[] {
  const { namespace } = component.metadata;
  if (!view.live) return view.list(NestedControlPlane, { namespace });
  const owner = controllerOf(component);
  const found = owner && view.get(NestedControlPlane, { namespace, name: owner.name });
  return found && found.metadata.uid === owner.uid ? [found] : [];
}

/** The control plane that a component belongs to. @throws Waiting until there is one that is ready for it. */
export function planeOfComponent(role: Role, component: KubeObject, view: View, settings: Settings): Plane {
  waitWhilePaused(undefined, component);
  const waiting = (message: string): Waiting => new Waiting("WaitingForControlPlane", message);
  for (const candidate of candidatesFor(component, view)) {
    const result = parsed(NestedControlPlane, candidate);
    if (!result.ok) {
      if (view.live) throw waiting(`${describe(candidate)} is not valid. See its conditions.`);
      continue;
    }
    const controlPlane = result.value;
    const tenant = tenantOf(controlPlane, clusterOf(controlPlane, "controlPlaneRef", view));
    if (componentName(controlPlane, tenant, role) !== component.metadata.name) continue;
    if (controlPlane.metadata.deletionTimestamp) throw waiting(`${describe(controlPlane)} is being deleted.`);
    // This condition arrives in the same write as the cluster name, after which that name is final.
    if (view.live && conditionOf(controlPlane, CERTIFICATES_AVAILABLE)?.status !== "True")
      throw waiting(`${describe(controlPlane)} has not issued its certificates yet.`);
    return planeOf(controlPlane, view, settings);
  }
  throw waiting(`No NestedControlPlane has taken this component. Name it in spec.${role} of one.`);
}
