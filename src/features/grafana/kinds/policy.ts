import { compareText } from "../../../kube/json.ts";
import { keyOf } from "../../../kube/objects.ts";
import { defineController } from "../../../runtime/controller.ts";
import { type Problem, Refusal } from "../../../runtime/problems.ts";
import { GrafanaNotificationPolicy, GrafanaNotificationPolicyRoute } from "../api/alerting.ts";
import { equivalent } from "../content/compare.ts";
import { defineContent } from "../content/kind.ts";
import { receiversAdmit } from "../content/targets.ts";
import { withComparableTimings } from "./durations.ts";
import { assemble, checkRoute, type Tree } from "./route-tree.ts";

const POLICIES = "/api/v1/provisioning/policies";
const NOT_AT_THE_ROOT = [
  "continue",
  "match_re",
  "matchers",
  "object_matchers",
  "mute_time_intervals",
  "active_time_intervals",
] as const;

/** Grafana sorts a route's matchers, and adds its provenance. */
function comparable(tree: Tree): unknown {
  return {
    ...withComparableTimings(tree),
    provenance: undefined,
    object_matchers: tree.object_matchers?.map((matcher) => JSON.stringify(matcher)).sort(compareText),
    routes: tree.routes?.map(comparable),
  };
}

export const notificationPolicy = defineContent({
  resource: GrafanaNotificationPolicy,
  noun: "NotificationPolicy",
  reads: [GrafanaNotificationPolicyRoute],
  desire({ spec, metadata: { namespace = "" } }, view, { services }) {
    const misplaced = NOT_AT_THE_ROOT.filter((key) => !equivalent(spec.route[key], undefined));
    if (misplaced.length > 0) {
      const remedy = "Move it to a child route.";
      throw new Refusal(
        misplaced.map((key) => ({ field: `spec.route.${key}`, problem: "is not allowed at the root", remedy })),
      );
    }
    const everywhere = spec.allowCrossNamespaceImport && services.settings.policy.trusts(namespace);
    const scope = {
      namespace: everywhere ? undefined : namespace,
      admits: (other: string) =>
        other === namespace || receiversAdmit(view, { ...spec, namespace }, other, services.settings.policy),
    };
    const { tree, discovered, looping, warnings } = assemble(view, spec.route, scope);
    const message = `These routes select one of their own ancestors, which is left out below them: ${looping.slice(0, 10).join(", ")}.`;
    const loop = { type: "NotificationPolicyLoopDetected", status: "True", reason: "LoopDetected", message } as const;
    return {
      desired: { id: "the policy tree", tree, editable: spec.editable ?? true },
      status: { discoveredRoutes: discovered.length > 0 ? discovered : undefined },
      conditions: looping.length > 0 ? [loop] : [],
      warnings,
    };
  },
  incumbent({ metadata }, { policyHolder }, view) {
    const [namespace, name, uid] = policyHolder?.split("/") ?? [];
    const holder = name ? view.get(GrafanaNotificationPolicy, { namespace, name })?.metadata : undefined;
    return holder && holder.uid === uid && uid !== metadata.uid ? keyOf(holder) : undefined;
  },
  find: (api) => api.get<Tree>(POLICIES),
  matches: ({ tree }, live) => equivalent(comparable(live), comparable(tree)),
  isBlank: ({ tree }, live) =>
    live.receiver !== tree.receiver || (live.routes?.length ?? 0) < (tree.routes?.length ?? 0),
  write: (_, { tree, editable }, __, { api }) => api.send("PUT", POLICIES, tree, { editable }),
  remove: (_, { api }) => api.delete(POLICIES),
});

/** A route is applied by the policies that select it. This only says whether it is valid. */
export const policyRouteController = defineController({
  resource: GrafanaNotificationPolicyRoute,
  plan({ spec }) {
    const warnings: Problem[] = [];
    checkRoute(spec, ["spec"], warnings);
    return { warnings };
  },
});
