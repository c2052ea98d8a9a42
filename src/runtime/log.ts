import { destination, type Logger, pino, stdTimeFunctions } from "pino";

export type { Logger };

export const LOG_LEVELS = ["debug", "info", "warn", "error", "silent"] as const;

/** JSON lines on standard error. */
export function createLogger(level: (typeof LOG_LEVELS)[number]): Logger {
  const formatters = { level: (label: string) => ({ level: label }) };
  return pino(
    { level, base: undefined, timestamp: stdTimeFunctions.isoTime, formatters },
    destination({ fd: 2, sync: true }),
  );
}
