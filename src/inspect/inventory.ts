import type { Client } from "../kube/client.ts";
import { servedPlurals } from "../kube/discovery.ts";
import { hasCode, messageOf } from "../kube/errors.ts";
import { getOrCreate } from "../kube/json.ts";
import { type Kind, keyOf } from "../kube/objects.ts";
import { pause } from "../kube/time.ts";
import { follow } from "../kube/watch.ts";
import type { Custom, Resource } from "../runtime/api/resource.ts";
import type { CacheContext } from "../runtime/cache/watches.ts";
import type { Controller } from "../runtime/controller.ts";
import type { Feature } from "../runtime/feature.ts";
import { isIgnored } from "../runtime/reconcile/pass.ts";
import { problemsFirst, type Reporter, type Standing, standingOf } from "./standing.ts";

/** How often to look for CRDs that were missing. */
const DISCOVERY_MS = 5000;

export async function servedAmong(client: Client, resources: readonly Resource[]): Promise<Resource[]> {
  const plurals = new Map<string, Promise<string[]>>();
  const served = await Promise.all(
    resources.map(async ({ apiVersion, plural }) =>
      (await getOrCreate(plurals, apiVersion, () => servedPlurals(client, apiVersion))).includes(plural),
    ),
  );
  return resources.filter((_, i) => served[i]);
}

/** A kind without a controller is a template, unless it has a status of its own, which some other process writes. */
function reporterOn(object: Custom, resource: Resource, controller: Controller | undefined): Reporter {
  if (controller) return isIgnored(controller, object) ? "other" : "signalbox";
  return resource.status ? "signalbox" : "nobody";
}

/** The standing of every resource, kept current. Nothing else of a resource is kept, so none of its spec can be shown. */
export class Inventory {
  readonly #context: CacheContext;
  readonly #controllers: readonly Controller[];
  readonly #namespace: string | undefined;
  readonly #byKind = new Map<Kind, Map<string, Standing>>();
  readonly #forbidden = new Set<string>();
  readonly #failures = new Map<Kind, string>();
  #sorted: Standing[] | undefined;

  private constructor(context: CacheContext, features: readonly Feature[], namespace: string | undefined) {
    this.#context = context;
    this.#controllers = features.flatMap(({ controllers }) => controllers);
    this.#namespace = namespace;
  }

  /** Resolves once every kind that the cluster serves has been listed. Others are followed when their CRDs appear. */
  static async start(context: CacheContext, features: readonly Feature[], namespace?: string): Promise<Inventory> {
    const inventory = new Inventory(context, features, namespace);
    const missing = await inventory.#followServed(features.flatMap(({ resources }) => resources));
    void inventory.#awaitCrds(missing);
    return inventory;
  }

  /** Why the list may be incomplete or out of date. */
  caveats(): string[] {
    const forbidden = [...this.#forbidden].sort().join(", ");
    const [failure] = this.#failures.values();
    return [
      ...(forbidden ? [`Left out, since you may not list them: ${forbidden}.`] : []),
      ...(failure ? [`This may be out of date, since the cluster cannot be watched: ${failure}`] : []),
    ];
  }

  /** Problems first. */
  all(): readonly Standing[] {
    this.#sorted ??= [...this.#byKind.values()].flatMap((standings) => [...standings.values()]).sort(problemsFirst);
    return this.#sorted;
  }

  /** Resolves to those that the cluster does not serve. */
  async #followServed(resources: readonly Resource[]): Promise<Resource[]> {
    const served = await servedAmong(this.#context.client, resources);
    await Promise.all(served.map((resource) => this.#follow(resource)));
    return resources.filter((resource) => !served.includes(resource));
  }

  async #awaitCrds(resources: readonly Resource[]): Promise<void> {
    const { signal } = this.#context;
    for (let missing = resources; missing.length > 0; ) {
      await pause(DISCOVERY_MS, signal);
      if (signal.aborted) return;
      missing = await this.#followServed(missing).catch(() => missing);
    }
  }

  async #follow(resource: Resource): Promise<void> {
    const controller = this.#controllers.find((candidate) => candidate.resource === resource);
    let standings = new Map<string, Standing>();
    const stop = new AbortController();
    const options = { namespace: this.#namespace, signal: AbortSignal.any([this.#context.signal, stop.signal]) };
    await new Promise<void>((resolve, reject) => {
      void follow<Custom>(this.#context.client, { ...resource, trim: undefined }, options, {
        begin: () => {
          standings = new Map();
        },
        put: (object) => {
          standings.set(keyOf(object.metadata), standingOf(object, reporterOn(object, resource, controller)));
          this.#sorted = undefined;
        },
        remove: ({ metadata }) => {
          standings.delete(keyOf(metadata));
          this.#sorted = undefined;
        },
        synced: () => {
          this.#byKind.set(resource, standings);
          this.#sorted = undefined;
          resolve();
        },
        watching: () => this.#failures.delete(resource),
        failed: (error) => {
          if (this.#byKind.has(resource)) this.#failures.set(resource, messageOf(error));
          else {
            stop.abort();
            if (hasCode(error, 403)) this.#forbidden.add(resource.kind);
            else reject(new Error(`${resource.plural} cannot be read: ${messageOf(error)}`));
          }
        },
      }).then(resolve);
    });
  }
}
