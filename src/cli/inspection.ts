// What the commands that look at a live cluster share.
import type { Command } from "commander";
import { Client } from "../kube/client.ts";
import { loadConnection } from "../kube/connection.ts";
import type { CacheContext } from "../runtime/cache/watches.ts";
import type { Feature } from "../runtime/feature.ts";
import { createLogger } from "../runtime/log.ts";
import type { Invocation } from "./command.ts";
import { addFeatureFlags, DEFAULT_NAMESPACE } from "./feature-flags.ts";
import { addFlags, choice, optionalText, text } from "./flags.ts";
import { KUBECONFIG_FLAG } from "./run-flags.ts";

export const TEXT_OR_JSON = choice("The format to print", ["text", "json"], "text", { short: "o" });
export const ONLY_NAMESPACE = optionalText("Look at one namespace, and not all", {
  short: "n",
  aliases: ["namespace"],
});

export interface Inspection extends CacheContext {
  readonly features: readonly Feature[];
  readonly operatorNamespace: string;
  /** That of the kubeconfig's context. */
  readonly currentNamespace: string;
}

/** Declares the flags that choose a cluster and features. The function returned connects. */
export function addInspectionFlags(command: Command): (invocation: Invocation) => Promise<Inspection> {
  const read = addFlags(command, {
    kubeconfig: KUBECONFIG_FLAG,
    operatorNamespace: text("The namespace that the operator runs in", DEFAULT_NAMESPACE),
  });
  const loadFeatures = addFeatureFlags(command);
  return async (invocation) => {
    const { environment } = invocation;
    const { kubeconfig, operatorNamespace } = read(environment);
    const features = await loadFeatures(operatorNamespace, environment);
    const connection = await loadConnection({ kubeconfig, environment });
    const currentNamespace = connection.contextNamespace ?? connection.podNamespace ?? "default";
    return {
      client: Client.connect(connection),
      log: createLogger("error"),
      get signal() {
        return invocation.signal;
      },
      features,
      operatorNamespace,
      currentNamespace,
    };
  };
}

export function asJson(value: unknown): string {
  return `${JSON.stringify(value, undefined, 2)}\n`;
}
