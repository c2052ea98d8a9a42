import type { Kind, KubeObject, Labels } from "../../kube/objects.ts";
import { matches, type Selector } from "../../kube/selectors.ts";

/** This replica no longer holds the resource, or cannot be sure that it does. */
export class NotHeld extends Error {
  constructor() {
    super("this replica no longer holds the resource");
  }
}

/** Another shard whose selector also matches a resource. */
export interface Rival {
  readonly selector: string;
  /** Of two shards that match, exactly one yields. */
  readonly wins: boolean;
}

export type ShareChange = "selector" | "rivals";

export interface ShareListener {
  /** Resolves once no work on what was lost is under way. */
  changed(what: ShareChange): Promise<void>;
}

export interface ShareOptions {
  /** The label keys that decide which shard an object is in. Empty if the work is not split. */
  readonly keys: readonly string[];
  /** The labels that an object of a kind that is not split counts as having, given its anchor's. */
  anchorLabels?(name: string, labels: Labels): Labels;
}

/**
 * The resources that this replica may work on just now. A lone replica holds everything for good; with leader
 * election it holds its selector's resources or none; with automatic sharding, some partitions of those.
 */
export class Share {
  readonly keys: readonly string[];
  readonly anchorLabels: (name: string, labels: Labels) => Labels;
  /** False once the Lease behind the share may have expired. */
  isSecure: () => boolean = () => true;
  rivalFor: (kind: Kind, object: KubeObject) => Rival | undefined = () => undefined;
  readonly #listeners: ShareListener[] = [];
  #selector: Selector | undefined;

  constructor({ keys, anchorLabels = (_, labels) => labels }: ShareOptions) {
    this.keys = keys;
    this.anchorLabels = anchorLabels;
  }

  /** Undefined while it holds nothing. */
  get selector(): Selector | undefined {
    return this.#selector;
  }

  includes(labels: Labels | undefined): boolean {
    return this.#selector !== undefined && matches(this.#selector, labels);
  }

  listen(listener: ShareListener): void {
    this.#listeners.push(listener);
  }

  /** Takes effect at once, and resolves when work on whatever was lost has stopped. */
  set(selector: Selector | undefined): Promise<void> {
    this.#selector = selector;
    return this.announce("selector");
  }

  /** Resolves when work on whatever was lost has stopped. */
  async announce(what: ShareChange): Promise<void> {
    await Promise.all(this.#listeners.map((listener) => listener.changed(what)));
  }
}
