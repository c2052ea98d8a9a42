// The controller of NestedControlPlane: it names the tenant, issues its certificates, and makes or takes its components.
import { PersistentVolumeClaim, Secret } from "../../kube/kinds.ts";
import { controllerOf, describe, type Kind, type KubeObject, keyOf } from "../../kube/objects.ts";
import { formatSelector, fromLabels } from "../../kube/selectors.ts";
import { parseResource } from "../../runtime/api/parse.ts";
import type { Custom } from "../../runtime/api/resource.ts";
import { type Controller, defineController, type ReconcileEffects } from "../../runtime/controller.ts";
import { OWNER } from "../../runtime/keys.ts";
import { type Problem, Refusal, Waiting } from "../../runtime/problems.ts";
import type { View } from "../../runtime/view.ts";
import type { Endpoint } from "./api/common.ts";
import { COMPONENT_KINDS, type ComponentSpec } from "./api/components.ts";
import { type ControlPlane, NestedControlPlane } from "./api/control-plane.ts";
import {
  isMemberClaim,
  ROLES,
  type Role,
  roleLabels,
  STANDALONE,
  secretName,
  tenantLabels,
  workloadName,
} from "./api/names.ts";
import { clusterOf, conditionsAfter, knownEndpoint, servedKind, waitWhilePaused } from "./cluster-api.ts";
import { illegalSkew } from "./components/component.ts";
import { reportOf } from "./control-plane-status.ts";
import { RETAINED_SECRETS, secretsOf } from "./pki.ts";
import { isReferenced, PLANE_KINDS, type Plane, planeOf } from "./plane.ts";
import type { Settings } from "./settings.ts";
import { templated } from "./template.ts";

/** A StatefulSet's name has 52 characters, since its Pods' revision label adds 11; `-controller-manager` takes 19. */
const LONGEST_NAME = 33;

interface Intent {
  /** Components that users wrote, and that nothing owns yet. */
  readonly unowned: readonly (readonly [Kind, KubeObject])[];
  /** The endpoint for Cluster API to copy to a Cluster that has none. */
  readonly endpoint: Endpoint | undefined;
}

/** Runs until the name is in the status. After that it is final. */
function checkName({ controlPlane, cluster, clusterName, namespace }: Plane, view: View): void {
  const { metadata, status } = controlPlane;
  if (status?.clusterName) return;
  const standalone = (metadata.annotations?.[STANDALONE] ?? "false") !== "false";
  if (!cluster && !standalone && view.live && servedKind(view)) {
    throw new Waiting(
      "WaitingForCluster",
      `No Cluster refers to this control plane. Create one, or set the annotation ${STANDALONE}: "true".`,
    );
  }
  const field = cluster ? `metadata.name of ${describe(cluster)}` : "metadata.name";
  if (clusterName.length > LONGEST_NAME || !/^[a-z][-a-z0-9]*$/.test(clusterName)) {
    const remedy = `Use at most ${LONGEST_NAME} lower-case letters, digits and dashes, starting with a letter.`;
    throw new Refusal({ field, problem: "cannot be part of the names of Services and StatefulSets", remedy });
  }
  const rival = view
    .list(NestedControlPlane, { namespace })
    .find((other) => other.metadata.name !== metadata.name && other.status?.clusterName === clusterName);
  if (rival) {
    const problem = `is already the cluster name of ${describe(rival)}`;
    throw new Refusal({ field, problem, remedy: "Choose another name." }, "NameInUse");
  }
}

function checkReferences({ metadata, spec }: ControlPlane): void {
  const problems = ROLES.flatMap((role): Problem[] => {
    const { name = "", namespace, kind } = spec[role] ?? {};
    const wrong = (field: string, problem: string, remedy: string): Problem[] => [
      { field: `spec.${role}.${field}`, problem, remedy },
    ];
    if (namespace && namespace !== metadata.namespace)
      return wrong("namespace", "is not the control plane's", "Remove it, and keep the component in this namespace.");
    if (kind && kind !== COMPONENT_KINDS[role].kind)
      return wrong("kind", `is ${kind}`, `Use ${COMPONENT_KINDS[role].kind}.`);
    return name.length > 63 ? wrong("name", "is too long for a label", "Use at most 63 characters.") : [];
  });
  if (problems.length > 0) throw new Refusal(problems);
}

function warningsOf({ controlPlane, serviceCidr }: Plane): Problem[] {
  const unused = ROLES.filter((role) => isReferenced(controlPlane, role) && controlPlane.spec.components?.[role]).map(
    (role) => ({
      field: `spec.components.${role}`,
      problem: `has no effect while spec.${role} names a component`,
      remedy: "Move the values into that component.",
    }),
  );
  if (serviceCidr.wanted === serviceCidr.inUse) return unused;
  const problem = `cannot change, since the tenant's Services have addresses in ${serviceCidr.inUse}`;
  return [...unused, { field: "spec.serviceCidr", problem, remedy: "Put the old range back." }];
}

function defaultComponent(plane: Plane, role: Role): Custom<ComponentSpec> {
  const { version, replicas, components } = plane.spec;
  const own = components?.[role];
  const inherited = {
    version: role === "etcd" || own?.channel ? undefined : version,
    replicas: role === "apiserver" ? replicas : undefined,
  };
  return {
    apiVersion: COMPONENT_KINDS[role].apiVersion,
    kind: COMPONENT_KINDS[role].kind,
    metadata: {
      name: workloadName(plane, role),
      namespace: plane.namespace,
      labels: { ...plane.metadata?.labels, ...tenantLabels(plane) },
      annotations: plane.metadata?.annotations,
    },
    spec: { ...inherited, ...own },
  };
}

function intentOf({ controlPlane, cluster, components, statedEndpoint }: Plane): Intent | undefined {
  const unowned = ROLES.flatMap((role) => {
    const component = components[role];
    const free = component && isReferenced(controlPlane, role) && !controllerOf(component);
    return free && !component.metadata.deletionTimestamp ? [[COMPONENT_KINDS[role], component] as const] : [];
  });
  const endpoint = cluster && !statedEndpoint ? knownEndpoint(components.apiserver?.status?.endpoint) : undefined;
  return unowned.length > 0 || endpoint ? { unowned, endpoint } : undefined;
}

async function carryOut(
  controlPlane: ControlPlane,
  { unowned, endpoint }: Intent,
  { client }: ReconcileEffects,
): Promise<void> {
  const { apiVersion, kind } = NestedControlPlane;
  const { name, uid } = controlPlane.metadata;
  for (const [componentKind, { metadata }] of unowned) {
    const others = metadata.ownerReferences?.filter((owner) => owner.uid !== uid) ?? [];
    const ownerReferences = [...others, { apiVersion, kind, name, uid, controller: true }];
    // The version makes this fail if another control plane got there first.
    await client.patch(componentKind, metadata, {
      metadata: { resourceVersion: metadata.resourceVersion, ownerReferences },
    });
  }
  if (endpoint)
    await client.patch(NestedControlPlane, controlPlane.metadata, { spec: { controlPlaneEndpoint: endpoint } });
}

/** In doubt, as when the spec is invalid or its template is gone, the data is kept. */
function deletesData(object: Custom, view: View, settings: Settings): boolean {
  waitWhilePaused(clusterOf(object, "controlPlaneRef", view), object);
  const result = parseResource(NestedControlPlane, object);
  if (!result.ok) return false;
  try {
    return (
      (result.value.spec.deletionPolicy ??
        templated(result.value, view, settings.policy.namespace).spec.deletionPolicy) === "Delete"
    );
  } catch (error) {
    if (error instanceof Waiting || error instanceof Refusal) return false;
    throw error;
  }
}

async function deleteData({ metadata, status }: ControlPlane, { client }: ReconcileEffects): Promise<void> {
  if (!status?.clusterName) return;
  const { namespace = "" } = metadata;
  const tenant = { namespace, clusterName: status.clusterName };
  const labelSelector = formatSelector(fromLabels(roleLabels(tenant, "etcd")));
  for (const claim of await client.list(PersistentVolumeClaim, { namespace, labelSelector }))
    if (isMemberClaim(tenant, claim)) await client.delete(PersistentVolumeClaim, claim.metadata);
  for (const role of RETAINED_SECRETS) {
    const secret = await client.get(Secret, { namespace, name: secretName(tenant, role) });
    if (secret?.metadata.annotations?.[OWNER] === keyOf(metadata)) await client.delete(Secret, secret.metadata);
  }
}

export function controlPlaneController(settings: Settings): Controller {
  return defineController({
    resource: NestedControlPlane,
    reads: PLANE_KINDS,
    owns: [Secret, ...Object.values(COMPONENT_KINDS)],
    rights: [{ apiGroups: [""], resources: ["persistentvolumeclaims"], verbs: ["list", "delete"] }],

    plan(controlPlane, view) {
      checkReferences(controlPlane);
      const plane = planeOf(controlPlane, view, settings);
      checkName(plane, view);
      const frozen = illegalSkew(plane) !== undefined;
      const made = ROLES.filter((role) => !frozen && !isReferenced(controlPlane, role));
      // A default component runs on until the one that is named in its place is there: the name may be a slip.
      const inUse = (role: Role): KubeObject | undefined =>
        plane.components[role] ?? view.child<KubeObject>(COMPONENT_KINDS[role], workloadName(plane, role));
      return {
        children: [...secretsOf(plane), ...made.map((role) => defaultComponent(plane, role))],
        keep: ROLES.flatMap((role) => (made.includes(role) ? [] : (inUse(role) ?? []))),
        readiness: illegalSkew(plane),
        warnings: warningsOf(plane),
        intent: intentOf(plane),
        report: (view) => reportOf(planeOf(controlPlane, view, settings), view),
      };
    },

    async sync(controlPlane, intent, effects) {
      if (intent) await carryOut(controlPlane, intent, effects);
      return {};
    },

    onFailure: (object, failure) => ({
      status: { ready: object.status?.ready ?? false },
      conditions: conditionsAfter(object, failure),
    }),

    finalizer: {
      name: "nested.controlplane.cluster.x-k8s.io",
      async run(object, effects) {
        if (await effects.read((view) => deletesData(object, view, settings)))
          await deleteData(object as ControlPlane, effects);
      },
    },
  });
}
