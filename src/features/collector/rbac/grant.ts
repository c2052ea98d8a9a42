// Automatic RBAC: a ClusterRole for a collector's components, made only once somebody who holds those rights has asked.
import type { PolicyRule } from "../../../kube/generated/types.ts";
import { sha256 } from "../../../kube/json.ts";
import { ClusterRole, ClusterRoleBinding, MutatingWebhookConfiguration } from "../../../kube/kinds.ts";
import { type KubeObject, type Metadata, manifest } from "../../../kube/objects.ts";
import type { Problem } from "../../../runtime/problems.ts";
import type { OwnerView, View } from "../../../runtime/view.ts";
import { configurationName } from "../../../runtime/webhook/registration.ts";
import { without } from "../../../workloads/otel/metadata.ts";
import { childName } from "../../../workloads/otel/names.ts";
import { type Right, rightsBeyond, rightsIn } from "../../../workloads/otel/rights.ts";
import { type Blueprint, collectorChildName } from "../blueprint.ts";
import type { CollectorSettings } from "../settings.ts";

const RBAC = "rbac.authorization.k8s.io";

/** Without these the operator could grant only what it holds itself. */
export const GRANT_RIGHT: PolicyRule = { apiGroups: [RBAC], resources: ["clusterroles"], verbs: ["escalate", "bind"] };

export const REVIEW_WEBHOOK = "collector-rbac";
/** On a collector: the webhook's seal on its rights. Writing any other value asks for a review. */
export const REVIEWED = "signalbox.dev/reviewed";
/** What {@link sealOf} and {@link approvedRights} read. */
export const APPROVAL_KINDS = [MutatingWebhookConfiguration, ClusterRole, ClusterRoleBinding];

/** The rights that a collector asks for. */
export interface Claim {
  readonly metadata: Metadata;
  /** Empty for the account that is made for it, whose name admission may not know yet. */
  readonly account: string;
  readonly rights: readonly Right[];
}

export function isGranted({ automaticRbac, policy }: CollectorSettings, namespace: string): boolean {
  return automaticRbac && policy.trusts(namespace);
}

export function accountOf({ metadata, account }: Claim): string {
  return account || collectorChildName(metadata.name);
}

function namesOf({ name, namespace = "" }: Metadata): { role: string; binding: string } {
  return { role: childName`${name}-${namespace}-cluster-role`, binding: childName`${name}-${namespace}-collector` };
}

function registrationUid(view: View): string | undefined {
  return view.get(MutatingWebhookConfiguration, { name: configurationName({ name: REVIEW_WEBHOOK }) })?.metadata.uid;
}

/**
 * It depends on the uid of the webhook's registration, so nobody can write one ahead of the webhook; and from then on
 * every write passes through the webhook. Undefined while there is no registration.
 */
export function sealOf({ metadata, account, rights }: Claim, view: View): string | undefined {
  const uid = view.derive(registrationUid);
  return uid && sha256(JSON.stringify([uid, metadata.namespace, account, rights])).slice(0, 32);
}

/** What the claim's account has through the collector's role today, whichever operator made it. */
export function boundRights(claim: Claim, view: View): Right[] {
  const names = namesOf(claim.metadata);
  const binding = view.get(ClusterRoleBinding, { name: names.binding });
  const isBound = binding?.subjects?.some(
    ({ kind, name, namespace }) =>
      kind === "ServiceAccount" && name === accountOf(claim) && namespace === claim.metadata.namespace,
  );
  if (!isBound || binding?.roleRef.name !== names.role) return [];
  const rules = view.get(ClusterRole, { name: names.role })?.rules ?? [];
  return rightsIn(rules.filter(({ resourceNames }) => !resourceNames?.length));
}

/** The rights that need no further review: the claim's own if it is sealed, else those already in force. */
export function approvedRights(claim: Claim, view: View): readonly Right[] {
  const seal = claim.metadata.annotations?.[REVIEWED];
  return seal && seal === sealOf(claim, view) ? claim.rights : boundRights(claim, view);
}

export interface Grant {
  readonly children: readonly KubeObject[];
  readonly keep: readonly KubeObject[];
  readonly warnings: readonly Problem[];
}

export function grantOf({ collector, spec, family, account }: Blueprint, rules: PolicyRule[], view: OwnerView): Grant {
  const { metadata } = collector;
  const claim = { metadata, account: spec.serviceAccount ?? "", rights: rightsIn(rules) };
  if (view.live && rightsBeyond(approvedRights(claim, view), claim.rights).length > 0) {
    const warning = {
      field: "spec.config",
      problem: "needs cluster rights that no review has approved, so its role is not made or widened",
      remedy: `Have somebody who holds them run: kubectl annotate --overwrite -n ${family.namespace} otelcol ${metadata.name} ${REVIEWED}=now`,
    };
    const keep = [...view.children(ClusterRole), ...view.children(ClusterRoleBinding)];
    return { children: [], keep, warnings: [warning] };
  }
  const { role, binding } = namesOf(metadata);
  const children = [
    manifest(ClusterRole, { metadata: { ...family.metadata(role), namespace: undefined }, rules }),
    manifest(ClusterRoleBinding, {
      metadata: { ...family.metadata(binding), namespace: undefined },
      roleRef: { apiGroup: RBAC, kind: ClusterRole.kind, name: role },
      subjects: [{ kind: "ServiceAccount", name: account, namespace: family.namespace }],
    }),
  ];
  return { children, keep: [], warnings: [] };
}

const aggregates = (key: string): boolean => /aggregat/i.test(key);

/** A label such as `aggregate-to-view` would give a ClusterRole's rights to everybody who holds `view`. */
export function unaggregated(children: readonly KubeObject[]): Pick<Grant, "children" | "warnings"> {
  const isRole = ({ kind }: KubeObject): boolean => kind === ClusterRole.kind;
  const keys = children.filter(isRole).flatMap(({ metadata }) => Object.keys(metadata.labels ?? {}).filter(aggregates));
  return {
    children: children.map((child) =>
      isRole(child)
        ? { ...child, metadata: { ...child.metadata, labels: without(child.metadata.labels, aggregates) } }
        : child,
    ),
    warnings: keys.map((key) => ({
      field: `the label ${key}`,
      problem: "is kept off the ClusterRole, whose rights it could add to other roles",
      remedy: "Remove it.",
    })),
  };
}
