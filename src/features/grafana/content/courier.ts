// Carries one kind's resources to their instances, each instance in its own lane.
import { messageOf } from "../../../kube/errors.ts";
import { digest } from "../../../kube/json.ts";
import { keyOf, parseKey } from "../../../kube/objects.ts";
import { parseDuration } from "../../../kube/time.ts";
import type { Custom } from "../../../runtime/api/resource.ts";
import type { Readiness, ReconcileEffects } from "../../../runtime/controller.ts";
import type { View } from "../../../runtime/view.ts";
import type { Access } from "../client/api.ts";
import type { Witness } from "../client/monitor.ts";
import type { Services } from "../services.ts";
import { type Claims, holders } from "./claims.ts";
import { type Converged, converge, retire } from "./converge.ts";
import type { AnyContentKind, Call, ContentSpec, Desired, Extras } from "./kind.ts";
import type { Receipt } from "./ledger.ts";
import type { Outcome } from "./report.ts";
import type { Target } from "./targets.ts";

/** Resyncs come up to this much early, so that those which began together drift apart. */
const JITTER = 0.1;
const SHORTEST_RESYNC_MS = 1000;
/** A timer may fire a little before its time. */
const DUE_MARGIN_MS = 100;

const NOT_READY: Readiness = { state: "waiting", reason: "InstanceNotReady", message: "it is not ready" };

/** What a pass is to do for one instance. */
export interface Errand {
  readonly target: Target;
  readonly id: string;
  readonly previous: Receipt | undefined;
  /** The resource that has this id there instead. */
  readonly winner: string | undefined;
  /** Anything besides the target and the desired state whose change calls for a new look. */
  readonly circumstances: unknown;
}

/** What all the errands of a pass have in common. */
export interface Consignment {
  readonly resource: Custom<ContentSpec>;
  readonly desired: Desired;
  /** Stands for `desired` and the resync period. */
  readonly fingerprint: string;
  readonly effects: ReconcileEffects;
}

/** The last successful look at one instance, which spares it when a pass is for the sake of another. */
interface Visit extends Witness {
  readonly fingerprint: string;
  readonly dueAt: number;
  readonly extras: Extras<unknown>;
}

export const ownerOf = ({ metadata }: Custom): string => metadata.uid ?? keyOf(metadata);

/** A function of its own, so that the closure holds on to nothing else of the pass. */
function probeFor(kind: AnyContentKind, id: string, desired: Desired, target: Target): Witness["exists"] {
  return async (api) => {
    const live = await kind.find(api, id, desired, target);
    return live !== undefined && !kind.isBlank?.(desired, live);
  };
}

export class Courier {
  readonly #kind: AnyContentKind;
  readonly #services: Services;
  readonly #claims: Claims;

  constructor(kind: AnyContentKind, services: Services, claims: Claims) {
    this.#kind = kind;
    this.#services = services;
    this.#claims = claims;
  }

  /** Never rejects. */
  async deliver(consignment: Consignment, errand: Errand): Promise<Outcome> {
    const { resource, effects } = consignment;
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
    const fingerprint = consignment.fingerprint + digest([target, errand.circumstances]);
    const dueInMs = (last?.dueAt ?? 0) - performance.now();
    if (previous && last?.standing && last.fingerprint === fingerprint && dueInMs > DUE_MARGIN_MS) {
      return { instance, receipt: previous, extras: last.extras, dueInMs };
    }
    const visit = (): Promise<Outcome> => this.#visit(consignment, errand, access, fingerprint);
    return this.#services.pacer.run(instance, () => effects.inLane(instance, visit));
  }

  /** Takes back what a receipt is for. Resolves to what stands in the way, if anything does. */
  async withdraw(
    object: Custom,
    receipt: Receipt,
    target: Target,
    effects: ReconcileEffects,
  ): Promise<string | undefined> {
    const { key, access } = target;
    this.#services.monitor.witnesses(key)?.delete(ownerOf(object));
    this.#claims.release(key, receipt.id, keyOf(object.metadata));
    if (!access) return receipt.adopted && !receipt.shared ? undefined : NOT_READY.message;
    const work = (): Promise<void> => retire(this.#kind, receipt, this.#call(object, target, access, receipt, effects));
    return this.#services.pacer.run(key, () => effects.inLane(key, work)).then(() => undefined, messageOf);
  }

  async #visit(consignment: Consignment, errand: Errand, access: Access, fingerprint: string): Promise<Outcome> {
    const { resource, desired, effects } = consignment;
    const { target, id, previous } = errand;
    const { monitor } = this.#services;
    const [instance, owner, key] = [target.key, ownerOf(resource), keyOf(resource.metadata)];
    let receipt = previous;
    let result: Converged;
    try {
      const reserver = previous?.id === id ? key : this.#claims.reserve(instance, id, key);
      if (reserver !== key) throw new Error(`${resource.kind} ${reserver} is writing ${JSON.stringify(id)} there`);
      result = await converge(this.#kind, id, desired, this.#call(resource, target, access, previous, effects), {
        onReceipt: (placed) => {
          receipt = placed;
        },
        onMissing: () => monitor.reportMissing(instance, owner),
      });
    } catch (error) {
      monitor.witnesses(instance)?.delete(owner);
      monitor.forgetAnswers(instance);
      if (receipt?.id !== id) this.#claims.release(instance, id, key);
      return { instance, receipt, trouble: { state: "failing", reason: "ApplyFailed", message: messageOf(error) } };
    }
    const dueInMs = this.#resyncMs(resource.spec) * (1 - JITTER * Math.random());
    const exists = probeFor(this.#kind, result.receipt.id, desired, target);
    const visit: Visit = {
      standing: true,
      exists,
      fingerprint,
      extras: result.extras,
      dueAt: performance.now() + dueInMs,
    };
    monitor.witnesses(instance)?.set(owner, visit);
    return { instance, ...result, dueInMs };
  }

  #resyncMs({ resyncPeriod = "" }: ContentSpec): number {
    const period = parseDuration(resyncPeriod) ?? this.#services.settings.resyncMs;
    return period === 0 ? Number.POSITIVE_INFINITY : Math.max(period, SHORTEST_RESYNC_MS);
  }

  #otherHolder(view: View, object: Custom, instance: string, id: string): Custom | undefined {
    const self = keyOf(object.metadata);
    const recorded = holders(view, this.#kind.resource, instance, id).find(({ metadata }) => keyOf(metadata) !== self);
    const reserver = this.#claims.reserver(instance, id) ?? self;
    return recorded ?? (reserver === self ? undefined : view.get(this.#kind.resource, parseKey(reserver)));
  }

  #call(
    object: Custom,
    target: Target,
    access: Access,
    previous: Receipt | undefined,
    effects: ReconcileEffects,
  ): Call {
    const { monitor } = this.#services;
    return {
      api: monitor.open(target.key, access, effects.guard),
      target,
      object,
      effects,
      previous,
      holderOf: (id) => effects.read((view) => this.#otherHolder(view, object, target.key, id)),
      shared: (question, ask) => monitor.shared(target.key, question, ask),
      forgetShared: () => monitor.forgetAnswers(target.key),
      recheckAll: () => monitor.reset(target.key),
    };
  }
}
