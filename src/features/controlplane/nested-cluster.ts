// The controller of NestedCluster, which has nothing to provision and only tells Cluster API when to go on.
import { describe, type KubeObject } from "../../kube/objects.ts";
import { defineController } from "../../runtime/controller.ts";
import { Waiting } from "../../runtime/problems.ts";
import type { View } from "../../runtime/view.ts";
import { NestedControlPlane } from "./api/control-plane.ts";
import { NestedCluster } from "./api/nested-cluster.ts";
import {
  CLUSTER_KINDS,
  type Cluster,
  clusterOf,
  conditionsAfter,
  knownEndpoint,
  waitWhilePaused,
} from "./cluster-api.ts";

function awaitControlPlane(object: KubeObject, cluster: Cluster | undefined, view: View): void {
  if (!cluster) throw new Waiting("WaitingForCluster", "No Cluster names this object in spec.infrastructureRef.");
  const { kind, name } = cluster.spec?.controlPlaneRef ?? {};
  const key = name && kind === NestedControlPlane.kind && { namespace: object.metadata.namespace, name };
  if (!key || !view.get(NestedControlPlane, key)?.status?.initialized)
    throw new Waiting("WaitingForControlPlane", `${describe(cluster)} has no NestedControlPlane that has started.`);
  // Any sooner, and Cluster API would take this object's endpoint, which is a placeholder, for the Cluster's.
  if (!knownEndpoint(cluster.spec?.controlPlaneEndpoint))
    throw new Waiting("WaitingForEndpoint", `${describe(cluster)} has not taken its control plane's endpoint yet.`);
}

export const nestedClusterController = defineController({
  resource: NestedCluster,
  reads: [NestedControlPlane, ...CLUSTER_KINDS],
  ignores: ({ metadata }) => metadata.annotations?.["cluster.x-k8s.io/managed-by"] !== undefined,
  onFailure: (object, failure) => ({ conditions: conditionsAfter(object, failure) }),
  plan(object, view) {
    const cluster = clusterOf(object, "infrastructureRef", view);
    waitWhilePaused(cluster, object);
    if (view.live && !object.status?.ready) awaitControlPlane(object, cluster, view);
    return { status: { ready: true, initialization: { provisioned: true } } };
  },
});
