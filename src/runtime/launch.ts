import { messageOf } from "../kube/errors.ts";
import { backoff, pause } from "../kube/time.ts";
import { whenLoaded } from "./cache/loading.ts";
import { Reader } from "./cache/topics.ts";
import type { Controller } from "./controller.ts";
import type { CrdOutcome } from "./crds/install.ts";
import { servedStatusSchema } from "./crds/served-status.ts";
import { isSplit } from "./reconcile/holdings.ts";
import { Reconciler, type ReconcilerContext } from "./reconcile/reconciler.ts";
import type { ShardSettings } from "./shards/coordinate.ts";
import { Stamper } from "./shards/stamper.ts";

export interface Launch {
  /** Resolves once the controller is running, or has said why it cannot yet. */
  readonly settled: Promise<void>;
  stop(): Promise<void>;
}

/** Starts a controller as soon as its kind is served, which may be long after the operator starts. */
export function launch(
  controller: Controller,
  context: ReconcilerContext,
  crd: CrdOutcome,
  shards: ShardSettings,
): Launch {
  const { cache, share } = context;
  const { client, signal } = cache.context;
  const { resource } = controller;
  const log = cache.context.log.child({ kind: resource.kind });
  if (isSplit(controller, share)) cache.of(resource).markSharded();
  let reconciler: Reconciler | undefined;
  let stopped = false;

  const start = async (crdIsOurs: boolean): Promise<void> => {
    const reader = new Reader(() => {
      reader.close();
      void persist(false);
    });
    if (!(await whenLoaded(() => cache.discovery.serves(reader, resource)))) {
      log.warn(
        "this controller is waiting for its CRD; install it with `signalbox crds`, or drop --install-crds=false",
      );
      return;
    }
    reader.close();
    const servedSchema = crdIsOurs ? undefined : await servedStatusSchema(client, resource);
    if (stopped) return;
    reconciler = new Reconciler(controller, context, servedSchema);
    if (shards.mode === "automatic" && isSplit(controller, share))
      new Stamper(controller, cache, share, shards.selector);
    await reconciler
      .loaded()
      .catch((error) => log.warn({ error: messageOf(error) }, "this controller is off until its kind can be listed"));
  };

  const persist = async (crdIsOurs: boolean): Promise<void> => {
    for (let failures = 1; !signal.aborted; failures += 1) {
      try {
        return await start(crdIsOurs);
      } catch (error) {
        log.warn({ error: messageOf(error) }, "this controller cannot start; retrying");
        await pause(backoff(failures, 250, 30_000), signal);
      }
    }
  };

  return {
    settled: persist(crd === "written" || crd === "current"),
    async stop() {
      stopped = true;
      await reconciler?.stop();
    },
  };
}
