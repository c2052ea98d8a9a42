// The service in this process, over objects in memory: for tests that try more histories than an API server could.
import { Resolver } from "node:dns/promises";
import { createServer } from "node:http";
import { Allocator } from "../../../src/features/allocator/service/allocator.ts";
import { parseSettings } from "../../../src/features/allocator/service/config/settings.ts";
import type { NameService } from "../../../src/features/allocator/service/discovery/dns.ts";
import { requestListener } from "../../../src/features/allocator/service/http/routes.ts";
import type { Follow } from "../../../src/features/allocator/service/store.ts";
import type { JsonObject } from "../../../src/kube/json.ts";
import { describe, type Kind, type KubeObject, keyOf, type ObjectKey } from "../../../src/kube/objects.ts";
import { parseSelector } from "../../../src/kube/selector-syntax.ts";
import { matches } from "../../../src/kube/selectors.ts";
import { aborted } from "../../../src/kube/time.ts";
import type { Follower } from "../../../src/kube/watch.ts";
import { serve } from "../../../src/runtime/http.ts";
import { createLogger } from "../../../src/runtime/log.ts";
import { AllocatorApi } from "./api.ts";
import { collectorSettings } from "./objects.ts";

export const COLLECTOR_NAMESPACE = "telemetry";

interface Watcher {
  sees(object: KubeObject | undefined): object is KubeObject;
  readonly follower: Follower<KubeObject>;
}

export class MemoryCluster {
  readonly #objects = new Map<string, KubeObject>();
  readonly #watchers = new Set<Watcher>();
  readonly #held = new Map<string, Promise<void>>();

  constructor(objects: readonly KubeObject[] = []) {
    for (const object of objects) this.put(object);
  }

  get objects(): KubeObject[] {
    return [...this.#objects.values()];
  }

  get watches(): number {
    return this.#watchers.size;
  }

  put(object: KubeObject): void {
    this.#change(describe(object), object);
  }

  delete(object: KubeObject): void {
    this.#change(describe(object), undefined);
  }

  /** Lists of the kind get no answer until the function returned is called. */
  hold({ kind }: Kind): () => void {
    let release = (): void => {};
    this.#held.set(kind, new Promise((resolve) => (release = resolve)));
    return release;
  }

  async get<T extends KubeObject>({ kind }: Kind<T>, key: ObjectKey): Promise<T | undefined> {
    return this.#objects.get(`${kind} ${keyOf(key)}`) as T | undefined;
  }

  readonly follow: Follow = async ({ kind }, { namespace, labelSelector = "", signal }, typed) => {
    await this.#held.get(kind);
    if (signal.aborted) return;
    const follower = typed as Follower<KubeObject>;
    const sees = (object: KubeObject | undefined): object is KubeObject =>
      !signal.aborted &&
      object?.kind === kind &&
      (!namespace || object.metadata.namespace === namespace) &&
      matches(parseSelector(labelSelector), object.metadata.labels);
    const watcher = { sees, follower };
    follower.begin?.();
    for (const object of this.objects.filter(sees)) follower.put(object);
    follower.synced?.("1");
    this.#watchers.add(watcher);
    await aborted(signal);
    this.#watchers.delete(watcher);
  };

  #change(id: string, object: KubeObject | undefined): void {
    const before = this.#objects.get(id);
    if (object) this.#objects.set(id, object);
    else this.#objects.delete(id);
    for (const watcher of this.#watchers) {
      if (watcher.sees(object)) watcher.follower.put(object);
      else if (watcher.sees(before)) watcher.follower.remove(before);
    }
  }
}

export interface InMemoryService {
  readonly allocator: Allocator;
  readonly api: AllocatorApi;
  configure(config: JsonObject): void;
  stop(): void;
}

/** `config` is the file's content, less what finds the collectors. */
export async function serveInMemory(
  cluster: MemoryCluster,
  config: JsonObject,
  names: NameService = { resolver: new Resolver(), resolvConf: "" },
): Promise<InMemoryService> {
  const settings = (file: JsonObject): ReturnType<typeof parseSettings> =>
    parseSettings(JSON.stringify({ ...collectorSettings(COLLECTOR_NAMESPACE), ...file }), {}, {});
  const log = createLogger("silent");
  const allocator = new Allocator(settings(config), { client: cluster, follow: cluster.follow, names, log });
  const stopping = new AbortController();
  const port = await serve(
    createServer(requestListener(allocator, false, log)),
    { host: "127.0.0.1", port: 0 },
    stopping.signal,
  );
  return {
    allocator,
    api: new AllocatorApi(port),
    configure: (file) => allocator.configure(settings(file)),
    stop() {
      allocator.close();
      stopping.abort();
    },
  };
}
