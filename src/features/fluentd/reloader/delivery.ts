// From the namespaces that were admitted to the config that Fluentd runs.
import { messageOf } from "../../../kube/errors.ts";
import { backoff, pause } from "../../../kube/time.ts";
import type { Logger } from "../../../runtime/log.ts";
import type { Assembly, Part } from "../output/assemble.ts";
import type { Load, Outcome } from "./control.ts";

type Parts<P> = ReadonlyMap<string, P>;

export interface DeliveryPorts<P extends Part> {
  /** Writes the files. */
  publish(parts: Parts<P>): Assembly;
  readonly load: Load;
  /** Fluentd runs this part of a namespace, or will when it starts. Undefined if the namespace has none. */
  accepted(namespace: string, part: P | undefined): void;
  /** Fluentd refused this part, and runs `kept` in its place. */
  refused(namespace: string, part: P, kept: P | undefined): void;
}

/** Lets the changes of one burst go out together. */
const GATHER_MS = 20;
/** How often Fluentd is asked what it runs when nothing has changed, and how long a fault that is nobody's is left. */
const RECHECK_MS = 60_000;

function differing<P>(a: Parts<P>, b: Parts<P>): string[] {
  return [...new Set([...a.keys(), ...b.keys()])].filter((name) => a.get(name) !== b.get(name));
}

function put<P>(parts: Map<string, P>, name: string, part: P | undefined): void {
  if (part) parts.set(name, part);
  else parts.delete(name);
}

export class Delivery<P extends Part> {
  readonly #ports: DeliveryPorts<P>;
  readonly #log: Logger;
  readonly #signal: AbortSignal;
  readonly #wanted = new Map<string, P>();
  /** What Fluentd last took. */
  readonly #accepted = new Map<string, P>();
  #published: { readonly parts: Parts<P>; readonly assembly: Assembly } | undefined;
  #changed = true;
  #wake: (() => void) | undefined;

  constructor(ports: DeliveryPorts<P>, log: Logger, signal: AbortSignal) {
    this.#ports = ports;
    this.#log = log;
    this.#signal = signal;
    signal.addEventListener("abort", () => this.#wake?.(), { once: true });
  }

  get(namespace: string): P | undefined {
    return this.#wanted.get(namespace);
  }

  set(namespace: string, part: P | undefined): void {
    if (this.#wanted.get(namespace) === part) return;
    put(this.#wanted, namespace, part);
    this.#changed = true;
    this.#wake?.();
  }

  /** Says what Fluentd took before this process started. */
  assume(namespace: string, part: P | undefined): void {
    put(this.#accepted, namespace, part);
  }

  /** Writes the files, with no word to Fluentd. */
  publishOnly(): void {
    this.#accept(this.#publishWanted().parts);
  }

  /** Publishes every change at once, and has Fluentd reload at most once in `gapMs`, until the signal aborts. */
  async run(gapMs: number): Promise<void> {
    let [restUntil, misses] = [0, 0];
    while (!this.#signal.aborted) {
      let waitMs: number;
      try {
        const { parts, assembly } = this.#publishWanted();
        waitMs = restUntil - performance.now();
        if (waitMs <= 0) {
          const outcome = await this.#deliver(parts, assembly);
          misses = outcome === "absent" ? misses + 1 : 0;
          restUntil = performance.now() + { absent: 0, running: gapMs, refused: RECHECK_MS }[outcome];
          waitMs = outcome === "absent" ? backoff(misses, 500, 10_000) : RECHECK_MS;
        }
      } catch (error) {
        if (this.#signal.aborted) return;
        this.#log.error(`The files could not be written, and it is tried again: ${messageOf(error)}`);
        await pause(backoff(++misses, 500, 30_000), this.#signal);
        this.#changed = true;
        continue;
      }
      await this.#nextChange(waitMs);
    }
  }

  async #nextChange(atMostMs: number): Promise<void> {
    if (!this.#changed && !this.#signal.aborted) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
        timer = setTimeout(resolve, atMostMs);
      });
      clearTimeout(timer);
    }
    await pause(GATHER_MS, this.#signal);
  }

  #publishWanted(): { readonly parts: Parts<P>; readonly assembly: Assembly } {
    if (this.#changed || !this.#published) {
      const parts = new Map(this.#wanted);
      this.#published = { parts, assembly: this.#ports.publish(parts) };
      this.#changed = false;
    }
    return this.#published;
  }

  #accept(parts: Parts<P>): void {
    for (const name of differing(this.#accepted, parts)) {
      this.#ports.accepted(name, parts.get(name));
      put(this.#accepted, name, parts.get(name));
    }
  }

  /** `refused` only if no namespace could be found at fault. */
  async #deliver(parts: Parts<P>, assembly: Assembly): Promise<Outcome> {
    const outcome = await this.#ports.load(assembly);
    this.#signal.throwIfAborted();
    if (outcome !== "refused") {
      this.#accept(parts);
      return outcome;
    }
    const suspects = differing(this.#accepted, parts);
    this.#changed = true;
    if (suspects.length > 0 && (await this.#goBack())) {
      await this.#sift(suspects, parts);
      return "running";
    }
    this.#log.error("Fluentd refuses the files, and no change of a namespace is the cause. Its own log says why.");
    return "refused";
  }

  /** Restores the files that Fluentd last took, and waits for it to run them. False if it refuses those too. */
  async #goBack(): Promise<boolean> {
    const assembly = this.#ports.publish(this.#accepted);
    for (let misses = 1; ; misses += 1) {
      const outcome = await this.#ports.load(assembly);
      this.#signal.throwIfAborted();
      if (outcome !== "absent") return outcome === "running";
      await pause(backoff(misses, 500, 10_000), this.#signal);
    }
  }

  /** Of changes that Fluentd refused together, delivers each half by itself until those at fault stand alone. */
  async #sift(suspects: readonly string[], parts: Parts<P>): Promise<void> {
    const [name = "", ...others] = suspects;
    const [part, kept] = [parts.get(name), this.#accepted.get(name)];
    if (others.length === 0) {
      if (part && this.#wanted.get(name) === part) this.#ports.refused(name, part, kept);
      return;
    }
    for (const half of [suspects.slice(0, suspects.length >> 1), suspects.slice(suspects.length >> 1)]) {
      const trial = new Map(this.#accepted);
      for (const suspect of half) put(trial, suspect, parts.get(suspect));
      if ((await this.#ports.load(this.#ports.publish(trial))) === "running") this.#accept(trial);
      else if (await this.#goBack()) await this.#sift(half, parts);
    }
  }
}
