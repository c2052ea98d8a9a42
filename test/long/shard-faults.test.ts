import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { sumOf } from "../../src/kube/exposition.ts";
import { groupBy } from "../../src/kube/json.ts";
import { ConfigMap, Deployment } from "../../src/kube/kinds.ts";
import { pause } from "../../src/kube/time.ts";
import { startCluster } from "../../src/sandbox/cluster.ts";
import { freshNamespace, inParallel, mustGet, range, untilCondition } from "../support/objects.ts";
import { installCrdsOf } from "../support/operator.ts";
import { Relay } from "../support/relay.ts";
import { randomBelow } from "../support/seeded.ts";
import { eventually } from "../support/wait.ts";
import { Widget, widgets } from "../support/widgets/feature.ts";
import { prepareWidgetOperator } from "../support/widgets/operator.ts";
import { newTenant } from "../support/widgets/tenant.ts";

const COUNT = 90;
const EDIT_INTERVAL_MS = 40;

/** Passes whose outside work had another process's work on the same resource inside it. */
function overlaps(journal) {
  const entries = readFileSync(journal, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  return [...groupBy(entries, ({ name }) => name).values()].flatMap((unordered) => {
    const stamps = unordered.toSorted((a, b) => a.at - b.at);
    return stamps.filter((stamp, i) => stamp.edge === "end" && stamps[i - 1].pid !== stamp.pid);
  });
}

test("three replicas converge through faults, never two on one resource, and keep every child", async () => {
  const cluster = await startCluster({ environment: process.env, node: "off" });
  onTestFinished(() => cluster.stop());
  const { client } = cluster;
  await installCrdsOf(cluster, [widgets]);
  const { namespace, at, put } = await newTenant(client);
  const home = await freshNamespace(client, "operator");
  const journal = join(cluster.directory, "journal");
  const below = randomBelow(Number(process.env.SIGNALBOX_TEST_SEED ?? 7));
  const relays = range(3).map(() => new Relay());
  const replicas = [];
  for (const { interpose } of relays) {
    replicas.push(
      await prepareWidgetOperator(cluster, {
        namespace: home,
        args: ["--auto-shard", "--lease-duration=4s"],
        rewriteKubeconfig: interpose,
      }),
    );
  }
  onTestFinished(() => Promise.all(replicas.map((replica) => replica.stop())));

  const converged = () => inParallel(range(COUNT), (i) => untilCondition(client, Widget, at(`w${i}`)));
  const sharedAmong = (working) =>
    eventually(async () => {
      const counts = await Promise.all(
        working.map(async (replica) => sumOf(await replica.metrics(), "signalbox_resources")),
      );
      expect(Math.min(...counts)).toBeGreaterThan(0);
      expect(counts.reduce((sum, count) => sum + count)).toBe(COUNT);
    });
  const children = async () =>
    [
      ...(await client.list(Deployment, { namespace })),
      ...(await client.list(ConfigMap, { namespace, labelSelector: "widget" })),
    ].map(({ metadata, spec }) => [metadata.uid, spec?.template]);

  await replicas[0].start();
  await inParallel(range(COUNT), (i) => put(`w${i}`, { text: "0", journal }));
  await converged();
  const before = await children();
  expect(before).toHaveLength(2 * COUNT);

  const editing = new AbortController();
  const edits = (async () => {
    const pick = randomBelow(1);
    for (let edit = 1; !editing.signal.aborted; edit += 1) {
      // Edits fail while the API server is down.
      await put(`w${pick(COUNT)}`, { text: String(edit), journal }).catch(() => undefined);
      await pause(EDIT_INTERVAL_MS);
    }
  })();
  onTestFinished(() => editing.abort());

  await Promise.all([replicas[1].start(), replicas[2].start()]);
  const without = async (i, begin, end) => {
    await begin();
    await sharedAmong(replicas.toSpliced(i, 1));
    await end();
  };
  const faults = [
    (i) =>
      without(
        i,
        () => replicas[i].program.stop("SIGKILL"),
        () => replicas[i].start(),
      ),
    (i) =>
      without(
        i,
        () => replicas[i].program.signal("SIGSTOP"),
        () => replicas[i].program.signal("SIGCONT"),
      ),
    (i) =>
      without(
        i,
        () => relays[i].cut(),
        () => relays[i].mend(),
      ),
    () => cluster.restartApiServer(),
  ];
  for (const pending = [...faults, ...faults]; pending.length > 0; ) {
    await sharedAmong(replicas);
    await pending.splice(below(pending.length), 1)[0](below(3));
  }
  await sharedAmong(replicas);
  await replicas[2].program.stop();
  await sharedAmong(replicas.slice(0, 2));
  editing.abort();
  await edits;

  await converged();
  for (const { metadata, spec } of await client.list(Widget, { namespace })) {
    expect((await mustGet(client, ConfigMap, metadata)).data.text).toBe(spec.text);
  }
  expect(await children()).toEqual(before);
  expect(new Set(readFileSync(journal, "utf8").match(/"pid":\d+/g)).size).toBeGreaterThanOrEqual(4);
  expect(overlaps(journal)).toEqual([]);
});
