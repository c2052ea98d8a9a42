// Every node reaches a verdict on every config, and there is no leader. They do not fight, because a node waits a random
// time, writes only what its watch shows to differ, on condition of that version, and never twice for one verdict.
import type { Client } from "../../../kube/client.ts";
import { servedPlurals } from "../../../kube/discovery.ts";
import { hasCode, messageOf } from "../../../kube/errors.ts";
import { sameJson } from "../../../kube/json.ts";
import { Namespace } from "../../../kube/kinds.ts";
import { describe, type Kind, type KubeObject } from "../../../kube/objects.ts";
import { backoff, pause } from "../../../kube/time.ts";
import type { Logger } from "../../../runtime/log.ts";
import { FLUENTD_CONFIG, type FluentdConfigObject } from "../api/names.ts";
import { documentOf, formatComplaint } from "../compile/draft.ts";
import type { Verdict } from "./source.ts";
import { statusFor } from "./status.ts";

export interface ReporterSettings {
  /** Empty for none. */
  readonly statusAnnotation: string;
  /** A verdict waits up to this long, so that of many nodes only the first writes it. */
  readonly spreadMs: number;
}

export interface Watched {
  namespace(name: string): Namespace | undefined;
  fluentdConfig(namespace: string, name: string): FluentdConfigObject | undefined;
}

interface Target {
  readonly kind: Kind;
  readonly object: KubeObject;
  /** Undefined if the object already says what it should. */
  readonly patch: { metadata?: object; status?: object } | undefined;
}

const MOST_ATTEMPTS = 12;

export class Reporter {
  readonly #client: Client;
  readonly #watched: Watched;
  readonly #settings: ReporterSettings;
  readonly #log: Logger;
  readonly #signal: AbortSignal;
  readonly #latest = new Map<string, Verdict>();
  readonly #running = new Set<Promise<void>>();
  /** The version of an object that our last write replaced, for as long as the watch may still show it. */
  readonly #replaced = new Map<string, string | undefined>();
  readonly #unwritable = new Set<Kind>();
  #queue: Promise<unknown> = Promise.resolve();
  #hasStatus: boolean | undefined;

  constructor(client: Client, watched: Watched, settings: ReporterSettings, log: Logger, signal: AbortSignal) {
    this.#client = client;
    this.#watched = watched;
    this.#settings = settings;
    this.#log = log;
    this.#signal = signal;
  }

  report(namespace: string, verdict: Verdict): void {
    const settled = (target: Target): boolean => !target.patch && !this.#isStale(target.object);
    if (!this.#latest.has(namespace) && this.#targets(namespace, verdict).every(settled)) return;
    this.#latest.set(namespace, verdict);
    const task = this.#deliver(namespace, verdict).finally(() => this.#running.delete(task));
    this.#running.add(task);
  }

  async flush(): Promise<void> {
    await Promise.all(this.#running);
  }

  async #deliver(namespace: string, verdict: Verdict): Promise<void> {
    const isLatest = (): boolean => this.#latest.get(namespace) === verdict && !this.#signal.aborted;
    const done = new Set<string>();
    const attempt = async (): Promise<boolean> => {
      let complete = true;
      for (const target of isLatest() ? this.#targets(namespace, verdict) : []) {
        const name = describe(target.object);
        if (done.has(name) || (await this.#write(target))) done.add(name);
        else complete = false;
      }
      return complete;
    };
    for (let failures = 0; failures < MOST_ATTEMPTS && isLatest(); failures += 1) {
      const wait = Math.random() * this.#settings.spreadMs + (failures > 0 ? backoff(failures, 100, 300_000) : 0);
      await pause(wait, this.#signal);
      const turn = this.#queue.then(attempt);
      this.#queue = turn;
      if (await turn) break;
    }
    if (isLatest()) this.#latest.delete(namespace);
  }

  #targets(namespace: string, verdict: Verdict): Target[] {
    const targets: Target[] = [];
    const key = this.#settings.statusAnnotation;
    const owner = this.#watched.namespace(namespace);
    if (owner && key) {
      const text = verdict.error && formatComplaint(verdict.error);
      const patch = { metadata: { annotations: { [key]: text ?? null } } };
      targets.push({
        kind: Namespace,
        object: owner,
        patch: owner.metadata.annotations?.[key] === text ? undefined : patch,
      });
    }
    for (const { kind, name, text } of verdict.documents) {
      if (kind !== "FluentdConfig") continue;
      const object = this.#watched.fluentdConfig(namespace, name);
      // The verdict is out of date, and another will follow.
      if (!object || documentOf(object).text !== text) return [];
      const status = statusFor(object, verdict, Date.now());
      const { line, column } = status.error ?? {};
      const error = status.error ? { ...status.error, line: line ?? null, column: column ?? null } : null;
      const patch = sameJson(object.status, status) ? undefined : { status: { ...status, error } };
      targets.push({ kind: FLUENTD_CONFIG, object, patch });
    }
    return targets.filter(({ kind }) => !this.#unwritable.has(kind));
  }

  #isStale(object: KubeObject): boolean {
    const name = describe(object);
    if (this.#replaced.get(name) === object.metadata.resourceVersion) return true;
    this.#replaced.delete(name);
    return false;
  }

  /** False if it should be tried again. */
  async #write({ kind, object, patch }: Target): Promise<boolean> {
    if (this.#isStale(object)) return false;
    if (!patch || this.#unwritable.has(kind)) return true;
    const { resourceVersion } = object.metadata;
    const subresource = patch.status ? "status" : undefined;
    try {
      if (subresource && !(await this.#crdHasStatus())) return this.#doWithout(kind, "The installed CRD has no status");
      const guarded = { ...patch, metadata: { ...patch.metadata, resourceVersion } };
      const written = await this.#client.patch(kind, object.metadata, guarded, { subresource, signal: this.#signal });
      if (written.metadata.resourceVersion !== resourceVersion) this.#replaced.set(describe(object), resourceVersion);
      return true;
    } catch (error) {
      if (hasCode(error, 403) && error.message.includes("cannot patch"))
        return this.#doWithout(kind, "The role does not allow it");
      if (!hasCode(error, 404, 409) && !this.#signal.aborted) {
        this.#log.warn({ object: describe(object) }, `The status could not be written: ${messageOf(error)}`);
      }
      return false;
    }
  }

  async #crdHasStatus(): Promise<boolean> {
    const { apiVersion, plural } = FLUENTD_CONFIG;
    this.#hasStatus ??= (await servedPlurals(this.#client, apiVersion, this.#signal)).includes(`${plural}/status`);
    return this.#hasStatus;
  }

  #doWithout(kind: Kind, why: string): true {
    this.#unwritable.add(kind);
    this.#log.warn(`No status is written on any ${kind.kind}. ${why}.`);
    return true;
  }
}
