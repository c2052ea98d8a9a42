// What a process has used, as Linux counts it.
import { readFileSync } from "node:fs";
import { pause } from "../../src/kube/time.ts";

const TICKS_PER_SECOND = 100;

/** User and system time, with that of the children that it has waited for. */
export function cpuSeconds(pid: number): number {
  const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks), 0) / TICKS_PER_SECOND;
}

function megabytes(pid: number, field: string): number {
  return Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
}

export function peakMegabytes(pid: number): number {
  return megabytes(pid, "VmHWM");
}

export function residentMegabytes(pid: number): number {
  return megabytes(pid, "VmRSS");
}

/**
 * Waits until a process has used under 4% of a core for a while, and gives the `performance.now()` at which it was last
 * busy. A phase ends when the program has gone quiet, not at its first success.
 */
export async function untilQuiet(pid: number, quietMs = 2000): Promise<number> {
  let [busyAt, cpuThen] = [performance.now(), cpuSeconds(pid)];
  while (performance.now() - busyAt < quietMs) {
    await pause(100);
    const cpuNow = cpuSeconds(pid);
    if (cpuNow - cpuThen > (0.04 * quietMs) / 1000) [busyAt, cpuThen] = [performance.now(), cpuNow];
  }
  return busyAt;
}

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? Number.NaN;
}
