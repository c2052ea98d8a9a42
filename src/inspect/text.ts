/** Names and messages come from users, and must not be able to drive a terminal. */
export function printable(text: string): string {
  return text.replace(/\s+/g, (space) => (space.includes("\n") ? " " : space)).replace(/[\p{Cc}\p{Cf}]/gu, "\ufffd");
}

/** Aligned columns. The last one is not padded, so it may be long. */
export function formatColumns(rows: readonly (readonly string[])[]): string {
  const cleaned = rows.map((row) => row.map(printable));
  const widths = (cleaned[0] ?? []).map((_, column) =>
    cleaned.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  return cleaned
    .map(
      (row) =>
        `${row
          .map((cell, column) => (column < row.length - 1 ? cell.padEnd(widths[column] ?? 0) : cell))
          .join("  ")
          .trimEnd()}\n`,
    )
    .join("");
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
