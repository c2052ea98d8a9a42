import { diff } from "../../inspect/diff/diff.ts";
import { formatDiff } from "../../inspect/diff/format.ts";
import { messageOf } from "../../kube/errors.ts";
import { readManifests } from "../../runtime/render/manifests.ts";
import type { DefineCommand, Invocation } from "../command.ts";
import { FILENAME_FLAG, readSources } from "../files.ts";
import { addFlags } from "../flags.ts";
import { addInspectionFlags, asJson, ONLY_NAMESPACE, TEXT_OR_JSON } from "../inspection.ts";

/** As for `kubectl diff`. */
const EXIT = { same: 0, different: 1, failed: 2 };

export const define: DefineCommand = (command) => {
  const read = addFlags(command, { filename: FILENAME_FLAG, onlyNamespace: ONLY_NAMESPACE, output: TEXT_OR_JSON });
  const connect = addInspectionFlags(command);
  const run = async (invocation: Invocation): Promise<number> => {
    const { filename, onlyNamespace: namespace, output } = read(invocation.environment);
    const { client, features, currentNamespace } = await connect(invocation);
    const resources = features.flatMap((feature) => feature.resources);
    const edits =
      filename.length > 0
        ? readManifests(await readSources(filename), resources, namespace ?? currentNamespace)
        : undefined;
    const result = await diff({ client, features, namespace, edits, now: Date.now() });
    process.stdout.write(output === "json" ? asJson(result) : formatDiff(result));
    if (edits && result.diagnostics.some(({ severity }) => severity === "error")) return EXIT.failed;
    if (result.changes.some(({ action }) => action === "refused")) return EXIT.failed;
    return result.changes.length > 0 ? EXIT.different : EXIT.same;
  };
  return (invocation) =>
    run(invocation).catch((error: unknown) => {
      console.error(`error: ${messageOf(error)}`);
      return EXIT.failed;
    });
};
