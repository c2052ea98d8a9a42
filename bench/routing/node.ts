// What takes a real node to measure.
import { startCluster } from "../../src/sandbox/cluster.ts";
import { freshNamespace, range } from "../../test/support/objects.ts";
import { reuseAddress } from "../../test/support/routing/address-reuse.ts";
import { output, route } from "../../test/support/routing/objects.ts";
import { Rig, underLoad } from "../../test/support/routing/rig.ts";
import { startSender } from "../../test/support/routing/sender.ts";
import { eventually } from "../../test/support/wait.ts";
import type { BenchOptions, Row } from "../harness/suite.ts";

/** The product's own debounce. The minimum interval is taken to have passed, as it has on a quiet cluster. */
const FLAGS = { gatewayDebounce: "3s", gatewayMinInterval: "0", gatewayProbeInterval: "30s" };

/** None where no node can run. */
export async function nodeRows({ scaled, progress }: BenchOptions): Promise<Row[]> {
  const cluster = await startCluster({ environment: process.env, node: "auto", progress });
  try {
    if (!cluster.hasNode) return [];
    const home = await freshNamespace(cluster.client);
    const rig = await Rig.prepare(cluster, [home], { flags: FLAGS, watch: [] });
    await rig.operator.start();
    const addTeam = async (): Promise<{
      namespace: string;
      backend: Awaited<ReturnType<Rig["backend"]>>;
      seconds: number;
    }> => {
      const [namespace, backend] = await Promise.all([freshNamespace(cluster.client), rig.backend()]);
      const sender = await startSender(cluster, { namespace, name: "app" }, { collectors: home });
      const added = route(namespace, "all", { outputs: [output(backend.url)] });
      let seconds = 0;
      await underLoad(sender, async () => {
        const appliedAt = performance.now();
        await rig.apply(added);
        await eventually(() => {
          if (backend.counts().traces === 0) throw new Error("No span has arrived.");
        });
        seconds = (performance.now() - appliedAt) / 1000;
      });
      await rig.settled(added);
      return { namespace, backend, seconds };
    };
    const [first, second] = [await addTeam(), await addTeam()];
    const longestWindow = async (statesUid: boolean): Promise<number> => {
      const windows: number[] = [];
      for (const _ of range(scaled(3)))
        windows.push((await reuseAddress(cluster, home, first, second, statesUid)).windowMs);
      return Math.max(...windows);
    };
    progress("Reusing Pod addresses");
    const rows: Row[] = [
      { measure: "From applying the first route to its first span", unit: "s", ours: first.seconds },
      { measure: "From applying a further route to its first span", unit: "s", ours: second.seconds },
      { measure: "A reused address keeps its old stamp, at worst", unit: "ms", ours: await longestWindow(false) },
      { measure: "The same, for a sender that states its UID", unit: "ms", ours: await longestWindow(true) },
    ];
    await rig.stop();
    return rows;
  } finally {
    await cluster.stop();
  }
}
