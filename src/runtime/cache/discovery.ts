import { servedPlurals } from "../../kube/discovery.ts";
import { hasCode, messageOf } from "../../kube/errors.ts";
import { getOrCreate, sameJson } from "../../kube/json.ts";
import { groupOf, type Kind } from "../../kube/objects.ts";
import { pause } from "../../kube/time.ts";
import { follow } from "../../kube/watch.ts";
import { isResource } from "../api/resource.ts";
import { CustomResourceDefinition } from "../crds/definition.ts";
import { NotLoaded } from "./loading.ts";
import { type Reader, Topic } from "./topics.ts";
import type { CacheContext } from "./watches.ts";

/** Discovery lags a CRD's own change a little, so it is asked again after each of these waits. */
const SETTLING_MS = [100, 1000, 5000];
const POLL_MS = 30_000;

interface Api {
  readonly topic: Topic;
  plurals?: readonly string[];
  loading?: Promise<void>;
}

/** Whether a cluster might not serve the kind. */
export function needsDiscovery(kind: Kind): boolean {
  return kind.optional === true || isResource(kind);
}

/** Which optional kinds the cluster serves. It follows CRDs as they come and go, or polls where it may not watch them. */
export class Discovery {
  readonly #context: CacheContext;
  readonly #apis = new Map<string, Api>();

  constructor(context: CacheContext) {
    this.#context = context;
  }

  serves(reader: Reader, kind: Kind): boolean {
    if (!needsDiscovery(kind)) return true;
    if (this.#apis.size === 0) void this.#keepCurrent();
    const api = getOrCreate(this.#apis, kind.apiVersion, () => ({ topic: new Topic() }));
    if (!api.plurals) throw new NotLoaded(this.#load(kind.apiVersion, api));
    reader.record(api.topic);
    return api.plurals.includes(kind.plural);
  }

  #load(apiVersion: string, api: Api): Promise<void> {
    api.loading ??= servedPlurals(this.#context.client, apiVersion, this.#context.signal)
      .then((plurals) => {
        if (sameJson(api.plurals, plurals)) return;
        api.plurals = plurals;
        api.topic.notify();
      })
      .finally(() => {
        api.loading = undefined;
      });
    return api.loading;
  }

  async #refresh(waits: readonly number[], group?: string): Promise<void> {
    const { signal, log } = this.#context;
    for (const wait of waits) {
      await pause(wait, signal);
      for (const [apiVersion, api] of this.#apis) {
        if (signal.aborted || (group && groupOf({ apiVersion }) !== group)) continue;
        await this.#load(apiVersion, api).catch((error) => log.debug({ error: messageOf(error) }, "discovery failed"));
      }
    }
  }

  async #keepCurrent(): Promise<void> {
    const { client, signal } = this.#context;
    const forbidden = new AbortController();
    const changed = ({ metadata: { name } }: CustomResourceDefinition): void =>
      void this.#refresh(SETTLING_MS, name.slice(name.indexOf(".") + 1));
    const options = { signal: AbortSignal.any([signal, forbidden.signal]), metadataOnly: true, changesOnly: true };
    await follow(client, CustomResourceDefinition, options, {
      put: changed,
      remove: changed,
      synced: () => void this.#refresh([1000]),
      failed: (error) => hasCode(error, 403) && forbidden.abort(),
    });
    while (!signal.aborted) await this.#refresh([POLL_MS]);
  }
}
