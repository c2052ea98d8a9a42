// Reviews each namespace when it changes, and hands the best config that it has to the delivery.
import { messageOf } from "../../../kube/errors.ts";
import { sameJson, sha256 } from "../../../kube/json.ts";
import type { Logger } from "../../../runtime/log.ts";
import { formatComplaint } from "../compile/draft.ts";
import { mountedSections, type NodeSettings } from "../compile/mounted-file.ts";
import type { CompileSettings } from "../compile/settings.ts";
import { assembler, baseClaims, type Part } from "../output/assemble.ts";
import type { BaseSettings } from "../output/base.ts";
import { Folder } from "../output/folder.ts";
import { type Input, LastGood } from "../output/last-good.ts";
import type { NamespaceConfig, Source } from "../sources/source.ts";
import { printSections } from "../syntax/print.ts";
import { Admission, type Attempt, type Version } from "./admission.ts";
import { Claims } from "./claims.ts";
import type { Load } from "./control.ts";
import { Delivery } from "./delivery.ts";
import { LARGEST_BATCH, type Validate } from "./validator.ts";

export interface ReloaderSettings extends CompileSettings, BaseSettings, NodeSettings {
  readonly adminNamespace: string;
  readonly outputFolder: string;
  readonly stateFolder: string;
  /** The least time between two reloads. */
  readonly reloadGapMs: number;
}

export interface ReloaderPorts {
  readonly source: Source;
  readonly validate?: Validate;
  readonly load: Load;
  /** Told whether a namespace's current config is valid; undefined once it has none. */
  onVerdict?(namespace: string, valid: boolean | undefined): void;
  readonly log: Logger;
  readonly signal: AbortSignal;
}

interface Entry extends Part, Version {
  /** It is in use although Fluentd objected to it, so it is nothing to go back to. */
  readonly doubtful?: boolean;
}

const OUR_FILES = /^(fluent|base|admin-ns|admin-after-tenants|ns-.+|mounted-.+)\.conf$/;
const RETRY_MS = 120_000;
/** At the start, unless more are needed to fill a dry run. Each holds a whole tree in memory. */
const REVIEWS_AT_ONCE = 16;
const NO_PLUGINS = new Map();

export class Reloader {
  readonly #settings: ReloaderSettings;
  readonly #ports: ReloaderPorts;
  readonly #lastGood: LastGood;
  readonly #claims: Claims;
  readonly #admission: Admission;
  readonly #delivery: Delivery<Entry>;
  /** Every namespace that has a config, good or bad. */
  readonly #configured = new Set<string>();
  readonly #dirty = new Set<string>();
  readonly #reviewing = new Set<string>();
  #started = false;

  constructor(settings: ReloaderSettings, ports: ReloaderPorts) {
    const { source, validate, load, log, signal } = ports;
    const output = new Folder(settings.outputFolder, OUR_FILES);
    const assemble = assembler(settings);
    this.#settings = settings;
    this.#ports = ports;
    this.#lastGood = new LastGood(settings.stateFolder, log);
    this.#claims = new Claims(baseClaims(settings));
    this.#admission = new Admission(settings.adminNamespace, settings, {
      secret: (namespace, name) => source.secret(namespace, name),
      validate,
      claims: this.#claims,
      plugins: () => this.#delivery.get(settings.adminNamespace)?.unit.admin?.plugins ?? NO_PLUGINS,
    });
    const publish = (parts: ReadonlyMap<string, Entry>): ReturnType<typeof assemble> => {
      const assembly = assemble(parts);
      output.replace(assembly.files);
      return assembly;
    };
    const accepted = (namespace: string, entry: Entry | undefined): void =>
      this.#lastGood.set(namespace, entry?.doubtful ? undefined : entry?.input);
    const refused = (namespace: string, entry: Entry, kept: Entry | undefined): void => {
      log.error({ namespace }, "Fluentd refused to reload with a change of this namespace, which is taken back.");
      this.#use(namespace, kept);
      if (entry.unit.digest === kept?.unit.digest) return;
      this.#admission.refuse(namespace, entry.unit);
      this.#touch(namespace);
    };
    this.#delivery = new Delivery({ publish, load, accepted, refused }, log, signal);
  }

  /** Writes the files and the statuses for the configs as they are now. */
  async once(): Promise<void> {
    await this.#start();
    this.#delivery.publishOnly();
    await this.#ports.source.flush();
  }

  /** Keeps Fluentd up to date until the signal aborts. */
  async run(): Promise<void> {
    await this.#start();
    this.#started = true;
    for (const namespace of [...this.#dirty]) this.#touch(namespace);
    await this.#delivery.run(this.#settings.reloadGapMs);
  }

  /** Nothing is published until every namespace has been reviewed: the logs of one that is left out are discarded. */
  async #start(): Promise<void> {
    const { source, log, signal } = this.#ports;
    await source.start({ config: (name) => this.#touch(name), writers: (name) => this.#refreshMounted(name) });
    signal.throwIfAborted();
    const { adminNamespace } = this.#settings;
    await this.#review(adminNamespace);
    const stored = this.#lastGood.namespaces();
    const tenants = new Set([...this.#dirty, ...stored].filter((name) => name !== adminNamespace));
    const queue = tenants.values();
    const work = async (): Promise<void> => {
      for (const name of queue) await this.#review(name);
    };
    await Promise.all(Array.from({ length: this.#ports.validate ? LARGEST_BATCH : REVIEWS_AT_ONCE }, work));
    await Promise.all(stored.map((name) => this.#recall(name)));
    signal.throwIfAborted();
    log.info({ namespaces: this.#configured.size }, "The configs are compiled.");
  }

  /** Tells the delivery what Fluentd ran before this process started, so that there is something to go back to. */
  async #recall(namespace: string): Promise<void> {
    const [stored, entry] = [this.#lastGood.get(namespace), this.#delivery.get(namespace)];
    if (!stored || !entry) this.#lastGood.set(namespace, this.#configured.has(namespace) ? stored : undefined);
    else if (sameJson(stored, entry.input)) this.#delivery.assume(namespace, entry);
    else if (stored.uid === entry.input.uid) {
      const { version, error } = await this.#admission.attempt(namespace, stored);
      if (version && !error) this.#delivery.assume(namespace, this.#entryFor(namespace, version));
    }
  }

  #touch(namespace: string): void {
    this.#dirty.add(namespace);
    if (!this.#started || this.#reviewing.has(namespace)) return;
    this.#reviewing.add(namespace);
    const reviewUntilClean = async (): Promise<void> => {
      // Whatever else the same event or list changes is in by then.
      await Promise.resolve();
      while (this.#dirty.has(namespace) && !this.#ports.signal.aborted) await this.#review(namespace);
      this.#reviewing.delete(namespace);
    };
    void reviewUntilClean();
  }

  #retryLater(namespace: string): void {
    setTimeout(() => this.#touch(namespace), RETRY_MS).unref();
  }

  /** Never rejects: a fault in one namespace's review leaves it as it was. */
  async #review(namespace: string): Promise<void> {
    const { source, log, signal } = this.#ports;
    this.#dirty.delete(namespace);
    try {
      const config = await source.read(namespace);
      if (config) await this.#adopt(namespace, config);
      else this.#drop(namespace);
    } catch (error) {
      if (signal.aborted) return;
      log.error({ namespace }, `The config could not be reviewed, and it is tried again: ${messageOf(error)}`);
      this.#retryLater(namespace);
    }
  }

  #drop(namespace: string): void {
    const { source, onVerdict } = this.#ports;
    this.#configured.delete(namespace);
    this.#admission.forget(namespace);
    this.#use(namespace, undefined);
    source.keepSecrets(namespace, new Set());
    source.report(namespace, { documents: [], warnings: [] });
    onVerdict?.(namespace, undefined);
  }

  async #adopt(namespace: string, config: NamespaceConfig): Promise<void> {
    const { source, log, onVerdict } = this.#ports;
    this.#configured.add(namespace);
    const current = await this.#admission.attempt(namespace, { ...config, secrets: {} });
    const { error, warnings } = current;
    const refused = this.#admission.upholdRefusal(namespace, current.version);
    const fallback = error && (await this.#fallBack(namespace, config));
    const held = this.#delivery.get(namespace);
    const good =
      (error ? fallback : current)?.version ?? (held?.input.uid === config.uid && !held.doubtful ? held : undefined);
    // The admin's config may rely on variables and files that only Fluentd's container has. Better that than none.
    const doubtful = !good && namespace === this.#settings.adminNamespace && !refused;
    const version = doubtful ? current.version : good;
    this.#use(namespace, version && { ...this.#entryFor(namespace, version), doubtful });

    source.keepSecrets(namespace, new Set([...current.secretNames, ...(fallback?.secretNames ?? [])]));
    source.report(namespace, { documents: config.documents, error, warnings });
    onVerdict?.(namespace, !error);
    if (current.transient) this.#retryLater(namespace);
    for (const warning of warnings) log.info({ namespace }, formatComplaint(warning));
    if (!error) return;
    const inUse = doubtful ? "this config nonetheless" : "the last good config";
    log.warn({ namespace, inUse: version ? inUse : "no config" }, formatComplaint(error));
  }

  /** The last good config, with today's Secrets and plugins; failing that, in a migration, the ConfigMaps alone. */
  async #fallBack(namespace: string, { uid, documents }: NamespaceConfig): Promise<Attempt | undefined> {
    const held = this.#delivery.get(namespace);
    const lastGood = held && !held.doubtful ? held.input : this.#lastGood.get(namespace);
    const configMaps = documents.filter(({ kind }) => kind === "ConfigMap");
    const inputs: Input[] = [
      ...(lastGood?.uid === uid ? [lastGood] : []),
      ...(!held && configMaps.length > 0 && configMaps.length < documents.length
        ? [{ uid, documents: configMaps, secrets: {} }]
        : []),
    ];
    for (const input of inputs) {
      const attempt = await this.#admission.attempt(namespace, input);
      // The last good config has passed a check before, and a busy node is no reason to discard a namespace's logs.
      if (!attempt.error || (attempt.transient && input === lastGood)) return attempt;
    }
    return undefined;
  }

  #entryFor(namespace: string, { input, unit }: Version): Entry {
    if (unit.mountedFiles.length === 0) return { input, unit, mounted: "", digest: unit.digest };
    const { labels, writers } = this.#ports.source.writers(namespace);
    const mounted = printSections(
      mountedSections({ name: namespace, labels }, unit.mountedFiles, writers, this.#settings),
    );
    return { input, unit, mounted, digest: sha256(unit.digest + mounted) };
  }

  #refreshMounted(namespace: string): void {
    const held = this.#delivery.get(namespace);
    if (held?.unit.mountedFiles.length) this.#use(namespace, this.#entryFor(namespace, held));
  }

  #use(namespace: string, entry: Entry | undefined): void {
    const held = this.#delivery.get(namespace);
    const alike = held?.digest === entry?.digest && !held?.doubtful === !entry?.doubtful;
    if (alike && sameJson(held?.input, entry?.input)) return;
    this.#claims.hold(namespace, entry?.unit.claims ?? []);
    this.#delivery.set(namespace, entry);
    if ((held?.unit.admin?.pluginsText ?? "") === (entry?.unit.admin?.pluginsText ?? "")) return;
    for (const tenant of this.#configured) if (tenant !== namespace) this.#touch(tenant);
  }
}
