import { setMaxListeners } from "node:events";
import { messageOf } from "../kube/errors.ts";
import { backoff, pause } from "../kube/time.ts";
import { type Access, accessTo } from "./access.ts";
import type { Cache } from "./cache/cache.ts";
import type { Effects } from "./controller.ts";
import type { Task } from "./feature.ts";
import { NotHeld, type Share } from "./shards/share.ts";
import type { View } from "./view.ts";

/** Effects for work that is about no one resource. */
export function passingEffects(
  cache: Cache,
  access: Access,
  signal: AbortSignal,
  guard = (): void => {},
): Effects<View> {
  const { client, log } = cache.context;
  return { client: client.guarded(guard), log, signal, guard, read: (reader) => cache.readOnce(access, reader) };
}

async function keepRunning(task: Task, effects: Effects<View>): Promise<void> {
  for (let failures = 1; !effects.signal.aborted; failures += 1) {
    try {
      return await task.run(effects);
    } catch (error) {
      if (!effects.signal.aborted)
        effects.log.warn({ task: task.name, error: messageOf(error) }, "a task failed; restarting it");
      await pause(backoff(failures, 500, 30_000), effects.signal);
    }
  }
}

/** Runs the tasks whenever this replica holds any work. */
export function runTasks(tasks: readonly Task[], cache: Cache, share: Share): void {
  let running: AbortController | undefined;
  const guard = (): void => {
    if (!share.selector || !share.isSecure()) throw new NotHeld();
  };
  const changed = async (): Promise<void> => {
    if (!share.selector) {
      running?.abort();
      running = undefined;
    } else if (!running) {
      running = new AbortController();
      setMaxListeners(0, running.signal);
      for (const task of tasks) {
        void keepRunning(
          task,
          passingEffects(cache, accessTo(task.reads ?? [], `The task ${task.name}`), running.signal, guard),
        );
      }
    }
  };
  cache.context.signal.addEventListener("abort", () => running?.abort());
  share.listen({ changed });
  void changed();
}
