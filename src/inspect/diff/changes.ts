// What would happen to each child. The API server works it out, in dry runs.
import type { Client } from "../../kube/client.ts";
import { ApiError } from "../../kube/errors.ts";
import { type Deployment, Pod, type Secret } from "../../kube/kinds.ts";
import { describe, type Kind, type KubeObject } from "../../kube/objects.ts";
import { formatSelector, fromLabelSelector } from "../../kube/selectors.ts";
import type { ChildSpec } from "../../runtime/controller.ts";
import { belongsTo, formerFields, objectionTo } from "../../runtime/reconcile/adoption.ts";
import { type Owner, ownedKind } from "../../runtime/reconcile/ownership.ts";
import { type FieldChange, fieldChanges, withoutAbandoned } from "./fields.ts";

const WORKLOADS = new Set(["Deployment", "StatefulSet", "DaemonSet"]);

export interface Change {
  readonly action: "create" | "update" | "replace" | "delete" | "blocked" | "refused";
  readonly object: string;
  /** Absent for a resource that is itself edited. */
  readonly owner?: string;
  readonly fields?: readonly FieldChange[];
  /** The Pods that would be restarted or removed. */
  readonly pods?: readonly string[];
  /** Why it is blocked or refused. */
  readonly why?: string;
}

async function podsOf(client: Client, workload: KubeObject): Promise<string[] | undefined> {
  const selector = WORKLOADS.has(workload.kind) && (workload as Deployment).spec?.selector;
  if (!selector) return undefined;
  const options = {
    namespace: workload.metadata.namespace,
    labelSelector: formatSelector(fromLabelSelector(selector)),
    metadataOnly: true,
  };
  return (await client.list(Pod, options)).map(({ metadata }) => metadata.name);
}

/** The object as the server would store it, once a takeover has also dropped whatever only the old operator set. */
async function outcomeOf(client: Client, kind: Kind, wanted: KubeObject, live: KubeObject): Promise<KubeObject> {
  const merged = await client.apply(kind, wanted, { dryRun: true });
  const abandoned = formerFields(live);
  if (!abandoned || !WORKLOADS.has(wanted.kind)) return merged;
  // Creating a twin shows which of the old fields are only the server's defaults, and so would come straight back.
  const metadata = { ...wanted.metadata, name: "", generateName: "signalbox-diff-" };
  const twin = await client.create(kind, { ...wanted, metadata }, { dryRun: true });
  return { ...(withoutAbandoned(merged, abandoned, twin) as KubeObject), metadata: merged.metadata };
}

/** Undefined if nothing but our own bookkeeping would change. */
export async function changeTo(client: Client, owner: Owner, child: ChildSpec): Promise<Change | undefined> {
  const kind = ownedKind(owner.controller, child.object);
  const about = { object: describe(child.object), owner: describe(owner.object) };
  const live = await client.get(kind, child.object.metadata);
  if (!live) return { action: "create", ...about };
  if (child.ifUnowned === "respect" && !belongsTo(owner, live)) return undefined;
  const objection = objectionTo(owner, child, live);
  if (objection) return { action: "blocked", ...about, why: `It ${objection}.` };

  const generated = child.material && { data: { ...(live as Secret).data, ...(child.object as Secret).data } };
  const wanted = { ...child.object, ...generated, metadata: { ...child.object.metadata, ownerReferences: undefined } };
  try {
    const fields = fieldChanges(live, await outcomeOf(client, kind, wanted, live));
    const restarts = fields.some(({ field }) => field.startsWith("spec.template"));
    return fields.length > 0
      ? { action: "update", ...about, fields, pods: restarts ? await podsOf(client, live) : undefined }
      : undefined;
  } catch (error) {
    if (!(error instanceof ApiError) || error.code !== 422) throw error;
    return child.recreate
      ? { action: "replace", ...about, pods: await podsOf(client, live) }
      : { action: "blocked", ...about, why: error.message };
  }
}

export async function deletionOf(client: Client, owner: Owner, live: KubeObject): Promise<Change> {
  return { action: "delete", object: describe(live), owner: describe(owner.object), pods: await podsOf(client, live) };
}
