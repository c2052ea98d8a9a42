import { loadConnection } from "../../kube/connection.ts";
import { keepHeapSmall } from "../../runtime/heap.ts";
import { optimizeSparingly } from "../../runtime/jit.ts";
import { runOperator } from "../../runtime/operator.ts";
import type { DefineCommand } from "../command.ts";
import { addFeatureFlags } from "../feature-flags.ts";
import { addFlags } from "../flags.ts";
import { operatorSettings, RUN_FLAGS } from "../run-flags.ts";

export const define: DefineCommand = (command) => {
  const read = addFlags(command, RUN_FLAGS);
  const loadFeatures = addFeatureFlags(command);
  return async ({ environment, signal }) => {
    keepHeapSmall();
    optimizeSparingly();
    const values = read(environment);
    const settings = operatorSettings(values, await loadConnection({ kubeconfig: values.kubeconfig, environment }));
    await runOperator({ ...settings, features: await loadFeatures(settings.namespace, environment) }, signal);
    return 0;
  };
};
