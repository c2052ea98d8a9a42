// The instances that content goes to, reduced to what content depends on.
import { keyOf, parseKey } from "../../../kube/objects.ts";
import { fromLabelSelector } from "../../../kube/selectors.ts";
import { parsed } from "../../../runtime/api/parse.ts";
import { conditionOf } from "../../../runtime/api/resource.ts";
import type { Policy } from "../../../runtime/feature.ts";
import { Refusal } from "../../../runtime/problems.ts";
import type { View } from "../../../runtime/view.ts";
import { GRAFANA_READY, Grafana } from "../api/grafana.ts";
import { accessTo } from "../client/access.ts";
import type { Access } from "../client/api.ts";
import { type Exporter, mayImport } from "../tenancy.ts";
import type { ContentSpec } from "./kind.ts";

const POLICY_HOLDER = "operator.grafana.com/applied-notificationpolicy";

export interface Target {
  /** `namespace/name` */
  readonly key: string;
  readonly uid: string | undefined;
  readonly external: boolean;
  /** Absent while the instance is not ready. */
  readonly access?: Access;
  readonly tenantNamespace: string;
  readonly homeDashboardUid?: string;
  readonly policyHolder?: string;
}

interface Candidate {
  readonly key: string;
  readonly contentNamespaces?: readonly string[];
}

function selected(view: View, namespace: string, selector: string): Candidate[] {
  return view
    .list(Grafana, { namespace: namespace || undefined, selector: fromLabelSelector(JSON.parse(selector)) })
    .filter(({ metadata }) => !metadata.deletionTimestamp)
    .map(({ metadata, spec }) => ({ key: keyOf(metadata), contentNamespaces: spec?.contentNamespaces }));
}

/** Whether every instance that some content goes to would also take content from another namespace. */
export function receiversAdmit(
  view: View,
  content: Exporter & Pick<ContentSpec, "instanceSelector">,
  other: string,
  policy: Policy,
): boolean {
  const willing = { namespace: other, allowCrossNamespaceImport: true, instanceNamespaces: ["*"] };
  return view
    .derive(selected, "", JSON.stringify(content.instanceSelector))
    .map(({ key, contentNamespaces }) => ({ namespace: parseKey(key).namespace ?? "", contentNamespaces }))
    .every((instance) => !mayImport(content, instance, policy) || mayImport(willing, instance, policy));
}

export class Targets {
  readonly #policy: Policy;

  constructor(policy: Policy) {
    this.#policy = policy;
  }

  /** The keys of the instances that the content selects and may use, and how many more it may not. */
  matching(view: View, namespace: string, spec: ContentSpec): { keys: string[]; barred: number } {
    if (spec.instanceName !== undefined) {
      const key = keyOf({ namespace, name: spec.instanceName });
      return { keys: this.get(view, key) ? [key] : [], barred: 0 };
    }
    const scope = spec.allowCrossNamespaceImport ? "" : namespace;
    const candidates = spec.instanceSelector ? view.derive(selected, scope, JSON.stringify(spec.instanceSelector)) : [];
    const content = { ...spec, namespace };
    const keys = candidates
      .filter(({ key, contentNamespaces }) =>
        mayImport(content, { namespace: parseKey(key).namespace ?? "", contentNamespaces }, this.#policy),
      )
      .map(({ key }) => key);
    return { keys, barred: candidates.length - keys.length };
  }

  /** Undefined if the instance is gone, or going. */
  get(view: View, key: string): Target | undefined {
    return view.derive(this.#describe, key);
  }

  readonly #describe = (view: View, key: string): Target | undefined => {
    const object = view.get(Grafana, parseKey(key));
    if (!object || object.metadata.deletionTimestamp) return undefined;
    const { metadata, spec } = object;
    const grafana = parsed(Grafana, object);
    return {
      key,
      uid: metadata.uid,
      external: spec?.external !== undefined,
      access: grafana.ok ? this.#access(view, grafana.value) : undefined,
      tenantNamespace: spec?.external?.tenantNamespace ?? "default",
      homeDashboardUid: spec?.preferences?.homeDashboardUid,
      policyHolder: metadata.annotations?.[POLICY_HOLDER],
    };
  };

  #access(view: View, grafana: Grafana): Access | undefined {
    const { adminUrl, stage, stageStatus } = grafana.status ?? {};
    const complete = stage === "complete" && stageStatus === "success";
    if (!adminUrl || !(complete || conditionOf(grafana, GRAFANA_READY)?.status === "True")) return undefined;
    // Until the status follows an edit, new credentials must not go to the old address.
    if (grafana.spec.external && grafana.spec.external.url !== adminUrl) return undefined;
    try {
      return accessTo(view, grafana, adminUrl, this.#policy);
    } catch (error) {
      // The Grafana's own status says what is wrong.
      if (error instanceof Refusal) return undefined;
      throw error;
    }
  }
}
