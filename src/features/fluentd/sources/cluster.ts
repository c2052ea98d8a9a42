import type { Client } from "../../../kube/client.ts";
import { messageOf } from "../../../kube/errors.ts";
import { sameJson } from "../../../kube/json.ts";
import { ConfigMap, Namespace, Pod } from "../../../kube/kinds.ts";
import { type KubeObject, narrow, type ObjectKey } from "../../../kube/objects.ts";
import { labelOf } from "../../../kube/selectors.ts";
import { backoff, pause } from "../../../kube/time.ts";
import type { Logger } from "../../../runtime/log.ts";
import { CONFIG_KEY, FLUENTD_CONFIG, type FluentdConfigObject } from "../api/names.ts";
import { type Document, documentOf } from "../compile/draft.ts";
import { type Writer, writersOf } from "../compile/mounted-file.ts";
import { Mirror } from "./mirror.ts";
import { Reporter, type ReporterSettings } from "./reporter.ts";
import { type SecretState, SecretWatches } from "./secrets.ts";
import type { Changes, NamespaceConfig, SecretAnswer, Source, Verdict } from "./source.ts";

export interface ClusterSettings extends ReporterSettings {
  /** Which ConfigMaps hold configs: those that a selector picks, or one that a Namespace names. Absent, none is watched. */
  readonly configMaps?:
    | { readonly labelSelector: string }
    | { readonly annotations: readonly string[]; readonly defaultName: string };
  readonly fluentdConfigs: boolean;
  readonly writeStatus: boolean;
  /** If any is given, the only ones. */
  readonly namespaces: readonly string[];
  readonly namespaceSelector?: string;
  /** Absent, the Pods of all nodes are watched. */
  readonly node?: string;
  /** A Secret can be used only if this label of it is true. */
  readonly allowLabel?: string;
  /** A Namespace annotation that names another such label. */
  readonly allowLabelAnnotation?: string;
}

/** Small pages keep the peak of memory low, where objects are large and nearly all of each is dropped. */
const PAGE_SIZE = 100;

const UNAVAILABLE: Readonly<Record<Extract<SecretState, string>, string>> = {
  missing: "does not exist",
  forbidden: "may not be read by the log collector's service account",
  unreachable: "could not be read from the API server",
};

/** Configs from ConfigMaps, FluentdConfigs, or both while teams move from the first to the second. */
export class ClusterSource implements Source {
  readonly #client: Client;
  readonly #settings: ClusterSettings;
  readonly #log: Logger;
  readonly #signal: AbortSignal;
  readonly #namespaces: Mirror<Namespace, Namespace>;
  readonly #configMaps: Mirror<ConfigMap, Document>;
  readonly #fluentdConfigs: Mirror<FluentdConfigObject, FluentdConfigObject>;
  readonly #pods: Mirror<Pod, Writer[]>;
  readonly #reporter: Reporter;
  readonly #secrets: SecretWatches;
  /** Namespaces in which one watch has shown a loss of text that the other may yet show to have been a move. */
  readonly #doubtful = new Set<string>();
  #changes: Changes | undefined;

  constructor(client: Client, settings: ClusterSettings, log: Logger, signal: AbortSignal) {
    this.#client = client;
    this.#settings = settings;
    this.#log = log;
    this.#signal = signal;
    const only = new Set(settings.namespaces);
    const wanted = ({ metadata }: KubeObject): boolean =>
      only.size === 0 || only.has(metadata.namespace ?? metadata.name);
    const { configMaps, node } = settings;
    const labelSelector = configMaps && "labelSelector" in configMaps ? configMaps.labelSelector : undefined;
    const namespaceSelector = only.size === 0 ? settings.namespaceSelector : undefined;

    this.#namespaces = new Mirror(narrow(Namespace, { name: "served", labelSelector: namespaceSelector }), (object) =>
      wanted(object) ? object : undefined,
    );
    this.#configMaps = new Mirror(narrow(ConfigMap, { name: "configs", labelSelector }), (object) => {
      const text = wanted(object) ? object.data?.[CONFIG_KEY] : undefined;
      return text === undefined ? undefined : { kind: "ConfigMap", name: object.metadata.name, text };
    });
    this.#fluentdConfigs = new Mirror(FLUENTD_CONFIG, (object) => (wanted(object) ? object : undefined));
    this.#pods = new Mirror(narrow(Pod, { name: "local", fieldSelector: node && `spec.nodeName=${node}` }), (pod) => {
      const writers = wanted(pod) ? writersOf(pod) : [];
      return writers.length > 0 ? writers : undefined;
    });
    const watched = {
      namespace: (name: string) => this.#namespaces.get({ name }),
      fluentdConfig: (namespace: string, name: string) => this.#fluentdConfigs.get({ namespace, name }),
    };
    this.#reporter = new Reporter(client, watched, settings, log, signal);
    this.#secrets = new SecretWatches(client, log, signal, (namespace) => this.#changes?.config(namespace));
  }

  async start(changes: Changes): Promise<void> {
    this.#changes = changes;
    const [client, log, { configMaps, fluentdConfigs }] = [this.#client, this.#log, this.#settings];
    const options = { signal: this.#signal, pageSize: PAGE_SIZE };
    const textChanged = ({ namespace = "" }: ObjectKey, before: unknown, after: unknown): void => {
      if (sameJson(before, after)) return;
      if (before && configMaps && fluentdConfigs) this.#doubtful.add(namespace);
      changes.config(namespace);
    };
    const version = (object: FluentdConfigObject | undefined): unknown =>
      object && [object.metadata.uid, object.metadata.generation, object.spec];
    const startConfigs = async (): Promise<void> => {
      // In this order, a config that moves between the two lists is in at least one of them.
      if (configMaps) await this.#configMaps.start(client, options, log, textChanged);
      if (!fluentdConfigs) return;
      await this.#fluentdConfigs.start(client, options, log, (key, before, after) =>
        textChanged(key, version(before), version(after)),
      );
    };
    await Promise.all([
      startConfigs(),
      this.#namespaces.start(client, options, log, ({ name }, before, after) => {
        if (!sameJson(this.#choicesOf(before), this.#choicesOf(after))) changes.config(name);
        else if (!sameJson(before?.metadata.labels, after?.metadata.labels)) changes.writers(name);
      }),
      this.#pods.start(client, options, log, ({ namespace = "" }, before, after) => {
        if (!sameJson(before, after)) changes.writers(namespace);
      }),
    ]);
    for (const name of this.#settings.namespaces) {
      if (!this.#namespaces.get({ name })) log.warn({ namespace: name }, "The namespace does not exist yet.");
    }
  }

  async read(namespace: string): Promise<NamespaceConfig | undefined> {
    const all = this.#doubtful.has(namespace) ? await this.#snapshot(namespace) : this.#mirrored(namespace);
    const owner = this.#namespaces.get({ name: namespace });
    if (!owner) return undefined;
    const { configMap, uid } = this.#choicesOf(owner) ?? {};
    const documents = all.filter(({ kind, name }) => kind !== "ConfigMap" || (configMap ?? name) === name);
    return documents.length > 0 ? { uid: uid ?? "", documents } : undefined;
  }

  async secret(namespace: string, name: string): Promise<SecretAnswer> {
    const state = await this.#secrets.get(namespace, name);
    if (typeof state === "string") return { unavailable: UNAVAILABLE[state] };
    const label = this.#choicesOf(this.#namespaces.get({ name: namespace }))?.allowLabel;
    const allowed = !label || /^(1|t|true)$/i.test(labelOf(state.labels, label) ?? "");
    return allowed ? state : { unavailable: `lacks the label ${label}=true` };
  }

  keepSecrets(namespace: string, names: ReadonlySet<string>): void {
    this.#secrets.keep(namespace, names);
  }

  writers(namespace: string): ReturnType<Source["writers"]> {
    const labels = this.#namespaces.get({ name: namespace })?.metadata.labels ?? {};
    return { labels, writers: this.#pods.in(namespace).flat() };
  }

  report(namespace: string, verdict: Verdict): void {
    if (this.#settings.writeStatus) this.#reporter.report(namespace, verdict);
  }

  flush(): Promise<void> {
    return this.#reporter.flush();
  }

  /** What of a Namespace bears on its config. */
  #choicesOf(owner: Namespace | undefined): { uid?: string; configMap?: string; allowLabel?: string } | undefined {
    if (!owner) return undefined;
    const { configMaps, allowLabel, allowLabelAnnotation = "" } = this.#settings;
    const annotated = (key: string): string | undefined => labelOf(owner.metadata.annotations, key) || undefined;
    const named = configMaps && "annotations" in configMaps ? configMaps : undefined;
    return {
      uid: owner.metadata.uid,
      configMap: named && (named.annotations.map(annotated).find(Boolean) ?? named.defaultName),
      allowLabel: annotated(allowLabelAnnotation) ?? allowLabel,
    };
  }

  #mirrored(namespace: string): Document[] {
    return [...this.#configMaps.in(namespace), ...this.#fluentdConfigs.in(namespace).map(documentOf)];
  }

  /** The namespace's documents as they were at one moment, which two watches cannot promise. */
  async #snapshot(namespace: string): Promise<Document[]> {
    const configMaps = (): Promise<Document[]> => this.#configMaps.fetch(this.#client, namespace, this.#signal);
    for (let failures = 1; ; failures += 1) {
      try {
        const before = await configMaps();
        const custom = await this.#fluentdConfigs.fetch(this.#client, namespace, this.#signal);
        const documents = [...before, ...custom.map(documentOf)];
        if (sameJson(before, await configMaps())) {
          if (sameJson(documents, this.#mirrored(namespace))) this.#doubtful.delete(namespace);
          return documents;
        }
      } catch (error) {
        this.#signal.throwIfAborted();
        this.#log.warn({ namespace }, `The configs could not be listed, so they stay as they are: ${messageOf(error)}`);
      }
      await pause(backoff(failures, 100, 30_000), this.#signal);
    }
  }
}
