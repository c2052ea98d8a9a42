#!/usr/bin/env node
import { setMaxListeners } from "node:events";
import { Command, CommanderError } from "commander";
import packageJson from "../../package.json" with { type: "json" };
import { messageOf } from "../kube/errors.ts";
import type { DefineCommand } from "./command.ts";
import { UsageError } from "./flags.ts";

/** Only the command that is asked for is loaded. */
const COMMANDS: Record<string, readonly [summary: string, load: () => Promise<{ define: DefineCommand }>]> = {
  run: ["Run the operator", () => import("./commands/run.ts")],
  render: ["Print what some resources would produce, with no cluster", () => import("./commands/render.ts")],
  crds: ["Print the CRDs", () => import("./commands/crds.ts")],
  diff: ["Show what would change in a live cluster, and which Pods would restart", () => import("./commands/diff.ts")],
  status: ["List every resource, problems first", () => import("./commands/status.ts")],
  explain: ["Say where a Pod's telemetry goes, or why it goes nowhere", () => import("./commands/explain.ts")],
  console: ["Serve a read-only web page about the cluster", () => import("./commands/console.ts")],
  uninstall: [
    "Remove finalizers, webhooks and Leases, and nothing of a user's",
    () => import("./commands/uninstall.ts"),
  ],
  fluentd: ["Run the Fluentd config reloader", () => import("./commands/fluentd.ts")],
  allocator: ["Run the target allocator service", () => import("./commands/allocator.ts")],
  kubeconfig: ["Print a nested control plane's kubeconfig", () => import("./commands/kubeconfig.ts")],
  snapshot: ["Save a nested control plane's data to a file", () => import("./commands/snapshot.ts")],
  restore: ["Replace a nested control plane's data with a snapshot", () => import("./commands/restore.ts")],
  playground: ["Try it out in an embedded cluster", () => import("./commands/playground.ts")],
};

function stopSignal(): AbortSignal {
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  for (const name of ["SIGINT", "SIGTERM"] as const) process.once(name, () => stop.abort());
  return stop.signal;
}

async function main(args: readonly string[]): Promise<number> {
  let exitCode = 0;
  const program = new Command("signalbox")
    .description(packageJson.description)
    .version(packageJson.version)
    .exitOverride();
  for (const [name, [summary, load]] of Object.entries(COMMANDS)) {
    const command = program.command(name).description(summary);
    if (args[args[0] === "help" ? 1 : 0] !== name) continue;
    const run = (await load()).define(command);
    command.action(async () => {
      let signal: AbortSignal | undefined;
      exitCode = await run({
        environment: process.env,
        get signal() {
          signal ??= stopSignal();
          return signal;
        },
      });
    });
  }
  try {
    await program.parseAsync(args, { from: "user" });
    return exitCode;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
    console.error(`error: ${messageOf(error)}`);
    return error instanceof UsageError ? 2 : 1;
  }
}

// A reader that has seen enough, such as `head`, is not a fault.
process.stdout.on("error", (error: NodeJS.ErrnoException) => process.exit(error.code === "EPIPE" ? 0 : 1));
const code = await main(process.argv.slice(2));
process.stdout.write("", () => process.exit(code));
