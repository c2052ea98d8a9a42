import type { Row, Table } from "./suite.ts";

function figure(value: number | undefined, unit: Row["unit"]): string {
  if (value === undefined || Number.isNaN(value)) return "";
  const digits =
    Math.abs(value) >= 100 || Number.isInteger(value)
      ? Math.round(value).toLocaleString("en")
      : value.toPrecision(Math.abs(value) < 1 ? 2 : 3);
  return unit === "%" || unit === "×" || unit === "" ? `${digits}${unit}` : `${digits} ${unit}`;
}

function cells({ measure, unit, ours, peer, target }: Row): string[] {
  const ratio = peer ? ours / peer : undefined;
  const [judged, limit] = target && "ratio" in target ? [ratio, target.ratio] : [ours, target?.atMost];
  const verdict = judged === undefined || limit === undefined ? "" : judged <= limit ? "yes" : "**no**";
  return [
    measure,
    figure(ours, unit),
    figure(peer, unit),
    figure(ratio, "×"),
    figure(limit, target && "ratio" in target ? "×" : unit),
    verdict,
  ];
}

export function formatTable({ title, against = "Upstream", rows }: Table): string {
  const lines = [[title, "Signalbox", against, "Ratio", "Target", "Holds"], Array(6).fill("---"), ...rows.map(cells)];
  return lines.map((line) => `| ${line.join(" | ")} |\n`).join("");
}
