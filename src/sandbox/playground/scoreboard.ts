import { sortedEntries } from "../../kube/json.ts";
import type { Tally } from "../demo/backend.ts";
import { SIGNALS } from "../otlp/decode.ts";
import type { Backend } from "./scenes.ts";

export interface Score {
  readonly backend: string;
  /** The application that it should hear from. */
  readonly expected: string;
  readonly tally: Tally;
}

/** A backend that does not answer, as while its Pod starts, has nothing to show. */
export async function scoreOf({ party, name, tally }: Backend): Promise<Score> {
  return { backend: `${party.namespace}/${name}`, expected: party.application, tally: await tally().catch(() => ({})) };
}

export function isComplete({ expected, tally }: Score): boolean {
  return SIGNALS.every((signal) => (tally[expected]?.[signal] ?? 0) > 0);
}

/** A row for each backend and sender. */
export function scoreboard(scores: readonly Score[]): string {
  const rows = scores.flatMap(({ backend, expected, tally }) =>
    sortedEntries({ [expected]: { traces: 0, metrics: 0, logs: 0 }, ...tally }).map(([sender, counts]) => [
      backend,
      sender,
      ...SIGNALS.map((signal) => String(counts[signal])),
    ]),
  );
  const table = [["BACKEND", "FROM", "SPANS", "METRIC POINTS", "LOGS"], ...rows];
  const align = (cell: string, column: number): string => {
    const width = Math.max(...table.map((row) => row[column]?.length ?? 0));
    return column < 2 ? cell.padEnd(width) : cell.padStart(width);
  };
  return table.map((row) => row.map(align).join("   ")).join("\n");
}
