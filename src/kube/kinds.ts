// The kinds that Kubernetes and other projects define. Each built-in name is both a Kind and its object's type.
import type { CoreTypes } from "./generated/types.ts";
import type { AnyObject, Kind, KubeObject } from "./objects.ts";

type BuiltIn<Name extends keyof CoreTypes> = Omit<CoreTypes[Name], keyof KubeObject> & KubeObject;

function builtIn<Name extends keyof CoreTypes>(
  apiVersion: string,
  kind: Name,
  plural: string,
  scope?: "cluster",
): Kind<BuiltIn<Name>> {
  return { apiVersion, kind, plural, namespaced: scope !== "cluster" };
}

/** A namespaced kind that is served only where its project is installed. */
export function optionalKind<T extends KubeObject = AnyObject>(
  apiVersion: string,
  kind: string,
  plural: string,
): Kind<T> {
  return { apiVersion, kind, plural, namespaced: true, optional: true };
}

export type ConfigMap = BuiltIn<"ConfigMap">;
export const ConfigMap = builtIn("v1", "ConfigMap", "configmaps");
export type Endpoints = BuiltIn<"Endpoints">;
export const Endpoints = builtIn("v1", "Endpoints", "endpoints");
export type Event = BuiltIn<"Event">;
export const Event = builtIn("v1", "Event", "events");
export type Namespace = BuiltIn<"Namespace">;
export const Namespace = builtIn("v1", "Namespace", "namespaces", "cluster");
export type Node = BuiltIn<"Node">;
export const Node = builtIn("v1", "Node", "nodes", "cluster");
export type PersistentVolume = BuiltIn<"PersistentVolume">;
export const PersistentVolume = builtIn("v1", "PersistentVolume", "persistentvolumes", "cluster");
export type PersistentVolumeClaim = BuiltIn<"PersistentVolumeClaim">;
export const PersistentVolumeClaim = builtIn("v1", "PersistentVolumeClaim", "persistentvolumeclaims");
export type Pod = BuiltIn<"Pod">;
export const Pod = builtIn("v1", "Pod", "pods");
export type Secret = BuiltIn<"Secret">;
export const Secret = builtIn("v1", "Secret", "secrets");
export type Service = BuiltIn<"Service">;
export const Service = builtIn("v1", "Service", "services");
export type ServiceAccount = BuiltIn<"ServiceAccount">;
export const ServiceAccount = builtIn("v1", "ServiceAccount", "serviceaccounts");
export type DaemonSet = BuiltIn<"DaemonSet">;
export const DaemonSet = builtIn("apps/v1", "DaemonSet", "daemonsets");
export type Deployment = BuiltIn<"Deployment">;
export const Deployment = builtIn("apps/v1", "Deployment", "deployments");
export type ReplicaSet = BuiltIn<"ReplicaSet">;
export const ReplicaSet = builtIn("apps/v1", "ReplicaSet", "replicasets");
export type StatefulSet = BuiltIn<"StatefulSet">;
export const StatefulSet = builtIn("apps/v1", "StatefulSet", "statefulsets");
export type Job = BuiltIn<"Job">;
export const Job = builtIn("batch/v1", "Job", "jobs");
export type HorizontalPodAutoscaler = BuiltIn<"HorizontalPodAutoscaler">;
export const HorizontalPodAutoscaler = builtIn("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers");
export type PodDisruptionBudget = BuiltIn<"PodDisruptionBudget">;
export const PodDisruptionBudget = builtIn("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets");
export type Ingress = BuiltIn<"Ingress">;
export const Ingress = builtIn("networking.k8s.io/v1", "Ingress", "ingresses");
export type NetworkPolicy = BuiltIn<"NetworkPolicy">;
export const NetworkPolicy = builtIn("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies");
export type ClusterRole = BuiltIn<"ClusterRole">;
export const ClusterRole = builtIn("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles", "cluster");
export type ClusterRoleBinding = BuiltIn<"ClusterRoleBinding">;
export const ClusterRoleBinding = builtIn(
  "rbac.authorization.k8s.io/v1",
  "ClusterRoleBinding",
  "clusterrolebindings",
  "cluster",
);
export type Role = BuiltIn<"Role">;
export const Role = builtIn("rbac.authorization.k8s.io/v1", "Role", "roles");
export type RoleBinding = BuiltIn<"RoleBinding">;
export const RoleBinding = builtIn("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings");
export type Lease = BuiltIn<"Lease">;
export const Lease = builtIn("coordination.k8s.io/v1", "Lease", "leases");
export type EndpointSlice = BuiltIn<"EndpointSlice">;
export const EndpointSlice = builtIn("discovery.k8s.io/v1", "EndpointSlice", "endpointslices");
export type MutatingWebhookConfiguration = BuiltIn<"MutatingWebhookConfiguration">;
export const MutatingWebhookConfiguration = builtIn(
  "admissionregistration.k8s.io/v1",
  "MutatingWebhookConfiguration",
  "mutatingwebhookconfigurations",
  "cluster",
);
export type ValidatingWebhookConfiguration = BuiltIn<"ValidatingWebhookConfiguration">;
export const ValidatingWebhookConfiguration = builtIn(
  "admissionregistration.k8s.io/v1",
  "ValidatingWebhookConfiguration",
  "validatingwebhookconfigurations",
  "cluster",
);
export type SelfSubjectAccessReview = BuiltIn<"SelfSubjectAccessReview">;
export const SelfSubjectAccessReview = builtIn(
  "authorization.k8s.io/v1",
  "SelfSubjectAccessReview",
  "selfsubjectaccessreviews",
  "cluster",
);
export type SubjectAccessReview = BuiltIn<"SubjectAccessReview">;
export const SubjectAccessReview = builtIn(
  "authorization.k8s.io/v1",
  "SubjectAccessReview",
  "subjectaccessreviews",
  "cluster",
);
export type StorageClass = BuiltIn<"StorageClass">;
export const StorageClass = builtIn("storage.k8s.io/v1", "StorageClass", "storageclasses", "cluster");

export const ServiceMonitor = optionalKind("monitoring.coreos.com/v1", "ServiceMonitor", "servicemonitors");
export const PodMonitor = optionalKind("monitoring.coreos.com/v1", "PodMonitor", "podmonitors");
export const HTTPRoute = optionalKind("gateway.networking.k8s.io/v1", "HTTPRoute", "httproutes");
export const Route = optionalKind("route.openshift.io/v1", "Route", "routes");
