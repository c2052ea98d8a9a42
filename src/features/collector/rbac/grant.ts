// Automatic RBAC: a ClusterRole for a collector's components, and the review that keeps it from being a way up.
import type { PolicyRule } from "../../../kube/generated/types.ts";
import { sameJson } from "../../../kube/json.ts";
import { ClusterRole, ClusterRoleBinding } from "../../../kube/kinds.ts";
import { groupOf, type KubeObject, manifest, versionOf } from "../../../kube/objects.ts";
import type { Webhook } from "../../../runtime/feature.ts";
import { childName } from "../../../workloads/otel/names.ts";
import { describeRights, lackedRights, REVIEW_RIGHT, type Right, rightsIn } from "../../../workloads/otel/rights.ts";
import { mapAt, parseConfig, valueAt } from "../api/config.ts";
import { OpenTelemetryCollector } from "../api/resource.ts";
import { type Blueprint, collectorChildName } from "../blueprint.ts";
import type { CollectorSettings } from "../settings.ts";
import { rulesOf } from "./rules.ts";

const RBAC = "rbac.authorization.k8s.io";

/** Without these the operator could grant only what it holds itself. */
export const GRANT_RIGHT: PolicyRule = { apiGroups: [RBAC], resources: ["clusterroles"], verbs: ["escalate", "bind"] };

/** Each is one request to the API server, and admission has ten seconds. */
const MOST_RIGHTS = 500;

export function isGranted({ automaticRbac, policy }: CollectorSettings, namespace: string): boolean {
  return automaticRbac && policy.trusts(namespace);
}

export function grantOf({ collector, family, account }: Blueprint, rules: PolicyRule[]): KubeObject[] {
  const { namespace } = family;
  const role = childName`${collector.metadata.name}-${namespace}-cluster-role`;
  const binding = childName`${collector.metadata.name}-${namespace}-collector`;
  return [
    manifest(ClusterRole, { metadata: { ...family.metadata(role), namespace: undefined }, rules }),
    manifest(ClusterRoleBinding, {
      metadata: { ...family.metadata(binding), namespace: undefined },
      roleRef: { apiGroup: RBAC, kind: ClusterRole.kind, name: role },
      subjects: [{ kind: "ServiceAccount", name: account, namespace }],
    }),
  ];
}

/**
 * What a plan would grant for this object, and to which account. Faults outside the config are overlooked, since a
 * write that this webhook does not see, such as one to the scale subresource, might mend them.
 */
function promised(object: KubeObject | null | undefined): { account?: unknown; rights: Right[] } {
  const config = parseConfig(mapAt(object, "spec", "config"));
  if (!object || !config.ok) return { rights: [] };
  const account = valueAt(object, "spec", "serviceAccount") || collectorChildName(object.metadata.name);
  return { account, rights: rightsIn(rulesOf(config.value)) };
}

export function grantReview(settings: CollectorSettings): Webhook {
  return {
    name: "collector-rbac",
    path: "/validate-opentelemetry-io-v1beta1-opentelemetrycollector",
    type: "validating",
    rules: [
      {
        apiGroups: [groupOf(OpenTelemetryCollector)],
        apiVersions: [versionOf(OpenTelemetryCollector)],
        resources: [OpenTelemetryCollector.plural],
        operations: ["CREATE", "UPDATE"],
      },
    ],
    fails: "closed",
    required: true,
    rights: [REVIEW_RIGHT],
    neededFor: "automatic RBAC",
    async review({ object, oldObject, userInfo: { username: user, ...identity } }, { client }) {
      if (!isGranted(settings, object.metadata.namespace ?? "")) return {};
      const [after, before] = [promised(object), promised(oldObject)];
      if (after.rights.length > MOST_RIGHTS)
        return { denial: `spec.config needs more than ${MOST_RIGHTS} rights. Divide it among several collectors.` };
      const held = before.account === after.account ? before.rights : [];
      const gained = after.rights.filter((right) => !held.some((each) => sameJson(each, right)));
      const lacked = await lackedRights(client, { user, ...identity }, gained);
      if (lacked.length === 0) return {};
      return {
        denial:
          `spec.config would let the ServiceAccount ${after.account} ${describeRights(lacked)} in every namespace, ` +
          `which ${user} may not do. Remove the components that need this, or have an administrator apply it.`,
      };
    },
  };
}
