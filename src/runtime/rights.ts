// The RBAC that features need, derived from what they declare.
import type { PolicyRule } from "../kube/generated/types.ts";
import { compareText, getOrCreate, groupBy } from "../kube/json.ts";
import { Event, Lease, Namespace, Secret } from "../kube/kinds.ts";
import { groupOf, type Kind } from "../kube/objects.ts";
import { readableKinds } from "./access.ts";
import type { Controller } from "./controller.ts";
import { CustomResourceDefinition, crdName } from "./crds/definition.ts";
import type { Feature } from "./feature.ts";
import { CONFIGURATION_KINDS, configurationName } from "./webhook/registration.ts";

const READ = ["get", "list", "watch"];

export interface RightsOptions {
  /** Default true. */
  readonly installCrds?: boolean;
  /** Default true. */
  readonly webhooks?: boolean;
  /** Whether namespaces are chosen by a selector. */
  readonly namespaceSelector?: boolean;
}

export interface Rights {
  /** Needed in every watched namespace: in a ClusterRole, or in a Role in each. */
  readonly watched: PolicyRule[];
  /** On cluster-scoped kinds. What needs one that is missing is switched off. */
  readonly cluster: PolicyRule[];
  /** Needed in the operator's own namespace alone. */
  readonly own: PolicyRule[];
}

type Grant = readonly [kind: Kind, verbs: readonly string[], subresource?: string];

function controllerGrants(controller: Controller): Grant[] {
  const { resource, owns = [] } = controller;
  return [
    ...readableKinds(controller).map((kind): Grant => [kind, READ]),
    ...owns.map((kind): Grant => [kind, ["create", "patch", "delete"]]),
    [resource, ["patch"]],
    [resource, ["patch"], "status"],
    // Needed to set blockOwnerDeletion where OwnerReferencesPermissionEnforcement is on.
    ...(owns.length > 0 ? [[resource, ["update"], "finalizers"] as const] : []),
    [Event, ["create"]],
  ];
}

/** One rule for each API group and set of verbs, in a stable order. */
function rulesFrom(grants: readonly Grant[]): PolicyRule[] {
  const verbsByResource = new Map<string, Set<string>>();
  for (const [kind, verbs, subresource] of grants) {
    const resource = `${groupOf(kind)} ${kind.plural}${subresource ? `/${subresource}` : ""}`;
    for (const verb of verbs) getOrCreate(verbsByResource, resource, () => new Set()).add(verb);
  }
  const rows = [...verbsByResource]
    .sort(([a], [b]) => compareText(a, b))
    .map(([resource, verbs]) => ({ parts: resource.split(" ") as [string, string], verbs: [...verbs].sort() }));
  return [...groupBy(rows, ({ parts, verbs }) => `${parts[0]} ${verbs}`).values()].map((same) => ({
    apiGroups: [same[0]?.parts[0] ?? ""],
    resources: same.map(({ parts }) => parts[1]),
    verbs: same[0]?.verbs ?? [],
  }));
}

/** `create` cannot be limited by name, but every other verb can. */
function namedRules(kind: Kind, names: readonly string[], verbs: string[]): PolicyRule[] {
  if (names.length === 0) return [];
  const target = { apiGroups: [groupOf(kind)], resources: [kind.plural] };
  return [
    { ...target, verbs: ["create"] },
    { ...target, resourceNames: names.toSorted(), verbs },
  ];
}

export function rbacFor(features: readonly Feature[], options: RightsOptions = {}): Rights {
  const { installCrds = true, webhooks: serving = true, namespaceSelector = false } = options;
  const controllers = features.flatMap((feature) => feature.controllers);
  const webhooks = serving ? features.flatMap((feature) => feature.webhooks ?? []) : [];
  const helpers = [...webhooks, ...features.flatMap((feature) => feature.tasks ?? [])];
  const grants: Grant[] = [
    ...controllers.flatMap(controllerGrants),
    ...helpers.flatMap(({ reads = [] }) => reads.map((kind): Grant => [kind, READ])),
    ...(namespaceSelector ? [[Namespace, READ] as const] : []),
    ...(installCrds ? [[CustomResourceDefinition, READ] as const] : []),
  ];
  const declared = [...controllers, ...helpers].flatMap(({ rights = [] }) => rights);
  const crds = installCrds ? features.flatMap(({ resources }) => resources.map(crdName)) : [];
  return {
    watched: [
      ...rulesFrom(grants.filter(([kind]) => kind.namespaced)),
      ...new Map(declared.map((rule) => [JSON.stringify(rule), rule])).values(),
    ],
    cluster: [
      ...rulesFrom(grants.filter(([kind]) => !kind.namespaced)),
      ...namedRules(CustomResourceDefinition, crds, ["update"]),
      ...Object.entries(CONFIGURATION_KINDS).flatMap(([type, kind]) =>
        namedRules(kind, webhooks.filter((webhook) => webhook.type === type).map(configurationName), ["get", "patch"]),
      ),
    ],
    own: rulesFrom([
      [Lease, [...READ, "create", "update", "delete"]],
      ...(serving ? [[Secret, ["get", "create", "update"]] as const] : []),
    ]),
  };
}
