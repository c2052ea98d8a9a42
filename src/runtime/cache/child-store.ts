import type { Kind, KubeObject } from "../../kube/objects.ts";
import { Mirror, type Origin } from "./mirror.ts";
import type { CacheContext } from "./watches.ts";

interface Entry {
  readonly version: string | undefined;
  readonly owner: string | undefined;
  readonly text: string;
}

export interface ChildListener {
  ownerOf(child: KubeObject): string | undefined;
  /** `owners` are those before and after the change. */
  changed(key: string, owners: readonly (string | undefined)[], origin: Origin): void;
}

/** One controller's children of one kind, indexed by owner. They far outnumber their owners, so each is kept as JSON text. */
export class ChildStore<T extends KubeObject = KubeObject> extends Mirror<T> {
  readonly #entries = new Map<string, Entry>();
  readonly #byOwner = new Map<string, string[]>();
  readonly #listener: ChildListener;

  constructor(context: CacheContext, kind: Kind<T>, listener: ChildListener) {
    super(context, kind);
    this.#listener = listener;
  }

  get(key: string): T | undefined {
    const entry = this.#entries.get(key);
    return entry && JSON.parse(entry.text);
  }

  keys(): Iterable<string> {
    return this.#entries.keys();
  }

  keysOf(owner: string): readonly string[] {
    return this.#byOwner.get(owner) ?? [];
  }

  protected versionOf(key: string): string | undefined {
    return this.#entries.get(key)?.version;
  }

  protected put(key: string, object: T, origin: Origin): void {
    const before = this.#entries.get(key)?.owner;
    const owner = this.#listener.ownerOf(object);
    this.#entries.set(key, { version: object.metadata.resourceVersion, owner, text: JSON.stringify(object) });
    this.#changed(key, before, owner, origin);
  }

  protected remove(key: string, origin: Origin): void {
    const before = this.#entries.get(key)?.owner;
    if (this.#entries.delete(key)) this.#changed(key, before, undefined, origin);
  }

  #changed(key: string, before: string | undefined, after: string | undefined, origin: Origin): void {
    if (before !== after) {
      const left = before === undefined ? [] : this.keysOf(before).filter((other) => other !== key);
      if (before !== undefined && left.length > 0) this.#byOwner.set(before, left);
      else if (before !== undefined) this.#byOwner.delete(before);
      if (after !== undefined) this.#byOwner.set(after, this.keysOf(after).concat(key));
    }
    this.#listener.changed(key, [before, after], origin);
  }
}
