// The webhook that keeps automatic RBAC from being a way up: it seals rights only for a user who holds them.
import { sameJson } from "../../../kube/json.ts";
import { groupOf, type KubeObject, versionOf } from "../../../kube/objects.ts";
import type { Webhook } from "../../../runtime/feature.ts";
import { describeRights, lackedRights, REVIEW_RIGHT, rightsBeyond, rightsIn } from "../../../workloads/otel/rights.ts";
import { mapAt, parseConfig, valueAt } from "../api/config.ts";
import { OpenTelemetryCollector } from "../api/resource.ts";
import type { CollectorSettings } from "../settings.ts";
import {
  APPROVAL_KINDS,
  accountOf,
  approvedRights,
  boundRights,
  type Claim,
  isGranted,
  REVIEW_WEBHOOK,
  REVIEWED,
  sealOf,
} from "./grant.ts";
import { rulesOf } from "./rules.ts";

/** Each is one request to the API server, and admission has ten seconds. */
const MOST_RIGHTS = 500;

/**
 * Faults outside the config are overlooked, since a write that this webhook does not see, such as one to the scale
 * subresource, might mend them.
 */
function claimOf(object: KubeObject, namespace: string): Claim {
  const config = parseConfig(mapAt(object, "spec", "config"));
  return {
    metadata: { ...object.metadata, name: object.metadata.name ?? "", namespace },
    account: String(valueAt(object, "spec", "serviceAccount") ?? ""),
    rights: config.ok ? rightsIn(rulesOf(config.value)) : [],
  };
}

function withSeal(object: KubeObject, seal: string | undefined): KubeObject {
  const { [REVIEWED]: _, ...others } = object.metadata.annotations ?? {};
  return { ...object, metadata: { ...object.metadata, annotations: { ...others, ...(seal && { [REVIEWED]: seal }) } } };
}

export function grantReview(settings: CollectorSettings): Webhook {
  return {
    name: REVIEW_WEBHOOK,
    path: "/review-collector-rights",
    type: "mutating",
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
    reads: APPROVAL_KINDS,
    rights: [REVIEW_RIGHT],
    neededFor: "automatic RBAC",
    async review({ object, oldObject, namespace = "", userInfo: { username: user, ...identity } }, { client, read }) {
      const written = object.metadata.annotations?.[REVIEWED];
      const asks = written !== undefined && written !== oldObject?.metadata.annotations?.[REVIEWED];
      const after = claimOf(object, namespace);
      if (!isGranted(settings, namespace) || after.rights.length === 0)
        return asks ? { object: withSeal(object, undefined) } : {};
      const old = oldObject ? claimOf(oldObject, namespace) : undefined;
      const before = old?.account === after.account ? old : undefined;
      // Controllers, this one included, write metadata with rights of their own. That approves nothing.
      if (!asks && sameJson(before?.rights, after.rights)) return {};
      if (after.rights.length > MOST_RIGHTS)
        return { denial: `spec.config needs more than ${MOST_RIGHTS} rights. Divide it among several collectors.` };
      const { held, seal } = await read((view) => ({
        held: [...(before ? approvedRights(before, view) : []), ...(old ? boundRights(after, view) : [])],
        seal: sealOf(after, view),
      }));
      const lacked = await lackedRights(client, { user, ...identity }, rightsBeyond(held, after.rights));
      if (lacked.length === 0) return { object: withSeal(object, seal) };
      // Anyone may ask for less than before, though what remains is still not approved.
      if (!asks && before && rightsBeyond(before.rights, after.rights).length === 0) return {};
      return {
        denial:
          `spec.config would let the ServiceAccount ${accountOf(after)} ${describeRights(lacked)} in every namespace, ` +
          `which ${user} may not do. Remove the components that need this, or have an administrator apply it.`,
      };
    },
  };
}
