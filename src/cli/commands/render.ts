import { formatDiagnostic } from "../../runtime/render/manifests.ts";
import { render } from "../../runtime/render/render.ts";
import type { DefineCommand } from "../command.ts";
import { addFeatureFlags, DEFAULT_NAMESPACE } from "../feature-flags.ts";
import { FILENAME_FLAG, formatObjects, OUTPUT_FLAG, readSources } from "../files.ts";
import { addFlags, text, UsageError } from "../flags.ts";

export const define: DefineCommand = (command) => {
  const read = addFlags(command, {
    filename: FILENAME_FLAG,
    defaultNamespace: text("The namespace of objects that name none", "default", {
      short: "n",
      aliases: ["namespace"],
    }),
    operatorNamespace: text("The namespace that the operator would run in", DEFAULT_NAMESPACE),
    output: OUTPUT_FLAG,
  });
  const loadFeatures = addFeatureFlags(command);
  return async ({ environment }) => {
    const { filename, defaultNamespace, operatorNamespace, output } = read(environment);
    if (filename.length === 0) throw new UsageError("name at least one file or folder with -f");
    const features = await loadFeatures(operatorNamespace, environment);
    const { objects, diagnostics } = await render(await readSources(filename), features, defaultNamespace, Date.now());
    process.stdout.write(formatObjects(objects, output));
    for (const diagnostic of diagnostics) console.error(formatDiagnostic(diagnostic));
    return diagnostics.some(({ severity }) => severity === "error") ? 1 : 0;
  };
};
