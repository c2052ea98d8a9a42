import { planUninstall } from "../../inspect/uninstall.ts";
import type { DefineCommand } from "../command.ts";
import { addFlags, toggle } from "../flags.ts";
import { addInspectionFlags } from "../inspection.ts";

export const define: DefineCommand = (command) => {
  const read = addFlags(command, { dryRun: toggle("Only say what would be done", false) });
  const connect = addInspectionFlags(command);
  return async (invocation) => {
    const { dryRun } = read(invocation.environment);
    const { client, features, operatorNamespace } = await connect(invocation);
    const { running, removals, otherNamespaces } = await planUninstall(client, features, operatorNamespace, Date.now());
    const stillRunning = `The operator is still running (${running.join(", ")}), and would put everything back. Stop it first. One that was killed counts as running until its Lease lapses.`;
    if (running.length > 0 && !dryRun) throw new Error(stillRunning);
    if (running.length > 0) console.error(`warning: ${stillRunning}`);
    for (const { description, carryOut } of removals) {
      invocation.signal.throwIfAborted();
      if (!dryRun) await carryOut();
      console.log(dryRun ? `would ${description}` : description);
    }
    for (const other of otherNamespaces)
      console.error(`warning: an operator also ran in ${other}. Run this again with --operator-namespace=${other}.`);
    if (removals.length === 0) console.log("There is nothing to remove.");
    return 0;
  };
};
