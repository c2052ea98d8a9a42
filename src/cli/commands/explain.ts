import { explain, formatExplanation, viewForExplaining } from "../../inspect/explain.ts";
import { Pod } from "../../kube/kinds.ts";
import type { DefineCommand } from "../command.ts";
import { addFlags, optionalText, UsageError } from "../flags.ts";
import { addInspectionFlags, asJson, TEXT_OR_JSON } from "../inspection.ts";

export const define: DefineCommand = (command) => {
  command.argument("<pod/NAME>", "The Pod to explain");
  const read = addFlags(command, {
    podNamespace: optionalText("The Pod's namespace. The kubeconfig's by default", {
      short: "n",
      aliases: ["namespace"],
    }),
    output: TEXT_OR_JSON,
  });
  const connect = addInspectionFlags(command);
  return async (invocation) => {
    const { podNamespace, output } = read(invocation.environment);
    const name = /^(?:(?:po|pods?)\/)?([^/]+)$/.exec(command.args[0] ?? "")?.[1];
    if (!name) throw new UsageError("only a Pod can be explained: write pod/NAME");
    const { client, features, currentNamespace } = await connect(invocation);
    const namespace = podNamespace ?? currentNamespace;
    const pod = await client.get(Pod, { namespace, name });
    if (!pod) throw new Error(`There is no Pod ${name} in the namespace ${namespace}. Name another with -n.`);
    const explanation = await explain(pod, features, viewForExplaining(client, Date.now()));
    process.stdout.write(output === "json" ? asJson(explanation) : formatExplanation(pod, explanation));
    return 0;
  };
};
