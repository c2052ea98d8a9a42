// The cycle that every kind of content goes through: match, apply, compare, report and finalize.
import { messageOf } from "../../../kube/errors.ts";
import { digest } from "../../../kube/json.ts";
import { ConfigMap, Secret } from "../../../kube/kinds.ts";
import { keyOf, type ObjectKey, parseKey } from "../../../kube/objects.ts";
import { parseDuration } from "../../../kube/time.ts";
import { parsed } from "../../../runtime/api/parse.ts";
import { type Custom, conditionOf } from "../../../runtime/api/resource.ts";
import {
  type Controller,
  defineController,
  type Plan,
  type Readiness,
  type ReconcileEffects,
  type Report,
} from "../../../runtime/controller.ts";
import { type Problem, Refusal, Waiting } from "../../../runtime/problems.ts";
import type { View } from "../../../runtime/view.ts";
import { Grafana } from "../api/grafana.ts";
import type { Access } from "../client/api.ts";
import type { Witness } from "../client/monitor.ts";
import type { Services } from "../services.ts";
import { Claims, holders, winnerOver } from "./claims.ts";
import { type Converged, converge, retire } from "./converge.ts";
import type { AnyContentKind, Call, ContentSpec, Desired, Extras } from "./kind.ts";
import { EVERY_MATCH, ledgerConditions, ledgerText, type Receipt, readLedger } from "./ledger.ts";
import { failureCondition, noMatchReport, type Outcome, outcomeReport, synchronizedType } from "./report.ts";
import type { Target, Targets } from "./targets.ts";

/** grafana-operator's, so that either operator can finish what the other began. */
const FINALIZER = "operator.grafana.com/finalizer";
/** Resyncs come up to this much early, so that those which began together drift apart. */
const JITTER = 0.1;
const SHORTEST_RESYNC_MS = 1000;

type Content = Custom<ContentSpec, { uid?: string }>;

/** What a pass is to do for one instance. */
interface Errand {
  readonly target: Target;
  readonly id: string;
  readonly previous: Receipt | undefined;
  /** The resource that has this id there instead. */
  readonly winner: string | undefined;
  /** Anything besides the target and the desired state whose change calls for a new look. */
  readonly circumstances: unknown;
}

interface Intent {
  readonly desired: Desired;
  readonly errands: readonly Errand[];
  /** For instances that no longer match. What is there stays until the resource is deleted. */
  readonly strays: readonly Receipt[];
}

/** The last successful look at one instance, which spares it when a pass is for the sake of another. */
interface Visit extends Witness {
  readonly fingerprint: string;
  readonly dueAt: number;
  readonly extras: Extras<unknown>;
}

const NOT_READY: Readiness = { state: "waiting", reason: "InstanceNotReady", message: "it is not ready" };

const ownerOf = ({ metadata }: Custom): string => metadata.uid ?? keyOf(metadata);

class Cycle {
  readonly #kind: AnyContentKind;
  readonly #services: Services;
  readonly #targets: Targets;
  readonly #claims: Claims;
  /** Receipts that a status write may have failed to record, by owner. They count while the ledger is unchanged. */
  readonly #unrecorded = new Map<string, { readonly ledger: string; readonly receipts: readonly Receipt[] }>();

  constructor(kind: AnyContentKind, services: Services, targets: Targets) {
    this.#kind = kind;
    this.#services = services;
    this.#targets = targets;
    this.#claims = new Claims(kind.resource);
  }

  receipts(object: Custom<unknown, { uid?: string }>): readonly Receipt[] {
    const ledger = ledgerText(object);
    const unrecorded = this.#unrecorded.get(ownerOf(object));
    if (unrecorded?.ledger === ledger) return unrecorded.receipts;
    const inherited = !ledger && conditionOf(object, synchronizedType(this.#kind.noun))?.status === "True";
    return inherited ? [{ instance: EVERY_MATCH, id: object.status?.uid ?? "" }] : readLedger(object);
  }

  plan(resource: Content, view: View, observed: unknown): Plan<unknown, Intent> {
    const receipts = this.receipts(resource);
    if (resource.spec.suspend) return suspended(resource, receipts);
    const { desired, ...report } = this.#kind.desire(resource, view, { observed, services: this.#services });
    const { keys, barred } = this.#targets.matching(view, resource.metadata.namespace ?? "", resource.spec);
    const byInstance = new Map(receipts.map((receipt) => [receipt.instance, receipt]));
    const errands = keys
      .flatMap((key) => this.#targets.get(view, key) ?? [])
      .map((target) => this.#errand(resource, desired, target, byInstance, view));
    for (const key of [...keys, EVERY_MATCH]) byInstance.delete(key);
    const strays = [...byInstance.values()].filter(({ instance }) => this.#targets.get(view, instance));
    const warnings = [...(report.warnings ?? []), ...pluginWarnings(resource.spec, errands)];
    if (errands.length > 0) return { ...report, warnings, intent: { desired, errands, strays } };
    const { readiness, conditions } = noMatchReport(barred);
    const flagged = "NoMatchingInstances" in (this.#kind.resource.status?.shape ?? {});
    return {
      ...report,
      readiness,
      status: { ...report.status, ...(flagged && { NoMatchingInstances: true }) },
      conditions: [...(report.conditions ?? []), ...conditions, ...ledgerConditions(strays)],
    };
  }

  #errand(resource: Content, desired: Desired, target: Target, receipts: Map<string, Receipt>, view: View): Errand {
    const id = this.#kind.identify?.(desired, target) ?? desired.id;
    const recorded = receipts.get(target.key);
    const inherited = receipts.get(EVERY_MATCH);
    const previous = recorded ?? (inherited && { instance: target.key, id: inherited.id || id });
    const rivals = this.#claims.rivals(view, resource, target.key, id);
    const holds = recorded?.id === id;
    const incumbent = holds ? undefined : this.#kind.incumbent?.(resource, target, view);
    const winner = winnerOver(resource, holds, rivals) ?? incumbent;
    const resets = view.posted(this.#services.monitor.resets, target.key);
    return { target, id, previous, winner, circumstances: [rivals, resets] };
  }

  async sync(resource: Content, intent: Intent, effects: ReconcileEffects): Promise<Report<unknown>> {
    const { desired, errands, strays } = intent;
    const wanted = digest([desired, resource.spec.resyncPeriod]);
    const outcomes = await Promise.all(errands.map((errand) => this.#run(resource, desired, wanted, errand, effects)));
    const receipts = [...outcomes.flatMap(({ receipt }) => receipt ?? []), ...strays];
    const conditions = ledgerConditions(receipts);
    const ledger = ledgerText(resource);
    if (ledger === conditions.map(({ message }) => message).join(" ")) this.#unrecorded.delete(ownerOf(resource));
    else this.#unrecorded.set(ownerOf(resource), { ledger, receipts });
    const report = outcomeReport(this.#kind.noun, outcomes);
    return { ...report, conditions: [...(report.conditions ?? []), ...conditions] };
  }

  async #run(
    resource: Content,
    desired: Desired,
    wanted: string,
    errand: Errand,
    effects: ReconcileEffects,
  ): Promise<Outcome> {
    const { target, id, previous, winner } = errand;
    const { key: instance, access } = target;
    const witnesses = this.#services.monitor.witnesses(instance);
    const last = witnesses?.get(ownerOf(resource)) as Visit | undefined;
    if (winner || !access) witnesses?.delete(ownerOf(resource));
    if (winner) {
      const message = `${resource.kind} ${winner} has ${JSON.stringify(id)} there. Change or delete one of the two`;
      const receipt = previous?.id === id ? undefined : previous;
      return { instance, receipt, trouble: { state: "stalled", reason: "Conflict", message } };
    }
    if (!access) return { instance, receipt: previous, trouble: NOT_READY };
    const fingerprint = wanted + digest([target, errand.circumstances]);
    const dueInMs = (last?.dueAt ?? 0) - performance.now();
    if (previous && last?.standing && last.fingerprint === fingerprint && dueInMs > SHORTEST_RESYNC_MS / 10) {
      return { instance, receipt: previous, extras: last.extras, dueInMs };
    }
    return effects.inLane(instance, () => this.#visit(resource, desired, errand, access, fingerprint, effects));
  }

  async #visit(
    resource: Content,
    desired: Desired,
    { target, id, previous }: Errand,
    access: Access,
    fingerprint: string,
    effects: ReconcileEffects,
  ): Promise<Outcome> {
    const { monitor } = this.#services;
    const [instance, owner, key] = [target.key, ownerOf(resource), keyOf(resource.metadata)];
    let receipt = previous;
    try {
      const reserver = previous?.id === id ? key : this.#claims.reserve(instance, id, key);
      if (reserver !== key) throw new Error(`${resource.kind} ${reserver} is writing ${JSON.stringify(id)} there`);
      const result = await converge(this.#kind, id, desired, this.#call(resource, target, access, previous, effects), {
        onReceipt: (placed) => {
          receipt = placed;
        },
        onMissing: () => monitor.reportMissing(instance, owner),
      });
      const dueInMs = this.#resyncMs(resource) * (1 - JITTER * Math.random());
      monitor.witnesses(instance)?.set(owner, visitOf(this.#kind, result, desired, target, fingerprint, dueInMs));
      return { instance, ...result, dueInMs };
    } catch (error) {
      monitor.witnesses(instance)?.delete(owner);
      monitor.forgetAnswers(instance);
      if (receipt?.id !== id) this.#claims.release(instance, id, key);
      return { instance, receipt, trouble: { state: "failing", reason: "ApplyFailed", message: messageOf(error) } };
    }
  }

  #resyncMs({ spec }: Content): number {
    const period = parseDuration(spec.resyncPeriod ?? "") ?? this.#services.settings.resyncMs;
    return period === 0 ? Number.POSITIVE_INFINITY : Math.max(period, SHORTEST_RESYNC_MS);
  }

  #call(
    object: Custom,
    target: Target,
    access: Access,
    previous: Receipt | undefined,
    effects: ReconcileEffects,
  ): Call {
    const { monitor } = this.#services;
    const isOther = (holder: Custom): boolean => keyOf(holder.metadata) !== keyOf(object.metadata);
    return {
      api: monitor.open(target.key, access, effects.guard),
      target,
      object,
      effects,
      previous,
      holderOf: (id) => effects.read((view) => holders(view, this.#kind.resource, target.key, id).find(isOther)),
      shared: (question, ask) => monitor.shared(target.key, question, ask),
      forgetShared: () => monitor.forgetAnswers(target.key),
      recheckAll: () => monitor.reset(target.key),
    };
  }

  async finalize(object: Custom, effects: ReconcileEffects): Promise<void> {
    const debts = await effects.read((view) =>
      this.#debts(object, view).flatMap((receipt) => {
        const target = this.#targets.get(view, receipt.instance);
        return target ? [{ receipt, target }] : [];
      }),
    );
    const problems = await Promise.all(
      debts.map(async ({ receipt, target }) => {
        const { key, access } = target;
        this.#services.monitor.witnesses(key)?.delete(ownerOf(object));
        this.#claims.release(key, receipt.id, keyOf(object.metadata));
        if (!access) return receipt.adopted ? [] : [`${key}: ${NOT_READY.message}.`];
        const call = this.#call(object, target, access, receipt, effects);
        return effects
          .inLane(key, () => retire(this.#kind, receipt, call))
          .then(
            () => [],
            (error: unknown) => [`${key}: ${messageOf(error)}.`],
          );
      }),
    );
    const left = problems.flat();
    if (left.length > 0)
      throw new Error(`Still to be removed from ${left.length} instances. ${left.slice(0, 5).join(" ")}`);
    this.#unrecorded.delete(ownerOf(object));
  }

  /** The receipts of a resource that is being deleted, with grafana-operator's word spelled out as well as can be. */
  #debts(object: Custom, view: View): readonly Receipt[] {
    const receipts = this.receipts(object as Content);
    const inherited = receipts.find(({ instance }) => instance === EVERY_MATCH);
    const resource = inherited && parsed(this.#kind.resource, object);
    if (!inherited || !resource?.ok) return receipts.filter((receipt) => receipt !== inherited);
    const content = resource.value as Content;
    const { keys } = this.#targets.matching(view, object.metadata.namespace ?? "", content.spec);
    try {
      const context = { observed: undefined, services: this.#services };
      const desired = inherited.id ? inherited : this.#kind.desire(content, view, context).desired;
      return keys
        .flatMap((key) => this.#targets.get(view, key) ?? [])
        .filter((target) => !this.#kind.incumbent?.(object, target, view))
        .map((target) => ({
          instance: target.key,
          id: inherited.id || (this.#kind.identify?.(desired, target) ?? desired.id),
        }));
    } catch (error) {
      if (error instanceof Refusal || error instanceof Waiting) return [];
      throw error;
    }
  }

  /** The one instance that the content goes to, if it is only one. */
  soleInstance(object: Custom, view: View): ObjectKey | undefined {
    const resource = parsed(this.#kind.resource, object);
    if (!resource.ok) return undefined;
    const [key, ...more] = this.#targets.matching(view, object.metadata.namespace ?? "", resource.value.spec).keys;
    return key && more.length === 0 ? parseKey(key) : undefined;
  }
}

/** A function of its own, so that the closure holds on to nothing else of the pass. */
function visitOf(
  kind: AnyContentKind,
  { receipt: { id }, extras }: Converged,
  desired: Desired,
  target: Target,
  fingerprint: string,
  dueInMs: number,
): Visit {
  return {
    standing: true,
    fingerprint,
    extras,
    dueAt: performance.now() + dueInMs,
    exists: async (api) => {
      const live = await kind.find(api, id, desired, target);
      return live !== undefined && !kind.isBlank?.(desired, live);
    },
  };
}

function suspended(resource: Content, receipts: readonly Receipt[]): Report<unknown> {
  const { conditions: _, observedGeneration: __, ...status } = resource.status ?? {};
  const message = "spec.suspend is set, so nothing is applied.";
  return {
    status,
    conditions: [
      { type: "Suspended", status: "True", reason: "ApplySuspended", message },
      ...ledgerConditions(receipts),
    ],
  };
}

function pluginWarnings({ plugins }: ContentSpec, errands: readonly Errand[]): Problem[] {
  const external = plugins?.length ? errands.find(({ target }) => target.external) : undefined;
  if (!external) return [];
  const problem = `has no effect on ${external.target.key}, which is external`;
  return [{ field: "spec.plugins", problem, remedy: "Install them there yourself." }];
}

export function contentController(kind: AnyContentKind, services: Services, targets: Targets): Controller {
  const cycle = new Cycle(kind, services, targets);
  const { observe } = kind;
  return defineController<ContentSpec, { uid?: string; lastResync?: string }, unknown, Intent>({
    resource: kind.resource as never,
    reads: [Grafana, Secret, ConfigMap, ...(kind.reads ?? [])],
    rights: kind.rights,
    stampField: "lastResync",
    observe:
      observe &&
      (async (resource, effects) => (resource.spec.suspend ? undefined : observe(resource, effects, services))),
    plan: (resource, view, observed) => cycle.plan(resource, view, observed),
    sync: (resource, intent, effects) => cycle.sync(resource, intent, effects),
    onFailure: (object, failure) => ({
      conditions: [failureCondition(kind.noun, failure), ...ledgerConditions(cycle.receipts(object))],
    }),
    finalizer: { name: FINALIZER, run: (object, effects) => cycle.finalize(object, effects) },
    sharding: { partitionWith: (object, view) => cycle.soleInstance(object, view) },
  });
}
