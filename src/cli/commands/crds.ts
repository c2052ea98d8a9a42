import { crdOf } from "../../runtime/crds/definition.ts";
import { clientConfig, DEFAULT_WEBHOOK_SERVICE } from "../../runtime/webhook/registration.ts";
import { CONVERSION_PATH } from "../../runtime/webhook/reviews.ts";
import type { DefineCommand } from "../command.ts";
import { addFeatureFlags, DEFAULT_NAMESPACE } from "../feature-flags.ts";
import { formatObjects, OUTPUT_FLAG } from "../files.ts";
import { addFlags, text } from "../flags.ts";

export const define: DefineCommand = (command) => {
  const read = addFlags(command, {
    output: OUTPUT_FLAG,
    namespace: text("The operator's namespace, for the conversion webhook", DEFAULT_NAMESPACE),
    webhookService: text("The Service in front of the conversion webhook", DEFAULT_WEBHOOK_SERVICE),
  });
  const loadFeatures = addFeatureFlags(command);
  return async ({ environment }) => {
    const { output, namespace, webhookService } = read(environment);
    const conversion = clientConfig({ service: webhookService }, namespace, CONVERSION_PATH);
    const resources = (await loadFeatures(namespace, environment)).flatMap((feature) => feature.resources);
    process.stdout.write(
      formatObjects(
        resources.map((resource) => crdOf(resource, conversion)),
        output,
      ),
    );
    return 0;
  };
};
