import { setTimeout as sleep } from "node:timers/promises";

const UNIT_MILLISECONDS: Record<string, number> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  μs: 1e-3,
  ms: 1,
  s: 1e3,
  m: 6e4,
  h: 36e5,
};
const TERM = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|μs|ms|s|m|h)/g;

/** Milliseconds in a Go duration such as `1m30s`; undefined if the text is not one. */
export function parseDuration(text: string): number | undefined {
  if (text === "0") return 0;
  if (text === "" || text.length > 64 || text.replace(TERM, "") !== "") return undefined;
  return [...text.matchAll(TERM)].reduce(
    (sum, [, count, unit = ""]) => sum + Number(count) * (UNIT_MILLISECONDS[unit] ?? 0),
    0,
  );
}

/** Milliseconds as Go prints a duration: `1m0s`. */
export function formatDuration(milliseconds: number): string {
  if (milliseconds > 0 && milliseconds < 1000) return `${milliseconds}ms`;
  const hours = Math.floor(milliseconds / 36e5);
  const minutes = Math.floor(milliseconds / 6e4) % 60;
  return `${hours ? `${hours}h` : ""}${hours || minutes ? `${minutes}m` : ""}${(milliseconds % 6e4) / 1000}s`;
}

/** The wait after some number of failures in a row: it doubles up to a ceiling, less up to a quarter of jitter. */
export function backoff(failures: number, firstMs: number, ceilingMs: number): number {
  return Math.min(firstMs * 2 ** (failures - 1), ceilingMs) * (1 - Math.random() / 4);
}

/** Waits, but returns early and quietly on abort. */
export async function pause(milliseconds: number, signal?: AbortSignal): Promise<void> {
  await sleep(milliseconds, undefined, { signal }).catch(() => undefined);
}

export function aborted(signal: AbortSignal): Promise<void> {
  if (signal.aborted) return Promise.resolve();
  return new Promise((resolve) => signal.addEventListener("abort", () => resolve(), { once: true }));
}
