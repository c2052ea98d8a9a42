import type { PolicyRule } from "../../src/kube/generated/types.ts";
import { ClusterRole, ClusterRoleBinding, Role, RoleBinding, SubjectAccessReview } from "../../src/kube/kinds.ts";
import { manifest } from "../../src/kube/objects.ts";
import type { AuditedRequest, Cluster } from "../../src/sandbox/cluster-api.ts";
import { applyAsUser, uniqueName } from "./objects.ts";
import { eventually } from "./wait.ts";

/** Gives a user rights in one namespace, or else everywhere, and waits until the authorizer has seen them. */
export async function grant({ client }: Cluster, user: string, rules: PolicyRule[], namespace?: string): Promise<void> {
  const [first] = rules;
  if (!first) return;
  const metadata = { name: uniqueName(user), namespace };
  const apiGroup = "rbac.authorization.k8s.io";
  const binding = {
    metadata,
    subjects: [{ kind: "User", apiGroup, name: user }],
    roleRef: { apiGroup, kind: namespace ? "Role" : "ClusterRole", name: metadata.name },
  };
  await (namespace
    ? applyAsUser(client, Role, { metadata, rules })
    : applyAsUser(client, ClusterRole, { metadata, rules }));
  await (namespace ? applyAsUser(client, RoleBinding, binding) : applyAsUser(client, ClusterRoleBinding, binding));
  const [resource, subresource] = first.resources?.[0]?.split("/") ?? [];
  const resourceAttributes = {
    namespace,
    group: first.apiGroups?.[0],
    resource,
    subresource,
    verb: first.verbs[0],
    name: first.resourceNames?.[0],
  };
  await eventually(async () => {
    const review = await client.create(
      SubjectAccessReview,
      manifest(SubjectAccessReview, { metadata: { name: "" }, spec: { user, resourceAttributes } }),
    );
    if (!review.status?.allowed) throw new Error(`${user} has not got its rights yet`);
  });
}

/** Whether a request changes anything. Renewing a Lease does not count. */
export function isWrite({ verb, resource }: AuditedRequest): boolean {
  return !["get", "list", "watch"].includes(verb) && resource !== "leases" && !resource.endsWith("reviews");
}
