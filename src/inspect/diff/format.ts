import { formatDiagnostic } from "../../runtime/render/manifests.ts";
import { counted, printable } from "../text.ts";
import type { Change } from "./changes.ts";
import type { Diff } from "./diff.ts";
import type { FieldChange } from "./fields.ts";

/** Of a text of many lines, only the lines that the other version lacks. */
function linesOf(value: unknown, other: unknown): string[] {
  if (value === undefined) return [];
  if (typeof value !== "string" || !value.includes("\n")) return [JSON.stringify(value)];
  const shared = new Set(typeof other === "string" ? other.split("\n") : []);
  return value.split("\n").filter((line) => !shared.has(line));
}

function fieldLines({ field, before, after }: FieldChange): string[] {
  return [
    `  ${field}`,
    ...linesOf(before, after).map((line) => `    - ${line}`),
    ...linesOf(after, before).map((line) => `    + ${line}`),
  ];
}

function changeLines({ action, object, owner, fields = [], pods, why }: Change): string[] {
  const fate = action === "delete" ? "removes" : "restarts";
  return [
    `${action} ${object}${owner ? `, for ${owner}` : ""}`,
    ...(why ? [`  ${why}`] : []),
    ...fields.flatMap(fieldLines),
    ...(pods ? [`  This ${fate} ${counted(pods.length, "Pod")}${pods.length > 0 ? `: ${pods.join(", ")}` : ""}`] : []),
  ];
}

export function formatDiff({ changes, diagnostics, hazards }: Diff): string {
  const updates = changes.filter(({ action, pods }) => pods && action !== "delete");
  const restarts = updates.flatMap(({ pods = [] }) => pods).length;
  const removals = changes.flatMap(({ pods = [] }) => pods).length - restarts;
  const summary = `${counted(changes.length, "object")} would change, ${counted(updates.length, "pod template")} among them. ${counted(restarts, "Pod")} would restart${removals > 0 ? `, and ${removals} would be removed` : ""}.`;
  const blocks = [
    ...changes.map(changeLines),
    diagnostics.map(formatDiagnostic),
    hazards.map((hazard) => `hazard: ${hazard}`),
    [summary],
  ];
  return `${blocks
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.map(printable).join("\n"))
    .join("\n\n")}\n`;
}
