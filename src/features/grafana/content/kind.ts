// What each kind of content supplies to the cycle that they all share.
import type { PolicyRule } from "../../../kube/generated/types.ts";
import type { Kind } from "../../../kube/objects.ts";
import type { Custom, Resource } from "../../../runtime/api/resource.ts";
import type { ReconcileEffects, Report } from "../../../runtime/controller.ts";
import type { View } from "../../../runtime/view.ts";
import type { Placement } from "../api/common.ts";
import type { GrafanaApi } from "../client/api.ts";
import type { Services } from "../services.ts";
import type { Receipt } from "./ledger.ts";
import type { Target } from "./targets.ts";

/** Content picks its instances by a selector, or one by name. */
export type ContentSpec = Partial<Placement> & {
  readonly instanceName?: string;
  readonly plugins?: readonly unknown[];
};

export interface Desired {
  readonly id: string;
  /** Given where a comparison could miss a change to the spec. When it changes, the thing is written again. */
  readonly revision?: string;
}

/** One resource's dealings with one instance. */
export interface Call {
  readonly api: GrafanaApi;
  readonly target: Target;
  readonly object: Custom;
  readonly effects: ReconcileEffects;
  /** What the resource put there before. */
  readonly previous: Receipt | undefined;
  /** Another resource of this kind that has put a thing with this id there, or is about to. */
  holderOf(id: string): Promise<Custom | undefined>;
  /** Asks once for all the passes of the next few seconds. */
  shared<T>(question: string, ask: () => Promise<T>): Promise<T>;
  /** Says that the shared answers may be out of date. */
  forgetShared(): void;
  /** Has all of the instance's content checked again. */
  recheckAll(): void;
}

/** What one instance adds to the resource's report. */
export interface Extras<Status> extends Pick<Report<Status>, "status" | "conditions" | "warnings"> {
  readonly shared?: boolean;
}

export interface ContentKind<Spec extends ContentSpec, Status, D extends Desired, Live, Observed = undefined> {
  readonly resource: Resource<Spec, Status>;
  /** As in the condition `DashboardSynchronized`. */
  readonly noun: string;
  readonly reads?: readonly Kind[];
  readonly rights?: readonly PolicyRule[];
  observe?(resource: NoInfer<Custom<Spec, Status>>, effects: ReconcileEffects, services: Services): Promise<Observed>;
  /** Pure. Whatever should cause a new look at Grafana must be in `desired`, as JSON. */
  desire(
    resource: Custom<Spec, Status>,
    view: View,
    context: { readonly observed: Observed | undefined; readonly services: Services },
  ): Omit<Report<Status>, "readiness"> & { readonly desired: D };
  /** For an id that differs between instances. */
  identify?(desired: D, target: Target): string;
  /** A resource that grafana-operator gave this instance to, and that therefore goes first. */
  incumbent?(resource: Custom, target: Target, view: View): string | undefined;

  /** The thing under its id. Probes use it too, to see whether the instance was wiped. */
  find(api: GrafanaApi, id: string, desired: D, target: Target): Promise<Live | undefined>;
  /** The id of an existing thing that the resource should take instead of making a second one. */
  findNamesake?(desired: D, call: Call): Promise<string | undefined>;
  /** `untouched` says that neither the revision nor the stamp changed since the last write. */
  matches(desired: D, live: Live, call: Call & { readonly untouched: boolean }): boolean | Promise<boolean>;
  /** Something that Grafana changes on every save. */
  stamp?(live: Live): string | number | undefined;
  /** Whether `matches` had to take secrets on trust. */
  hidesSecrets?(desired: D, live: Live): boolean;
  /** Names the parts of it that the resource does not list, and that writing would destroy. */
  foreignParts?(desired: D, live: Live, call: Call): readonly string[] | Promise<readonly string[]>;
  /** For a thing that every instance has from the start: whether it looks as if we had never written it. */
  isBlank?(desired: D, live: Live): boolean;
  /** Creates or updates, and resolves to the new stamp if the kind has them. */
  write(id: string, desired: D, live: Live | undefined, call: Call): Promise<unknown>;
  /** Runs once the thing is as desired. */
  finish?(id: string, desired: D, call: Call): Promise<Extras<Status>>;
  /** Takes back the access that `finish` gave out, for a thing that outlives the resource. */
  unshare?(id: string, call: Call): Promise<void>;
  /** Succeeds if the thing is gone already. */
  remove(id: string, call: Call): Promise<void>;
}

export type AnyContentKind = ContentKind<ContentSpec, unknown, Desired, unknown, unknown>;

/** Infers a kind's types from its resource and steps. */
export function defineContent<Spec extends ContentSpec, Status, D extends Desired, Live, Observed = undefined>(
  kind: ContentKind<Spec, Status, D, Live, Observed>,
): AnyContentKind {
  return kind as unknown as AnyContentKind;
}
