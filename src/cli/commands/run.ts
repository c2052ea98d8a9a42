import { announcePresence } from "../../inspect/presence.ts";
import { Client } from "../../kube/client.ts";
import { loadConnection } from "../../kube/connection.ts";
import { pause } from "../../kube/time.ts";
import { keepHeapSmall } from "../../runtime/heap.ts";
import { optimizeSparingly } from "../../runtime/jit.ts";
import { runOperator } from "../../runtime/operator.ts";
import type { DefineCommand } from "../command.ts";
import { addFeatureFlags } from "../feature-flags.ts";
import { addFlags } from "../flags.ts";
import { operatorSettings, RUN_FLAGS } from "../run-flags.ts";

/** How long an API server that does not answer can hold up the exit. */
const FAREWELL_MS = 1000;

export const define: DefineCommand = (command) => {
  const read = addFlags(command, RUN_FLAGS);
  const loadFeatures = addFeatureFlags(command);
  return async ({ environment, signal }) => {
    keepHeapSmall();
    optimizeSparingly();
    const values = read(environment);
    const settings = operatorSettings(values, await loadConnection({ kubeconfig: values.kubeconfig, environment }));
    const features = await loadFeatures(settings.namespace, environment);
    const { connection, log, shards } = settings;
    const ended = new AbortController();
    const presence =
      shards.mode === "alone" &&
      announcePresence({ client: Client.connect(connection), log, signal: ended.signal }, shards.lease);
    try {
      await runOperator({ ...settings, features }, signal);
    } finally {
      ended.abort();
      await Promise.race([presence, pause(FAREWELL_MS)]);
    }
    return 0;
  };
};
