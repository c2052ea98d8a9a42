// Which Pods are given targets.
import { groupBy, sameJson } from "../../../../kube/json.ts";
import { Pod } from "../../../../kube/kinds.ts";
import { formatSelector, type Selector } from "../../../../kube/selectors.ts";
import { coalesce } from "../repeat.ts";
import { type Reader, type Store, type StoreState, type Stores, summary } from "../store.ts";
import type { Collector } from "./seat.ts";

/** The kubelet stamps a new Pod's start and its first conditions separately, in whole seconds. */
const FIRST_REPORT_MS = 2000;

export type Health =
  /** Not on a node, finished, or being deleted. */
  | { readonly is: "gone" }
  | { readonly is: "ready" }
  /** It has never been ready. `since` is absent until its kubelet has reported. */
  | { readonly is: "starting"; readonly since?: number }
  | { readonly is: "unready"; readonly since: number };

export interface Candidate extends Collector {
  readonly health: Health;
}

/** Reads nothing but the Pod, so that replicas agree whenever each of them started. */
export function healthOf({ metadata, spec, status = {} }: Pod): Health {
  if (!spec?.nodeName || metadata.deletionTimestamp || ["Succeeded", "Failed"].includes(status.phase ?? ""))
    return { is: "gone" };
  const ready = status.conditions?.find(({ type }) => type === "Ready");
  if (ready?.status === "True") return { is: "ready" };
  const [started, changed] = [Date.parse(status.startTime ?? ""), Date.parse(ready?.lastTransitionTime ?? "")];
  if (changed - started > FIRST_REPORT_MS) return { is: "unready", since: changed };
  return { is: "starting", since: changed || started || undefined };
}

export interface RosterRules {
  /** Zero turns health checks off. */
  readonly graceMs: number;
  readonly perNode: boolean;
}

function deadlineOf({ health }: Candidate, { graceMs }: RosterRules): number {
  return graceMs > 0 && "since" in health && health.since ? health.since + graceMs : Number.POSITIVE_INFINITY;
}

/**
 * A collector keeps its targets through a short spell of being unready. One that is starting gets none, unless nobody
 * else could take them: taking targets from a working collector for one that cannot scrape yet would lose samples.
 */
export function roster(candidates: readonly Candidate[], rules: RosterRules, now: number): Collector[] {
  const living = candidates.filter((pod) => pod.health.is !== "gone" && now < deadlineOf(pod, rules));
  const rivals = groupBy(living, (pod) => (rules.perNode ? pod.node : ""));
  return [...rivals.values()].flatMap((pods) => {
    const working = rules.graceMs > 0 ? pods.filter((pod) => pod.health.is !== "starting") : pods;
    return (working.length > 0 ? working : pods).map(({ name, node }) => ({ name, node }));
  });
}

const CANDIDATES = summary(
  Pod,
  (pod): Candidate => ({ name: pod.metadata.name, node: pod.spec?.nodeName ?? "", health: healthOf(pod) }),
);

export interface CollectorSettings extends RosterRules {
  readonly namespace: string;
  readonly selector: Selector;
}

/** Follows the collectors' Pods. `onChange` gets collectors only when they have been listed, and differ from the last time. */
export class CollectorWatch {
  readonly #settings: CollectorSettings;
  readonly #store: Store<Candidate>;
  readonly #reader: Reader;
  readonly #onChange: (state: StoreState, collectors: readonly Collector[] | undefined) => void;
  #last: readonly Collector[] | undefined;
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(
    stores: Stores,
    settings: CollectorSettings,
    onChange: (state: StoreState, collectors: readonly Collector[] | undefined) => void,
  ) {
    const review = coalesce(() => this.#review());
    this.#settings = settings;
    this.#onChange = onChange;
    this.#reader = { changed: review, stateChanged: review };
    // It says nothing new, but gives each namespace a store of its own, which never widens to the cluster.
    const fieldSelector = `metadata.namespace=${settings.namespace}`;
    this.#store = stores.of(CANDIDATES, { labelSelector: formatSelector(settings.selector), fieldSelector });
    this.#store.read(this.#reader, [settings.namespace]);
    review();
  }

  /** Pods that match the selector, whatever their health. */
  get discovered(): number {
    return this.#store.objects.size;
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
    this.#store.release(this.#reader);
  }

  #review(): void {
    if (this.#closed) return;
    const [state, now] = [this.#store.stateIn(this.#settings.namespace), Date.now()];
    const candidates = [...this.#store.objects.values()];
    const collectors = state.phase === "synced" ? roster(candidates, this.#settings, now) : undefined;
    this.#onChange(state, sameJson(collectors, this.#last) ? undefined : collectors);
    this.#last = collectors;

    const deadlines = candidates.map((pod) => deadlineOf(pod, this.#settings)).filter((deadline) => deadline > now);
    const waitMs = Math.min(...deadlines) - now;
    clearTimeout(this.#timer);
    if (waitMs < 2 ** 31) this.#timer = setTimeout(() => this.#review(), waitMs);
  }
}
