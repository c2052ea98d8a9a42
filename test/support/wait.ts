import { pause } from "../../src/kube/time.ts";

const PATIENCE_MS = Number(process.env.SIGNALBOX_TEST_PATIENCE_MS ?? 120_000);

/** Runs a check until it stops throwing, and gives its result. If patience runs out, throws the check's last error. */
export async function eventually<T>(check: () => T | Promise<T>, patienceMs = PATIENCE_MS): Promise<T> {
  const deadline = performance.now() + patienceMs;
  for (let interval = 20; ; interval = Math.min(interval * 1.5, 500)) {
    try {
      return await check();
    } catch (error) {
      if (performance.now() > deadline) throw error;
    }
    await pause(interval);
  }
}
