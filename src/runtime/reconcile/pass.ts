// One pass over one resource: observe, plan, apply, sync, and one status write.
import type { Client } from "../../kube/client.ts";
import { hasCode } from "../../kube/errors.ts";
import { keyOf } from "../../kube/objects.ts";
import { parseResource } from "../api/parse.ts";
import { type Custom, conditionOf } from "../api/resource.ts";
import { whenLoaded } from "../cache/loading.ts";
import type { Mirror } from "../cache/mirror.ts";
import type { Controller, Failure, Plan, ReconcileEffects, Report } from "../controller.ts";
import { MANAGE, PAUSED } from "../keys.ts";
import { formatProblems, Refusal } from "../problems.ts";
import { NotHeld } from "../shards/share.ts";
import { Applier, type ApplyContext } from "./apply.ts";
import { failureOf } from "./failures.ts";
import { type Outcome, Superseded } from "./queue.ts";
import { Contested } from "./repairs.ts";
import {
  carriedOver,
  pausedStatus,
  type Status,
  type StatusRules,
  type Summary,
  statusFrom,
  statusToWrite,
  summarize,
} from "./status.ts";

/** A plan is made again when applying it changed what it had read. One that never settles is a bug, and must not spin. */
const MOST_PLANS = 5;

export interface PassContext extends ApplyContext {
  readonly effects: ReconcileEffects;
  readonly store: Mirror<Custom>;
  readonly statusRules: StatusRules;
  /** False for the stand-in of an implied resource, to which nothing can be written. */
  readonly exists: boolean;
  /** Said in addition to whatever the controller reports. */
  readonly remarks: Report<unknown>;
  /** Whether a message differs from the last one that was announced for this resource. */
  isNews(message: string): boolean;
}

export function isPaused({ metadata }: Custom): boolean {
  return metadata.annotations?.[PAUSED] === "true";
}

export function isIgnored(controller: Controller, object: Custom): boolean {
  return object.metadata.labels?.[MANAGE] !== "true" && controller.ignores?.(object) === true;
}

export class Pass {
  readonly #context: PassContext;
  readonly #controller: Controller;
  readonly #client: Client;
  readonly #applier: Applier;
  readonly #reports: Report<unknown>[] = [];
  /** As this pass first saw it. */
  readonly #object: Custom;

  constructor(context: PassContext) {
    this.#context = context;
    this.#controller = context.owner.controller;
    this.#client = context.client;
    this.#applier = new Applier(context);
    this.#object = context.owner.object as Custom;
  }

  /** Rejects only if the status cannot be written, or with a conflict or a lost share, which deserve no status. */
  async run(): Promise<Outcome> {
    const object = this.#object;
    const deleting = object.metadata.deletionTimestamp !== undefined;
    // The finalizer must come off even so, or the resource could never be deleted.
    if (!deleting && isIgnored(this.#controller, object)) return { failed: false };
    if (isPaused(object)) {
      await this.#writeStatus(pausedStatus(object, Date.now()));
      return { failed: false };
    }
    try {
      if (deleting) {
        await this.#finalize();
        return { failed: false };
      }
      await this.#reconcile();
    } catch (error) {
      if (error instanceof Superseded) return { failed: false };
      if (error instanceof NotHeld || hasCode(error, 409) || this.#context.effects.signal.aborted) throw error;
      if (error instanceof Contested) this.#reports.push({ recheckInMs: error.waitMs });
      return this.#conclude(this.#reportsAfter(failureOf(error)));
    }
    return this.#conclude(this.#reports);
  }

  async #reconcile(): Promise<void> {
    const { effects, view } = this.#context;
    const controller = this.#controller;
    const parsing = parseResource(controller.resource, this.#object);
    if (!parsing.ok) throw new Refusal(parsing.problems);
    const resource = parsing.value;
    this.#reports.push({ warnings: parsing.warnings });
    const observed = await controller.observe?.(resource, effects);
    const makePlan = (): Promise<Plan<unknown, unknown>> => whenLoaded(() => controller.plan(resource, view, observed));

    let plan = await makePlan();
    const finalizerNeeded = controller.finalizer?.needed?.(resource) ?? true;
    if (finalizerNeeded) await this.#setFinalizer(true);
    for (let plans = 1; !(await this.#applier.apply(plan)); plans += 1) {
      if (plans === MOST_PLANS) throw new Error(`The plan still changes after ${MOST_PLANS} rounds.`);
      plan = await makePlan();
    }
    if (!finalizerNeeded) await this.#setFinalizer(false);

    // The children are large, and the pass may now wait long for an outside system.
    const { children: _, keep: __, intent, report, ...planned } = plan;
    plan = planned;
    this.#reports.push(planned, { recheckInMs: this.#applier.renewAt - Date.now() });
    if (intent !== undefined && controller.sync) this.#reports.push(await controller.sync(resource, intent, effects));
    if (report) this.#reports.push(await whenLoaded(() => report(view)));
  }

  async #finalize(): Promise<void> {
    const { finalizer } = this.#controller;
    if (!finalizer || !this.#object.metadata.finalizers?.includes(finalizer.name)) return;
    await finalizer.run?.(this.#object, this.#context.effects);
    await this.#applier.deleteUnreferenced();
    await this.#setFinalizer(false);
  }

  async #setFinalizer(present: boolean): Promise<void> {
    const { store, exists } = this.#context;
    const name = this.#controller.finalizer?.name;
    const key = keyOf(this.#object.metadata);
    const { finalizers = [], resourceVersion, uid } = (store.get(key) ?? this.#object).metadata;
    if (!name || !exists || finalizers.includes(name) === present || uid !== this.#object.metadata.uid) return;
    const wanted = present ? [...finalizers, name] : finalizers.filter((other) => other !== name);
    const patch = { metadata: { finalizers: wanted, resourceVersion } };
    await store.write(key, () => this.#client.patch(store.kind, this.#object.metadata, patch));
  }

  #reportsAfter(failure: Failure): Report<unknown>[] {
    const before = carriedOver(this.#object);
    const own = this.#controller.onFailure?.(this.#object, failure) ?? {};
    const reports = [before, ...this.#reports].map((report) =>
      own.conditions ? { ...report, conditions: [] } : report,
    );
    return [...reports, own, { readiness: failure }];
  }

  async #conclude(reports: readonly Report<unknown>[]): Promise<Outcome> {
    const summary = summarize([...reports, this.#context.remarks]);
    this.#announce(summary);
    const kept = await this.#writeStatus(statusFrom(this.#object, summary, Date.now()));
    return { failed: !kept || summary.readiness.state === "failing", againInMs: summary.recheckInMs };
  }

  /** Logs and records a new problem once. Warnings become Events only under a CRD that has no room for conditions. */
  #announce({ readiness: { state, reason, message }, warnings }: Summary): void {
    const { effects, statusRules, isNews, exists } = this.#context;
    const holdsConditions =
      exists && (!statusRules.servedSchema || statusRules.servedSchema.properties?.conditions !== undefined);
    const troubled = state === "stalled" || state === "failing";
    const text = troubled ? message : formatProblems(holdsConditions ? [] : warnings);
    if (!isNews(text) || text === "" || text === conditionOf(this.#object, "Ready")?.message) return;
    effects.log.warn({ reason: troubled ? reason : "NeedsAttention" }, text);
    if (exists) effects.event("Warning", troubled ? reason : "NeedsAttention", text);
  }

  /** Resolves to false if the server dropped the conditions, as it does until it has loaded a CRD that was just widened. */
  async #writeStatus(wanted: Status): Promise<boolean> {
    const { store, statusRules, exists } = this.#context;
    const { metadata } = this.#object;
    const key = keyOf(metadata);
    const value =
      exists && statusToWrite(store.get(key)?.status as Status | undefined, wanted, statusRules, Date.now());
    if (!value) return true;
    const patch = [
      { op: "test", path: "/metadata/uid", value: metadata.uid },
      { op: "add", path: "/status", value },
    ];
    const { status } = await store.write(key, () =>
      this.#client.patch(store.kind, metadata, patch, { type: "json", subresource: "status" }),
    );
    return !value.conditions || status?.conditions !== undefined;
  }
}
