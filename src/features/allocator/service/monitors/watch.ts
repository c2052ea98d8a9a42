// Follows the selected monitors, and keeps their jobs.
import type { Client } from "../../../../kube/client.ts";
import { Secret } from "../../../../kube/kinds.ts";
import { type AnyObject, parseKey } from "../../../../kube/objects.ts";
import { matches, type Selector } from "../../../../kube/selectors.ts";
import { formatProblem, formatProblems } from "../../../../runtime/problems.ts";
import type { JobSpec } from "../config/scrape-config.ts";
import type { MonitorSettings } from "../config/settings.ts";
import { NAMESPACES } from "../discovery/kubernetes/summaries.ts";
import type { ProblemList } from "../problems.ts";
import { coalesce } from "../repeat.ts";
import { EVERYWHERE, type Reader, type Store, type StoreState, type Stores, summary } from "../store.ts";
import { References } from "./references.ts";
import { MONITOR_KINDS, type MonitorKind, translateMonitor } from "./translate.ts";

const SLICE_MS = 20;
const SUBJECT = "prometheus_cr";

type Monitor = Pick<AnyObject, "metadata" | "spec">;

const MONITORS = MONITOR_KINDS.map((type) => ({
  type,
  summary: summary(
    type.kind,
    ({ metadata: { name, namespace, labels }, spec }): Monitor => ({ metadata: { name, namespace, labels }, spec }),
  ),
}));

const SECRET_VERSIONS = summary(Secret, (secret) => secret.metadata.resourceVersion ?? "");

interface Selected {
  readonly type: MonitorKind;
  readonly store: Store<Monitor>;
  readonly selector: Selector;
  readonly namespaceSelector: Selector;
}

export interface MonitorServices {
  readonly client: Pick<Client, "get">;
  readonly stores: Stores;
  readonly problems: ProblemList;
  /** Gets all jobs: first when every monitor has been read, and then whenever one changes. */
  onJobs(jobs: readonly JobSpec[]): void;
  onEvent(): void;
}

export class MonitorWatch {
  readonly #settings: MonitorSettings;
  readonly #services: MonitorServices;
  readonly #scopes: readonly string[];
  readonly #secretScopes: readonly string[];
  readonly #references: References;
  /** By kind. */
  readonly #selected = new Map<string, Selected>();
  readonly #readers = new Map<Store<unknown>, { readonly reader: Reader; readonly scopes: readonly string[] }>();
  readonly #namespaces: Store<ReturnType<typeof NAMESPACES.summarize>> | undefined;
  // Monitors are named as in messages: `ServiceMonitor shop/api`.
  readonly #jobs = new Map<string, readonly JobSpec[]>();
  readonly #reported = new Set<string>();
  readonly #stale = new Set<string>();
  readonly #fetching = new Set<string>();
  readonly #requestWork = coalesce(() => this.#work());
  #secrets: Store<string> | undefined;
  #announced = false;
  #changed = false;
  #closed = false;

  constructor(settings: MonitorSettings, ownNamespace: string, services: MonitorServices) {
    this.#settings = settings;
    this.#services = services;
    this.#scopes = settings.allow_namespaces.length > 0 ? settings.allow_namespaces : [EVERYWHERE];
    this.#secretScopes = settings.secret_namespaces.length > 0 ? settings.secret_namespaces : [ownNamespace];
    this.#references = new References(services.client, (users) => this.#markStale(users));
    for (const { type, summary } of MONITORS) {
      const selector = settings[`${type.setting}_selector`];
      if (!selector) continue;
      const store = services.stores.of(summary);
      const namespaceSelector = settings[`${type.setting}_namespace_selector`] ?? [];
      this.#selected.set(type.kind.kind, { type, store, selector, namespaceSelector });
      this.#read(store, this.#scopes, (key) => this.#markStale([`${type.kind.kind} ${key}`]));
    }
    if ([...this.#selected.values()].some(({ namespaceSelector }) => namespaceSelector.length > 0)) {
      this.#namespaces = services.stores.of(NAMESPACES);
      this.#read(this.#namespaces, [EVERYWHERE], (namespace) => this.#markStale(this.#monitors(`${namespace}/`)));
    }
    this.#markStale(this.#monitors(""));
  }

  /** Why the first list of jobs is not there yet. */
  get waitingFor(): string {
    return ["Monitors are still being read.", ...this.#states().flatMap(({ errors }) => errors)].join(" ");
  }

  close(): void {
    this.#closed = true;
    this.#references.close();
    for (const [store, { reader }] of this.#readers) store.release(reader);
    for (const subject of [SUBJECT, ...this.#reported]) this.#services.problems.set(subject, []);
  }

  #read(store: Store<unknown>, scopes: readonly string[], changed: (key: string) => void): void {
    const reader = { changed, stateChanged: this.#requestWork };
    this.#readers.set(store, { reader, scopes });
    store.read(reader, scopes);
  }

  #states(except?: Store<unknown>): StoreState[] {
    return [...this.#readers].flatMap(([store, { scopes }]) =>
      store === except ? [] : scopes.map((scope) => store.stateIn(scope)),
    );
  }

  #monitors(prefix: string): string[] {
    return [...this.#selected].flatMap(([kind, { store }]) =>
      [...store.objects.keys()].filter((key) => key.startsWith(prefix)).map((key) => `${kind} ${key}`),
    );
  }

  #markStale(monitors: Iterable<string>): void {
    for (const monitor of monitors) this.#stale.add(monitor);
    this.#requestWork();
  }

  #work(): void {
    if (this.#closed) return;
    const deadline = performance.now() + SLICE_MS;
    for (const monitor of this.#stale) {
      this.#stale.delete(monitor);
      this.#review(monitor);
      if (performance.now() > deadline) break;
    }
    this.#watchSecrets();
    const nothing = "No selector is set, so no monitor is selected. Write {} to select all of a kind.";
    this.#services.problems.set(
      SUBJECT,
      this.#selected.size > 0 ? this.#states().flatMap(({ errors }) => errors) : [nothing],
    );
    if (this.#stale.size > 0) this.#requestWork();
    else if (this.#announced ? this.#changed : this.#hasReadAll()) {
      [this.#announced, this.#changed] = [true, false];
      this.#services.onJobs([...this.#jobs.values()].flat());
    }
  }

  /** A kind that is forbidden or not installed is reported, and holds up nothing. An API server that is away does. */
  #hasReadAll(): boolean {
    return (
      this.#fetching.size === 0 &&
      this.#states(this.#secrets).every(({ phase, refused }) => phase === "synced" || refused)
    );
  }

  /** The watch only hastens what polling finds anyway, so it starts when first there is a Secret for it to see. */
  #watchSecrets(): void {
    if (this.#secrets) return;
    const used = this.#references.secretNamespaces();
    if (!this.#secretScopes.some((scope) => used.has(scope))) return;
    this.#secrets = this.#services.stores.of(SECRET_VERSIONS, { metadataOnly: true });
    this.#read(this.#secrets, this.#secretScopes, (key) => this.#references.refreshSecret(key));
  }

  #isSelected({ selector, namespaceSelector }: Selected, { metadata: { namespace = "", labels } }: Monitor): boolean {
    const { allow_namespaces: allowed, deny_namespaces: denied } = this.#settings;
    if (denied.includes(namespace) || (allowed.length > 0 && !allowed.includes(namespace))) return false;
    const home = this.#namespaces?.objects.get(namespace);
    const inSelectedNamespace =
      namespaceSelector.length === 0 || (home !== undefined && matches(namespaceSelector, home.labels));
    return inSelectedNamespace && matches(selector, labels);
  }

  #review(id: string): void {
    const [kind = "", key = ""] = id.split(" ");
    const selected = this.#selected.get(kind) as Selected;
    const monitor = selected.store.objects.get(key);
    const { namespace } = parseKey(key);
    this.#services.onEvent();
    this.#fetching.delete(id);
    const outcome = this.#references.track(id, (lookup) => {
      if (!monitor || !this.#isSelected(selected, monitor)) return undefined;
      return translateMonitor(selected.type, monitor, this.#settings, (referenceKind, name) => {
        const contents = lookup(referenceKind, { namespace, name });
        if (!contents) this.#fetching.add(id);
        return contents ?? { error: "is being fetched" };
      });
    });
    if (this.#fetching.has(id)) return;
    if (!outcome) {
      if (this.#jobs.delete(id)) this.#changed = true;
      this.#report(id, []);
    } else if (outcome.ok) {
      this.#jobs.set(id, outcome.value);
      this.#changed = true;
      this.#report(id, outcome.warnings.map(formatProblem));
    } else {
      const meanwhile = this.#jobs.has(id) ? "Its last good version is still scraped." : "It is not scraped.";
      this.#report(id, [`${formatProblems(outcome.problems)} ${meanwhile}`]);
    }
  }

  #report(id: string, messages: readonly string[]): void {
    if (messages.length > 0) this.#reported.add(id);
    else this.#reported.delete(id);
    this.#services.problems.set(id, messages);
  }
}
