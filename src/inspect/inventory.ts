import type { Client } from "../kube/client.ts";
import { servedPlurals } from "../kube/discovery.ts";
import { getOrCreate } from "../kube/json.ts";
import { type Kind, keyOf } from "../kube/objects.ts";
import type { Custom, Resource } from "../runtime/api/resource.ts";
import { whenLoaded } from "../runtime/cache/loading.ts";
import { type CacheContext, Unreadable, Watch } from "../runtime/cache/watches.ts";
import { problemsFirst, type Standing, standingOf } from "./standing.ts";

export async function servedAmong(client: Client, resources: readonly Resource[]): Promise<Resource[]> {
  const plurals = new Map<string, Promise<string[]>>();
  const served = await Promise.all(
    resources.map(async ({ apiVersion, plural }) =>
      (await getOrCreate(plurals, apiVersion, () => servedPlurals(client, apiVersion))).includes(plural),
    ),
  );
  return resources.filter((_, i) => served[i]);
}

/** The standing of every resource, kept current. Nothing else of a resource is kept, so none of its spec can be shown. */
export class Inventory {
  /** Kinds that this user may not list. */
  readonly unreadable: string[] = [];
  readonly #byKind = new Map<Kind, Map<string, Standing>>();
  readonly #onChange: () => void;
  #sorted: Standing[] | undefined;

  private constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  /** Resolves once every kind that the cluster serves has been listed. */
  static async start(
    context: CacheContext,
    resources: readonly Resource[],
    namespace?: string,
    onChange = (): void => {},
  ): Promise<Inventory> {
    const inventory = new Inventory(onChange);
    const served = await servedAmong(context.client, resources);
    await Promise.all(served.map((resource) => inventory.#follow(context, resource, namespace)));
    return inventory;
  }

  /** Problems first. */
  all(): readonly Standing[] {
    this.#sorted ??= [...this.#byKind.values()].flatMap((standings) => [...standings.values()]).sort(problemsFirst);
    return this.#sorted;
  }

  async #follow(context: CacheContext, resource: Resource, namespace: string | undefined): Promise<void> {
    let standings = new Map<string, Standing>();
    const changed = (): void => {
      this.#sorted = undefined;
      this.#onChange();
    };
    const watch = new Watch<Custom>(
      context,
      { ...resource, trim: undefined },
      { namespace },
      {
        begin: () => {
          standings = new Map();
        },
        put: (object) => {
          standings.set(keyOf(object.metadata), standingOf(object));
          changed();
        },
        remove: ({ metadata }) => {
          standings.delete(keyOf(metadata));
          changed();
        },
        synced: () => {
          this.#byKind.set(resource, standings);
          changed();
        },
      },
    );
    await whenLoaded(() => watch.require()).catch((error: unknown) => {
      if (!(error instanceof Unreadable && error.forbidden)) throw error;
      watch.stop();
      this.unreadable.push(resource.kind);
    });
  }
}
