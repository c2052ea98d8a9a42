import { parseDuration } from "../../../kube/time.ts";

const DAYS: Record<string, number> = { d: 1, w: 7, y: 365 };

/** Milliseconds in a duration that may also count days, weeks and years, as Grafana's do. */
export function alertingDuration(text: string | undefined): number | undefined {
  const inHours = (_: string, count: string, unit: string): string => `${Number(count) * 24 * (DAYS[unit] ?? 0)}h`;
  return text && text.length <= 64 ? parseDuration(text.replace(/(\d+(?:\.\d+)?)([dwy])/g, inHours)) : undefined;
}

const TIMINGS = ["group_wait", "group_interval", "repeat_interval"] as const;

/** Grafana respells durations, so that `60s` comes back as `1m`. */
export function withComparableTimings<T extends Partial<Record<(typeof TIMINGS)[number], string>>>(settings: T): T {
  const respelled = TIMINGS.map((key) => [
    key,
    settings[key] && String(alertingDuration(settings[key]) ?? settings[key]),
  ]);
  return { ...settings, ...Object.fromEntries(respelled) };
}
