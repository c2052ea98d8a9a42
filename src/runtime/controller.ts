// The contract between the runtime and a feature's controllers.
import type { Client } from "../kube/client.ts";
import type { PolicyRule } from "../kube/generated/types.ts";
import type { Kind, KubeObject, ObjectKey } from "../kube/objects.ts";
import type { Condition, Custom, Resource } from "./api/resource.ts";
import type { Logger } from "./log.ts";
import type { Material } from "./material.ts";
import type { Problem } from "./problems.ts";
import type { OwnerView, View } from "./view.ts";

/** A child with options. A bare object is a child with none. */
export interface ChildSpec {
  readonly object: KubeObject;
  /**
   * - `owned`, the default: deleted when a plan no longer has it, and with its owner.
   * - `unpruned`: deleted only with its owner.
   * - `retained`: never deleted. A later resource of the same name finds it again.
   */
  readonly lifetime?: "owned" | "unpruned" | "retained";
  /**
   * What to do if the object already exists and no living controller owns it.
   * - `labelled`, the default: adopt it if it has the labels that we would give it, else report it.
   * - `adopt`: adopt it whatever its labels.
   * - `respect`: it is the user's own. Leave it as it is, and say nothing.
   */
  readonly ifUnowned?: "labelled" | "adopt" | "respect";
  /** Delete and create it again if the API server refuses a change to an immutable field. */
  readonly recreate?: boolean;
  /** For a Secret: what the runtime should make, keep and renew in it, beside any `data` that the object has. */
  readonly material?: Material;
}

export type Child = KubeObject | ChildSpec;

export type ConditionSpec = Pick<Condition, "type" | "status" | "reason" | "message">;

/** Becomes the `Ready` condition, with `Reconciling` while `waiting` or `failing`, and `Stalled` while `stalled`. */
export interface Readiness {
  /** `failing` is tried again with backoff; the others only when something changes, or after `recheckInMs`. */
  readonly state: "ready" | "waiting" | "failing" | "stalled";
  readonly reason: string;
  readonly message: string;
}

/** What to say about a resource. Of several reports, later ones override earlier ones field by field and by condition type. */
export interface Report<Status> {
  /** Ready, with reason `Reconciled`, unless some report says otherwise. */
  readonly readiness?: Readiness;
  /** Every field of the status that is to stay: one that no report of a successful pass gives is removed. */
  readonly status?: Partial<Status>;
  /** The kind's own conditions. One that no report gives is removed. */
  readonly conditions?: readonly ConditionSpec[];
  /** They go into a `Warning` condition, and `render` prints them. */
  readonly warnings?: readonly Problem[];
  /** Look again after this long even if nothing changes. The shortest wins. */
  readonly recheckInMs?: number;
}

export interface Plan<Status, Intent = undefined> extends Report<Status> {
  /** Applied in order, so put what a Pod mounts before the workload. Children that are not listed are pruned. */
  readonly children?: readonly Child[];
  /** Existing children that are neither applied nor pruned, such as earlier versions of a config. */
  readonly keep?: readonly KubeObject[];
  /**
   * A plan is made again when applying it changes a child that it read. Set this to save that round, where the second
   * plan is sure to equal the first.
   */
  readonly final?: boolean;
  /** Handed to `sync`. */
  readonly intent?: Intent;
  /** Runs after the children were applied, and sees them as they now are. `render` does not run it. */
  report?(view: OwnerView): Report<Status>;
}

/** What a step that has effects is given. */
export interface Effects<V extends View = OwnerView> {
  /** Refuses to write once this replica has lost the resource. */
  readonly client: Client;
  readonly log: Logger;
  /** Aborts at shutdown. */
  readonly signal: AbortSignal;
  /** Runs a pure function of the view, as often as it takes for everything that it reads to be loaded. */
  read<T>(reader: (view: V) => T): Promise<T>;
  /** Throws if this replica has lost the resource. Call it just before every request to an outside system. */
  guard(): void;
}

export interface ReconcileEffects extends Effects {
  /**
   * Runs slow outside work in a named lane, such as one for each server. Each lane has its own limit on concurrency,
   * fresh edits go first, and a pass that has to wait gives up its worker, so a slow lane delays no other resource.
   */
  inLane<T>(lane: string, work: () => Promise<T>): Promise<T>;
  /**
   * Waits for the work, unless the resource is queued again first. Then it rejects so that the pass ends with no status
   * and the next begins, while the work goes on: the controller must keep the two from clashing.
   */
  unlessSuperseded<T>(work: Promise<T>): Promise<T>;
  /** Records a Kubernetes Event on the resource. */
  event(type: "Normal" | "Warning", reason: string, message: string): void;
}

/** Why a pass did not finish. */
export interface Failure extends Readiness {
  readonly problems: readonly Problem[];
}

export interface Finalizer<R> {
  readonly name: string;
  /** Whether the resource should carry the finalizer. It is added before anything is applied. Default: always. */
  needed?(resource: R): boolean;
  /**
   * Cleans up outside the cluster; throw to be tried again. The object is as stored, so its spec may be invalid.
   * Afterwards the runtime deletes the children that an owner reference cannot cover, and lets the object go.
   */
  run?(object: Custom, effects: ReconcileEffects): Promise<void>;
}

/**
 * One pass is: `observe`, `plan`, apply and prune, `sync`, `plan.report`, and one status write if it differs.
 * Any step may throw a `Refusal` or `Waiting`. Any other error is retried with backoff, and its message goes into the
 * status, so it must hold no secret.
 */
export interface Controller<Spec = unknown, Status = unknown, Observed = unknown, Intent = unknown> {
  readonly resource: Resource<Spec, Status>;
  /** The kinds that the view may show, beyond the resource's own and those it owns. */
  readonly reads?: readonly Kind[];
  /** The kinds of its children. */
  readonly owns?: readonly Kind[];
  /** Rights that its effects need, beyond those that follow from `reads` and `owns`. */
  readonly rights?: readonly PolicyRule[];
  /** Reads outside the cluster. In `render` it is skipped, and `plan` gets undefined. */
  observe?(resource: Custom<Spec, Status>, effects: ReconcileEffects): Promise<Observed>;
  /** Pure: it may run many times in a pass. */
  plan(resource: Custom<Spec, Status>, view: OwnerView, observed: Observed | undefined): Plan<Status, Intent>;
  /** Writes outside the cluster. It runs if the plan has an intent. */
  sync?(resource: Custom<Spec, Status>, intent: Intent, effects: ReconcileEffects): Promise<Report<Status>>;
  /** The kind's own conditions, and changes to its status, for a pass that failed. By default both stay as they were. */
  onFailure?(object: Custom<unknown, Status>, failure: Failure): Pick<Report<Status>, "conditions" | "status">;
  readonly finalizer?: Finalizer<Custom<Spec, Status>>;
  /** True if nothing at all may be written for this object, status included. The label `signalbox.dev/manage` overrides it. */
  ignores?(object: Custom): boolean;
  /** A status field that is set to the time whenever anything else in the status changes. */
  readonly stampField?: keyof Status & string;
  /**
   * For a cluster-scoped kind: while no object has this name, plan as if one with an empty spec did. Children then
   * carry no owner reference, so that they outlast the deletion of a real one.
   */
  readonly impliedName?: string;
  /**
   * - absent: the kind is split over shards, each object by itself.
   * - `partitionWith`: under automatic sharding, a new object joins the partition of the object that this names.
   * - `whole`: the kind is not split. Its objects go to the shard that holds `anchor`, or would hold it without labels.
   */
  readonly sharding?:
    | { partitionWith(object: Custom, view: View): ObjectKey | undefined }
    | { readonly whole: { readonly anchor: Kind; readonly name: string } };
}

/** Infers a controller's types from its resource and steps. */
export function defineController<Spec, Status, Observed = undefined, Intent = undefined>(
  controller: Controller<Spec, Status, Observed, Intent>,
): Controller {
  return controller as unknown as Controller;
}
