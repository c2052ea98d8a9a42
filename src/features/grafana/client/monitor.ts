// What this process knows of each instance: whether it answers, and whether it still holds what we put there.
import { messageOf } from "../../../kube/errors.ts";
import { getOrCreate, sameJson } from "../../../kube/json.ts";
import { parseKey } from "../../../kube/objects.ts";
import { Board } from "../../../runtime/board.ts";
import type { Metrics } from "../metrics.ts";
import { type Access, type Dialer, type GrafanaApi, GrafanaError } from "./api.ts";

const PROBE_INTERVAL_MS = 4000;
/** However many instances there are, idle probing costs no more than this. */
const PROBES_PER_TICK = 25;
/** Grafana locks a user out after five wrong passwords in five minutes. */
const LOGIN_RETRY_MS = 100_000;
/** Answers that may be about the server, not the request. */
const SUSPICIOUS = [0, 401, 502, 503, 504];

export interface Fault {
  readonly reason: "Unreachable" | "CredentialsRejected";
  readonly message: string;
}

/** Something that was seen in an instance. While it stays there, the instance has not been wiped. */
export interface Witness {
  /** False once the instance may have lost it. */
  standing: boolean;
  exists(api: GrafanaApi): Promise<boolean>;
}

interface Instance {
  readonly key: string;
  readonly witnesses: Map<string, Witness>;
  answers?: Map<string, Promise<unknown>>;
  access: Access;
  fault?: Fault;
  probedAt: number;
  probing?: Promise<void>;
  /** Set while a rejected login is looked into, so that no further one is tried. */
  held?: Promise<void>;
  /** Probes that go ahead of the rotation. */
  urgent: number;
}

export class Monitor {
  /** Changes when a probe finds that an instance has failed or recovered. */
  readonly healthChanges = new Board<number>();
  /** Changes when an instance's content must be checked again. */
  readonly resets = new Board<number>();
  readonly #instances = new Map<string, Instance>();
  readonly #dialer: Dialer;
  readonly #metrics: Metrics;
  readonly #now: () => number;
  #sequence = 0;

  constructor(dialer: Dialer, metrics: Metrics, now = (): number => performance.now()) {
    this.#dialer = dialer;
    this.#metrics = metrics;
    this.#now = now;
  }

  /** A client that fails at once while the instance is known to be down. Only a probe can say that it is. */
  open(key: string, access: Access, guard: () => void): GrafanaApi {
    const instance = this.#instance(key, access);
    const before = (): void => {
      guard();
      if (instance.fault) throw new GrafanaError(0, instance.fault.message);
    };
    return this.#connect(instance, before, (code) => {
      if (!SUSPICIOUS.includes(code) || instance.fault) return;
      const probe = this.#probeAndTell(instance, guard);
      if (code === 401) instance.held = probe;
    });
  }

  /** What was seen in an instance, by the resource that put it there. Its user adds and removes entries. */
  witnesses(key: string): Map<string, Witness> | undefined {
    return this.#instances.get(key)?.witnesses;
  }

  /** Shares an answer among the passes of the next few seconds, unless it fails or the instance is reset. */
  shared<T>(key: string, question: string, ask: () => Promise<T>): Promise<T> {
    const instance = this.#instances.get(key);
    if (!instance) return ask();
    instance.answers ??= new Map();
    const { answers } = instance;
    return getOrCreate(answers, question, () =>
      ask().catch((error: unknown) => {
        answers.delete(question);
        throw error;
      }),
    ) as Promise<T>;
  }

  forgetAnswers(key: string): void {
    const instance = this.#instances.get(key);
    if (instance) instance.answers = undefined;
  }

  /** Has all of the instance's content checked again. */
  reset(key: string): void {
    const instance = this.#instances.get(key);
    if (instance) this.#reset(instance);
  }

  /** Says that something which was there is gone. If probes relied on it, they may have missed a wipe. */
  reportMissing(key: string, owner: string): void {
    const instance = this.#instances.get(key);
    const witness = instance?.witnesses.get(owner);
    if (instance && witness && canaryOf(instance) === witness) this.#reset(instance);
  }

  /** Probes now, and again soon, since a Service may lead to the old Pod for a moment yet. */
  async check(key: string, access: Access, guard: () => void): Promise<Fault | undefined> {
    const instance = this.#instance(key, access);
    await instance.probing;
    await this.#probe(instance, guard);
    instance.urgent = !access.external && canaryOf(instance) ? 2 : 0;
    return instance.fault;
  }

  /** To be called every second. Starts the probes that are due, oldest first, and forgets the instances that no plan reads about. */
  tick(guard: () => void): Promise<unknown> {
    const urgent: Instance[] = [];
    const routine: Instance[] = [];
    const now = this.#now();
    for (const [key, instance] of this.#instances) {
      if (instance.probing || now - instance.probedAt < PROBE_INTERVAL_MS) continue;
      instance.answers = undefined;
      if (!this.healthChanges.isWanted(key) && !this.resets.isWanted(key)) this.#instances.delete(key);
      else if (instance.urgent > 0) urgent.push(instance);
      else if (routine.length < PROBES_PER_TICK) routine.push(instance);
    }
    const due = [...urgent.slice(0, PROBES_PER_TICK), ...routine];
    for (const instance of due) {
      instance.urgent = Math.max(instance.urgent - 1, 0);
      this.#instances.delete(instance.key);
      this.#instances.set(instance.key, instance);
    }
    return Promise.all(due.map((instance) => this.#probeAndTell(instance, guard)));
  }

  #instance(key: string, access: Access): Instance {
    const create = (): Instance => ({ key, access, witnesses: new Map(), probedAt: this.#now(), urgent: 0 });
    const instance = getOrCreate(this.#instances, key, create);
    if (!sameJson(instance.access, access)) {
      instance.access = access;
      if (instance.fault) this.#reset(instance);
      instance.fault = undefined;
    }
    return instance;
  }

  #connect(instance: Instance, before: () => void, onAnswer?: (code: number) => void): GrafanaApi {
    const { namespace = "", name } = parseKey(instance.key);
    const after = (method: string, code: number): void => {
      if (code)
        this.#metrics.apiRequests.inc({ instance_namespace: namespace, instance_name: name, method, status: code });
      onAnswer?.(code);
    };
    return this.#dialer.connect(instance.access, { before, after, held: onAnswer && (() => instance.held) });
  }

  #reset(instance: Instance): void {
    for (const witness of instance.witnesses.values()) witness.standing = false;
    instance.answers = undefined;
    this.#announce(this.resets, instance);
  }

  #announce(board: Board<number>, { key }: Instance): void {
    this.#sequence += 1;
    board.post(key, this.#sequence);
  }

  async #probeAndTell(instance: Instance, guard: () => void): Promise<void> {
    const before = instance.fault?.reason;
    await this.#probe(instance, guard);
    if (instance.fault?.reason !== before) this.#announce(this.healthChanges, instance);
  }

  #probe(instance: Instance, guard: () => void): Promise<void> {
    const lockedOut = instance.fault?.reason === "CredentialsRejected";
    if (lockedOut && this.#now() - instance.probedAt < LOGIN_RETRY_MS) return Promise.resolve();
    instance.probing ??= this.#examine(instance, guard).finally(() => {
      instance.probing = undefined;
      instance.probedAt = this.#now();
    });
    return instance.probing;
  }

  /** One request, as a rule: finding the canary shows that the server is up and knows us, too. */
  async #examine(instance: Instance, guard: () => void): Promise<void> {
    const { access } = instance;
    const api = this.#connect(instance, guard);
    const canary = instance.fault ? undefined : canaryOf(instance);
    const found = await canary?.exists(api).catch(() => undefined);
    if (found) return;
    let fault: Fault | undefined;
    try {
      await api.send("GET", "/api/login/ping");
    } catch (error) {
      fault = faultOf(error, access);
    }
    if (instance.access !== access) return;
    const emptied = found === false && canaryOf(instance) === canary;
    // Another takes its turn, in case this one is a thing that Grafana never shows.
    for (const [owner, witness] of emptied ? instance.witnesses : []) {
      if (witness === canary) instance.witnesses.delete(owner);
    }
    if (!fault && (instance.fault || emptied)) this.#reset(instance);
    instance.fault = fault;
  }
}

function canaryOf({ witnesses }: Instance): Witness | undefined {
  for (const witness of witnesses.values()) if (witness.standing) return witness;
  return undefined;
}

function faultOf(error: unknown, { external, authorization }: Access): Fault {
  if (!(error instanceof GrafanaError && error.code === 401)) {
    return { reason: "Unreachable", message: `Grafana does not answer: ${messageOf(error)}.` };
  }
  const advice =
    external || !authorization?.startsWith("Basic")
      ? "Check that they are current."
      : "It reads the admin password only when it creates its database, so a later change does not reach it. Put the earlier password back, or set the new one with `grafana cli admin reset-admin-password`.";
  return { reason: "CredentialsRejected", message: `Grafana rejects the operator's credentials. ${advice}` };
}
