import { Inventory } from "../../inspect/inventory.ts";
import type { Standing } from "../../inspect/standing.ts";
import { formatColumns, printable } from "../../inspect/text.ts";
import { pause } from "../../kube/time.ts";
import type { DefineCommand } from "../command.ts";
import { addFlags, toggle } from "../flags.ts";
import { addInspectionFlags, asJson, ONLY_NAMESPACE, TEXT_OR_JSON } from "../inspection.ts";

const REDRAW_MS = 500;

function formatTable(standings: readonly Standing[]): string {
  if (standings.length === 0) return "There are no resources.\n";
  const rows = standings.map(({ state, kind, namespace = "", name, message }) => [
    state,
    kind,
    namespace,
    name,
    state === "Ready" ? "" : message,
  ]);
  return formatColumns([["STATE", "KIND", "NAMESPACE", "NAME", "PROBLEM AND REMEDY"], ...rows]);
}

export const define: DefineCommand = (command) => {
  const read = addFlags(command, {
    onlyNamespace: ONLY_NAMESPACE,
    output: TEXT_OR_JSON,
    watch: toggle("Print again whenever anything changes", false, { short: "w" }),
  });
  const connect = addInspectionFlags(command);
  return async (invocation) => {
    const { onlyNamespace, output, watch } = read(invocation.environment);
    const inspection = await connect(invocation);
    const inventory = await Inventory.start(inspection, inspection.features, onlyNamespace);
    let warned = "";
    let [shown, printed]: [readonly Standing[] | undefined, string] = [undefined, ""];
    do {
      if (shown !== inventory.all()) {
        shown = inventory.all();
        const text = output === "json" ? asJson(shown) : formatTable(shown);
        if (text !== printed) {
          if (watch) console.clear();
          process.stdout.write(text);
          [printed, warned] = [text, ""];
        }
      }
      const warnings = inventory
        .caveats()
        .map((caveat) => `warning: ${printable(caveat)}\n`)
        .join("");
      if (warnings !== warned) process.stderr.write(warnings || "The list is current again.\n");
      warned = warnings;
      if (watch) await pause(REDRAW_MS, invocation.signal);
    } while (watch && !invocation.signal.aborted);
    return 0;
  };
};
