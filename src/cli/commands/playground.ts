import { startConsole } from "../../console/server.ts";
import { otlpEndpoint } from "../../features/routing/api/names.ts";
import { Client } from "../../kube/client.ts";
import { loadConnection } from "../../kube/connection.ts";
import { formatDuration, pause } from "../../kube/time.ts";
import { createLogger } from "../../runtime/log.ts";
import type { OpenSite } from "../../sandbox/open-site.ts";
import { packageFile } from "../../sandbox/package-files.ts";
import { type Playground, startPlayground } from "../../sandbox/playground/playground.ts";
import { isComplete, scoreboard } from "../../sandbox/playground/scoreboard.ts";
import { inOwnCluster, inSandbox, type Venue } from "../../sandbox/playground/venues.ts";
import type { DefineCommand } from "../command.ts";
import { featuresFor } from "../feature-flags.ts";
import { addFlags, choice, duration, optionalText, text, toggle } from "../flags.ts";

const REFRESH_MS = 1000;
/** Where the counts cannot be redrawn, they are printed again this often. */
const REPRINT_MS = 10_000;

const FLAGS = {
  once: toggle("exit as soon as every backend has received traces, metrics and logs", false),
  timeout: duration("with --once, how long to wait for that", "5m"),
  node: choice("whether the embedded cluster runs a node", ["auto", "required", "off"], "auto"),
  kubeconfig: optionalText("use this cluster, in a new namespace, and not an embedded one"),
  nodeImage: text("with --kubeconfig, the Node.js image for the demo programs", "docker.io/library/node:26-alpine"),
  collectorImage: optionalText("with --kubeconfig, the collector's image"),
};

async function awaitArrival(playground: Playground, timeoutMs: number, signal: AbortSignal): Promise<void> {
  const deadline = performance.now() + timeoutMs;
  console.error("Waiting for telemetry");
  let scores = await playground.scores();
  while (!scores.every(isComplete) && performance.now() < deadline) {
    await pause(REFRESH_MS, signal);
    signal.throwIfAborted();
    scores = await playground.scores();
  }
  console.log(`\n${scoreboard(scores)}\n`);
  if (!scores.every(isComplete)) {
    throw new Error(`Not everything arrived within ${formatDuration(timeoutMs)}.\n${await playground.troubles()}`);
  }
  console.log("Traces, metrics and logs reached every backend.");
}

async function openConsole({ kubeconfig }: Playground, signal: AbortSignal): Promise<number> {
  const context = { client: Client.connect(await loadConnection({ kubeconfig })), log: createLogger("silent"), signal };
  const address = { host: "127.0.0.1", port: 0 };
  return startConsole(context, { features: await featuresFor({}), address, pageFolder: packageFile("dist/console") });
}

async function showLive(playground: Playground, signal: AbortSignal): Promise<void> {
  const { kubeconfig, namespace, operatorLog } = playground;
  console.log(`
The playground is running. Ctrl-C removes it.
Its console is at http://localhost:${await openConsole(playground, signal)}/. In another shell:

  export KUBECONFIG=${kubeconfig}
  kubectl -n ${namespace} get opentelemetrycollectors,pods
  tail -f ${operatorLog}
`);
  const { isTTY } = process.stdout;
  for (let drawn = 0; !signal.aborted; await pause(isTTY ? REFRESH_MS : REPRINT_MS, signal)) {
    const board = `${scoreboard(await playground.scores())}\n`;
    if (isTTY) {
      process.stdout.moveCursor(0, -drawn);
      process.stdout.clearScreenDown();
    }
    console.log(board);
    drawn = board.split("\n").length;
  }
}

export const define: DefineCommand = (command) => {
  const read = addFlags(command, FLAGS);
  return async ({ environment, signal }) => {
    const { once, timeout, node, kubeconfig, ...images } = read(environment);
    const context = { environment, signal, progress: console.error };
    const openVenue = (site: OpenSite): Promise<Venue> =>
      kubeconfig
        ? inOwnCluster(site, { ...context, ...images, kubeconfig })
        : inSandbox(site, { ...context, node, gatewayEndpoint: otlpEndpoint });
    try {
      const playground = await startPlayground(openVenue, context);
      await (once ? awaitArrival(playground, timeout, signal) : showLive(playground, signal)).finally(playground.stop);
      return 0;
    } catch (error) {
      if (!signal.aborted) throw error;
      if (once) throw new Error("Interrupted before telemetry arrived.", { cause: error });
      return 0;
    }
  };
};
