// The cycle that every kind of content goes through: match, apply, compare, report and finalize.
import { digest } from "../../../kube/json.ts";
import { ConfigMap, Secret } from "../../../kube/kinds.ts";
import { type ObjectKey, parseKey } from "../../../kube/objects.ts";
import { parsed } from "../../../runtime/api/parse.ts";
import { type Custom, conditionOf } from "../../../runtime/api/resource.ts";
import {
  type Controller,
  defineController,
  type Plan,
  type ReconcileEffects,
  type Report,
} from "../../../runtime/controller.ts";
import { type Problem, Refusal, Waiting } from "../../../runtime/problems.ts";
import type { View } from "../../../runtime/view.ts";
import { Grafana } from "../api/grafana.ts";
import type { Services } from "../services.ts";
import { Claims, winnerOver } from "./claims.ts";
import { Courier, type Errand, ownerOf } from "./courier.ts";
import type { AnyContentKind, ContentSpec, Desired } from "./kind.ts";
import { EVERY_MATCH, FINALIZER, ledgerConditions, ledgerText, type Receipt, readLedger } from "./ledger.ts";
import { failureCondition, noMatchReport, type Outcome, outcomeReport, synchronizedType } from "./report.ts";
import type { Target, Targets } from "./targets.ts";

type Content = Custom<ContentSpec, { uid?: string }>;

interface Intent {
  readonly desired: Desired;
  readonly errands: readonly Errand[];
  /** For instances that no longer match. What is there stays until the resource is deleted. */
  readonly strays: readonly Receipt[];
}

class Cycle {
  readonly #kind: AnyContentKind;
  readonly #services: Services;
  readonly #targets: Targets;
  readonly #claims: Claims;
  readonly #courier: Courier;
  /** Receipts that a status write may have failed to record, by owner. They count while the ledger is unchanged. */
  readonly #unrecorded = new Map<string, { readonly ledger: string; readonly receipts: readonly Receipt[] }>();
  /** The deliveries of a pass that is under way or was superseded, by owner and instance. */
  readonly #unfinished = new Map<string, ReadonlyMap<string, Promise<Outcome>>>();

  constructor(kind: AnyContentKind, services: Services, targets: Targets) {
    this.#kind = kind;
    this.#services = services;
    this.#targets = targets;
    this.#claims = new Claims(kind.resource);
    this.#courier = new Courier(kind, services, this.#claims);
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
    const owner = ownerOf(resource);
    const consignment = { resource, desired, fingerprint: digest([desired, resource.spec.resyncPeriod]), effects };
    const earlier = this.#unfinished.get(owner);
    const deliveries = new Map(earlier);
    for (const errand of errands) {
      const deliver = (last?: Outcome): Promise<Outcome> =>
        this.#courier.deliver(consignment, last ? { ...errand, previous: last.receipt } : errand);
      deliveries.set(errand.target.key, earlier?.get(errand.target.key)?.then(deliver) ?? deliver());
    }
    this.#unfinished.set(owner, deliveries);
    const delivered = Promise.all(deliveries.values());
    // The next edit must reach the quick instances while a slow one is still busy with this.
    const outcomes = await (deliveries.size > 1 ? effects.unlessSuperseded(delivered) : delivered);
    this.#unfinished.delete(owner);

    const untouched = strays.filter(({ instance }) => !deliveries.has(instance));
    const receipts = [...outcomes.flatMap(({ receipt }) => receipt ?? []), ...untouched];
    const conditions = ledgerConditions(receipts);
    const ledger = ledgerText(resource);
    if (ledger === conditions.map(({ message }) => message).join(" ")) this.#unrecorded.delete(owner);
    else this.#unrecorded.set(owner, { ledger, receipts });
    const matching = new Set(errands.map(({ target }) => target.key));
    const report = outcomeReport(
      this.#kind.noun,
      outcomes.filter(({ instance }) => matching.has(instance)),
    );
    return { ...report, conditions: [...(report.conditions ?? []), ...conditions] };
  }

  async finalize(object: Custom, effects: ReconcileEffects): Promise<void> {
    const owner = ownerOf(object);
    const debts = await effects.read((view) => this.#debts(object, view));
    const receipts = new Map<string, Pick<Outcome, "receipt"> | Promise<Outcome>>([
      ...debts.map((receipt) => [receipt.instance, { receipt }] as const),
      ...(this.#unfinished.get(owner) ?? []),
    ]);
    const obstacles = await Promise.all(
      [...receipts].map(async ([instance, outcome]) => {
        const { receipt } = await outcome;
        const target = await effects.read((view) => this.#targets.get(view, instance));
        const obstacle = receipt && target && (await this.#courier.withdraw(object, receipt, target, effects));
        return obstacle ? [`${instance}: ${obstacle}.`] : [];
      }),
    );
    const left = obstacles.flat();
    if (left.length > 0) {
      throw new Error(`Still to be removed from ${left.length} instances. ${left.slice(0, 5).join(" ")}`);
    }
    this.#unrecorded.delete(owner);
    this.#unfinished.delete(owner);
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
