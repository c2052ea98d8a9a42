import { type FSWatcher, watch } from "node:fs";
import { backoff, pause } from "../../../kube/time.ts";

/** A file is seldom written in one go. */
const SETTLE_MS = 50;
const UNWATCHED_POLL_MS = 5000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export interface Schedule {
  readonly intervalMs: number;
  /** A change in any of these runs the task early. Folders are watched, since a mounted file is replaced, not changed. */
  readonly directories?: readonly string[];
  readonly signal: AbortSignal;
}

function watchDirectory(directory: string, changed: () => void): FSWatcher[] {
  try {
    return [watch(directory, changed).on("error", changed)];
  } catch {
    // It does not exist yet, or the machine is out of watches. The caller polls instead.
    return [];
  }
}

/** Runs a task now and then again until the signal aborts. The task must not reject; false asks for an early retry. */
export async function repeat(
  { intervalMs, directories = [], signal }: Schedule,
  task: () => Promise<boolean>,
): Promise<void> {
  const unique = [...new Set(directories)];
  for (let failures = 0; !signal.aborted; ) {
    const woken = new AbortController();
    const wake = (): void => woken.abort();
    const watchers = unique.flatMap((directory) => watchDirectory(directory, wake));
    signal.addEventListener("abort", wake);
    failures = (await task()) ? 0 : failures + 1;
    const longest = Math.min(intervalMs, watchers.length < unique.length ? UNWATCHED_POLL_MS : LONGEST_TIMER_MS);
    await pause(failures > 0 ? backoff(failures, 1000, longest) : longest, woken.signal);
    signal.removeEventListener("abort", wake);
    for (const watcher of watchers) watcher.close();
    if (woken.signal.aborted) await pause(SETTLE_MS, signal);
  }
}

/** A function that asks for `work` to run soon. Requests made before it runs are served together. */
export function coalesce(work: () => void, schedule: (run: () => void) => unknown = setImmediate): () => void {
  let requested = false;
  return () => {
    if (requested) return;
    requested = true;
    schedule(() => {
      requested = false;
      work();
    });
  };
}
