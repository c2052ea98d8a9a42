// What the commands that work on one nested control plane share.
import type { Command } from "commander";
import { type FoundTenant, findTenant, type Session } from "../features/controlplane/commands/tenant.ts";
import { Client } from "../kube/client.ts";
import { loadConnection } from "../kube/connection.ts";
import type { DefineCommand } from "./command.ts";
import { addFlags, type Flag, type Flags, optionalText, type Values } from "./flags.ts";

const TARGET = {
  kubeconfig: optionalText("The kubeconfig of the cluster that hosts the control plane"),
  namespace: optionalText("The control plane's namespace; the kubeconfig's if absent", { short: "n" }),
};

export function fileFlag(help: string): Flag<string> {
  const read = (texts: readonly string[]): string => {
    const file = texts.at(-1);
    if (!file) throw new Error("expected the path of a file");
    return file;
  };
  return { help, short: "f", placeholder: "<path>", read };
}

export function tenantCommand<F extends Flags>(
  flags: F,
  run: (session: Session, tenant: FoundTenant, values: Values<F>) => Promise<void>,
): DefineCommand {
  return (command: Command) => {
    command.argument("<name>", "The name of the NestedControlPlane, or of its cluster");
    const [readTarget, readOwn] = [addFlags(command, TARGET), addFlags(command, flags)];
    return async ({ environment, signal }) => {
      const [{ kubeconfig, namespace }, values] = [readTarget(environment), readOwn(environment)];
      const connection = await loadConnection({ kubeconfig, environment });
      const session = { connection, client: Client.connect(connection), signal, progress: console.error };
      const home = namespace ?? connection.contextNamespace ?? connection.podNamespace ?? "default";
      await run(session, await findTenant(session, home, command.args[0] ?? ""), values);
      return 0;
    };
  };
}
