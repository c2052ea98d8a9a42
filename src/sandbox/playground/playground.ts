// A cluster, the operator, the examples, and telemetry flowing through them.
import { readFile } from "node:fs/promises";
import { Pod } from "../../kube/kinds.ts";
import { describe } from "../../kube/objects.ts";
import { lastLines } from "../execute.ts";
import { type OpenSite, openSite } from "../open-site.ts";
import { packageFile } from "../package-files.ts";
import type { FetchContext } from "../programs/source.ts";
import { flagsOf } from "../site.ts";
import { applyExample, type Backend } from "./scenes.ts";
import { type Score, scoreOf } from "./scoreboard.ts";
import type { Venue } from "./venues.ts";

const OPERATOR_FLAGS = { "leader-elect": false, "metrics-bind-address": 0, "health-probe-bind-address": 0 };

export interface Playground {
  readonly kubeconfig: string;
  readonly namespace: string;
  readonly operatorLog: string;
  /** Throws if the operator, or another of the playground's processes, has ended. */
  scores(): Promise<Score[]>;
  /** What may explain why nothing arrives. */
  troubles(): Promise<string>;
  stop(): Promise<void>;
}

async function stuckPods({ client, scenes }: Venue): Promise<string[]> {
  const namespaces = scenes.flatMap(({ parties }) => parties.map(({ namespace }) => namespace));
  const pods = await Promise.all(namespaces.map((namespace) => client.list(Pod, { namespace })));
  return pods.flat().flatMap((pod) => {
    const { containerStatuses, conditions } = pod.status ?? {};
    const waiting = containerStatuses?.find(({ state }) => state?.waiting)?.state?.waiting;
    const cause = waiting ?? conditions?.find(({ status }) => status === "False");
    return cause ? [`${describe(pod)}: ${[cause.reason, cause.message].filter(Boolean).join(": ")}`] : [];
  });
}

export async function startPlayground(
  openVenue: (site: OpenSite) => Promise<Venue>,
  context: FetchContext,
): Promise<Playground> {
  // The operator needs the user's environment, for a kubeconfig that runs a plugin.
  const opened = await openSite({ ...context, hasNode: false, inheritEnvironment: true });
  const { site, stop } = opened;
  try {
    const venue = await openVenue(opened);
    const { client, kubeconfig, namespace, scenes } = venue;
    context.progress?.("Starting the operator");
    const run = [process.execPath, packageFile("dist/signalbox.js"), "run", ...flagsOf(OPERATOR_FLAGS)];
    await site.host("start", "operator", venue.operator(run));
    const backends: Backend[] = [];
    for (const scene of scenes) {
      context.progress?.(`Applying examples/playground/${scene.example}`);
      await site.until(`${scene.example} to be accepted`, () => applyExample(client, scene, namespace));
      for (const party of scene.parties) backends.push(...(await venue.start(party)));
    }
    const operatorLog = site.path("logs/operator.log");
    return {
      kubeconfig,
      namespace,
      operatorLog,
      async scores() {
        await site.assertRunning();
        return Promise.all(backends.map(scoreOf));
      },
      async troubles() {
        const log = lastLines(await readFile(operatorLog, "utf8"));
        return [...(await stuckPods(venue)), "The operator's log ends:", log].join("\n");
      },
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}
