// Asking the API server what somebody may do.
import type { Client } from "../../kube/client.ts";
import { tolerate } from "../../kube/errors.ts";
import type { PolicyRule, SubjectAccessReviewSpec } from "../../kube/generated/types.ts";
import { digest } from "../../kube/json.ts";
import { SubjectAccessReview } from "../../kube/kinds.ts";
import { manifest } from "../../kube/objects.ts";
import type { Report } from "../../runtime/controller.ts";

export const REVIEW_RIGHT: PolicyRule = {
  apiGroups: ["authorization.k8s.io"],
  resources: ["subjectaccessreviews"],
  verbs: ["create"],
};

/** One verb on one resource, in one namespace or in all. */
export interface Right {
  readonly verb: string;
  readonly group: string;
  /** As `pods` or `nodes/stats`. */
  readonly resource: string;
  readonly namespace?: string;
}

export type Subject = Pick<SubjectAccessReviewSpec, "user" | "groups" | "uid" | "extra">;

export function describeRight({ verb, group, resource, namespace }: Right): string {
  return `${verb} ${resource}${group && `.${group}`}${namespace ? ` in ${namespace}` : ""}`;
}

export function rightsIn(rules: readonly PolicyRule[], namespace?: string): Right[] {
  return distinctRights(
    rules.flatMap(({ apiGroups = [], resources = [], verbs }) =>
      apiGroups.flatMap((group) =>
        resources.flatMap((resource) => verbs.map((verb) => ({ verb, group, resource, namespace }))),
      ),
    ),
  );
}

export function distinctRights(rights: readonly Right[]): Right[] {
  return [...new Map(rights.map((right) => [JSON.stringify(right), right])).values()];
}

/** Those of `wanted` that are not, word for word, among `held`. */
export function rightsBeyond(held: readonly Right[], wanted: readonly Right[]): Right[] {
  const known = new Set(held.map((right) => JSON.stringify(right)));
  return wanted.filter((right) => !known.has(JSON.stringify(right)));
}

const MOST_RIGHTS_NAMED = 12;

export function describeRights(rights: readonly Right[]): string {
  const hidden = rights.length - MOST_RIGHTS_NAMED;
  return rights.slice(0, MOST_RIGHTS_NAMED).map(describeRight).join(", ") + (hidden > 0 ? ` and ${hidden} more` : "");
}

export async function lackedRights(client: Client, subject: Subject, rights: readonly Right[]): Promise<Right[]> {
  const reviews = await Promise.all(
    rights.map(({ resource: path, ...right }) => {
      const [resource, ...rest] = path.split("/");
      const resourceAttributes = { ...right, resource, subresource: rest.join("/") };
      const review = manifest(SubjectAccessReview, {
        metadata: { name: "" },
        spec: { ...subject, resourceAttributes },
      });
      return client.create(SubjectAccessReview, review);
    }),
  );
  return rights.filter((_, i) => !reviews[i]?.status?.allowed);
}

/** What a workload's ServiceAccount must be allowed. */
export interface Needs {
  readonly namespace: string;
  readonly account: string;
  readonly rights: readonly Right[];
}

const FIRST_RECHECK_MS = 15_000;
const LAST_RECHECK_MS = 10 * 60_000;

interface Answer {
  readonly lacked: readonly Right[];
  readonly askedAt: number;
  readonly lastsMs: number;
}

/**
 * Warns of the rights that a ServiceAccount lacks. Each right costs a request and a rollout brings many passes, so
 * answers are remembered, and a lasting lack is checked ever less often.
 */
export class RightsAudit {
  /** Oldest first. */
  readonly #answers = new Map<string, Answer>();

  async report(client: Client, needs: Needs): Promise<Report<never>> {
    const { lacked, askedAt, lastsMs } = await this.#answer(client, needs);
    if (lacked.length === 0) return {};
    const problem = `is ${needs.account}, which may not ${describeRights(lacked)}`;
    const remedy = "Bind it to a role that allows this.";
    const recheckInMs = askedAt + lastsMs - performance.now();
    return { warnings: [{ field: "spec.serviceAccount", problem, remedy }], recheckInMs };
  }

  async #answer(client: Client, needs: Needs): Promise<Answer> {
    const askedAt = performance.now();
    for (const [key, old] of this.#answers) {
      if (askedAt - old.askedAt < 2 * LAST_RECHECK_MS) break;
      this.#answers.delete(key);
    }
    const key = digest(needs);
    const known = this.#answers.get(key);
    if (known && askedAt < known.askedAt + known.lastsMs) return known;
    const subject = {
      user: `system:serviceaccount:${needs.namespace}:${needs.account}`,
      groups: ["system:serviceaccounts", `system:serviceaccounts:${needs.namespace}`, "system:authenticated"],
    };
    // An operator that is confined to namespaces may not ask, and then has nothing to say.
    const lacked = (await lackedRights(client, subject, needs.rights).catch(tolerate(403))) ?? [];
    const wait = known?.lacked.length ? Math.min(2 * known.lastsMs, LAST_RECHECK_MS) : FIRST_RECHECK_MS;
    const answer = { lacked, askedAt, lastsMs: lacked.length > 0 ? wait : LAST_RECHECK_MS };
    this.#answers.delete(key);
    this.#answers.set(key, answer);
    return answer;
  }
}
