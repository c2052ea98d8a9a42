import { describe, expect, onTestFinished, test } from "vitest";
import { sumOf } from "../../src/kube/exposition.ts";
import { ClusterRole, ConfigMap, Deployment, Namespace, Secret } from "../../src/kube/kinds.ts";
import { secretData } from "../../src/kube/secrets.ts";
import { conditionOf } from "../../src/runtime/api/resource.ts";
import { sharedCluster } from "../support/cluster.ts";
import {
  applyAsUser,
  freshNamespace,
  inParallel,
  mustGet,
  range,
  uniqueName,
  untilCondition,
  untilGone,
  untilObject,
} from "../support/objects.ts";
import { installCrdsOf } from "../support/operator.ts";
import { eventually } from "../support/wait.ts";
import { Widget, widgets } from "../support/widgets/feature.ts";
import { startWidgetOperator } from "../support/widgets/operator.ts";
import { newTenant } from "../support/widgets/tenant.ts";

const cluster = await sharedCluster();
const { client } = cluster;
await installCrdsOf(cluster, [widgets]);
const SHARD = "signalbox.dev/shard";
const inShard = (shard, labels) => ({ labels: { [SHARD]: shard, ...labels } });

/** A tenant, and a way to start replicas that watch it and share one operator namespace. */
async function setUp() {
  const tenant = await newTenant(client);
  const home = await freshNamespace(client, "operator");
  const replica = async (...args) => {
    const operator = await startWidgetOperator(cluster, { namespace: home, watch: [tenant.namespace], args });
    onTestFinished(() => operator.stop());
    return operator;
  };
  return { ...tenant, replica, shard: (selector) => replica(`--watch-label-selector=${selector}`) };
}

const held = async (operator) => sumOf(await operator.metrics(), "signalbox_resources");
const leads = async (operator) => sumOf(await operator.metrics(), "leader_election_master_status") === 1;

describe("leader election", () => {
  test("a standby writes nothing, and takes over from a leader that stops or is killed", async () => {
    const { replica, converge } = await setUp();
    // No stall outlasts this Lease, and neither does the test's patience, so only handing it back can pass.
    const first = await replica("--leader-elect", "--lease-duration=10m");
    await converge("w", { text: "1" });
    const second = await replica("--leader-elect", "--lease-duration=5s");
    await converge("w", { text: "2" });
    expect(await second.writes()).toEqual([]);
    await first.program.stop();
    await converge("w", { text: "3" });
    await first.start(["--lease-duration=5s"]);
    await second.program.stop("SIGKILL");
    await converge("w", { text: "4" });
    await eventually(async () => expect(await first.writes()).toHaveLength(2));
  });

  test("two spellings of one selector share one Lease", async () => {
    const { shard } = await setUp();
    const first = await shard("a in (x,y),b=1");
    await eventually(async () => expect(await leads(first)).toBe(true));
    const second = await shard("b==1, a in (y, x)");
    await first.program.stop();
    await eventually(async () => expect(await leads(second)).toBe(true));
    const leaseOf = ({ logs }) => logs.find(({ msg }) => msg === "leading")?.lease;
    await eventually(() => expect(leaseOf(second)).toBe(leaseOf(first)));
  });
});

describe("chosen shards", () => {
  test("each holds only its own, labels the children, and still follows references that lie outside it", async () => {
    const { shard, at, put, converge } = await setUp();
    const [a, rest] = [await shard(`${SHARD}=a`), await shard(`!${SHARD}`)];
    await applyAsUser(client, Secret, { metadata: at("unlabelled"), data: secretData({ value: "abc" }) });
    await converge("mine", { secretName: "unlabelled", peers: { matchLabels: { team: "x" } } }, inShard("a"));
    await converge("other", { text: "1" }, { labels: { team: "x" } });
    await put("nobody", {}, inShard("b"));
    await applyAsUser(client, Secret, { metadata: at("unlabelled"), data: secretData({ value: "abcdef" }) });
    await converge("other", { text: "2" }, { labels: { team: "x" } });
    await untilObject(client, Widget, at("mine"), ({ status }) =>
      expect(status).toMatchObject({ secretLength: 6, peers: ["other:2"] }),
    );

    const { metadata, spec } = await mustGet(client, Deployment, at("mine"));
    expect([metadata.labels[SHARD], spec.template.metadata.labels[SHARD]]).toEqual(["a", undefined]);
    expect([await held(a), await held(rest)]).toEqual([1, 1]);
    expect((await mustGet(client, Widget, at("nobody"))).status).toBeUndefined();
  });

  test("relabelling moves a resource with the same children, kept ones included, and runs no clean-up", async () => {
    const { namespace, shard, at, put, converge } = await setUp();
    const [a, b] = [await shard(`${SHARD}=a`), await shard(`${SHARD}=b`)];
    const spec = (text) => ({ text, keepVersions: true, clusterRole: true });
    await converge("mover", spec("first"), inShard("a"));
    await converge("mover", spec("second"), inShard("a"));
    const children = async () => [
      await mustGet(client, Deployment, at("mover")),
      await mustGet(client, ConfigMap, at("mover-first")),
      await mustGet(client, ConfigMap, at("mover-second")),
      await mustGet(client, ClusterRole, { name: `${namespace}-mover` }),
    ];
    const before = await children();

    await put("mover", spec("second"), inShard("b"));
    await eventually(async () =>
      expect((await children()).map(({ metadata }) => metadata.labels[SHARD])).toEqual(Array(4).fill("b")),
    );
    const after = await children();
    expect(after.map(({ metadata }) => metadata.uid)).toEqual(before.map(({ metadata }) => metadata.uid));
    expect(after[0].spec).toEqual(before[0].spec);
    await eventually(async () => expect([await held(a), await held(b)]).toEqual([0, 1]));

    await converge("mover", { ...spec("second"), keepVersions: false }, inShard("b"));
    await untilGone(client, ConfigMap, at("mover-first"));
    await client.delete(Widget, at("mover"));
    await untilGone(client, ClusterRole, { name: `${namespace}-mover` });
  });

  test("a resource that is deleted on its way to another shard leaves nothing cluster-wide behind", async () => {
    const { namespace, shard, at, put, converge } = await setUp();
    const a = await shard(`${SHARD}=a`);
    await converge("mover", { clusterRole: true }, inShard("a"));
    await a.program.stop();
    await put("mover", { clusterRole: true }, inShard("b"));
    await client.delete(Widget, at("mover"));
    await shard(`${SHARD}=b`);
    await untilGone(client, Widget, at("mover"));
    expect(await client.get(ClusterRole, { name: `${namespace}-mover` })).toBeUndefined();
  });

  test("two that overlap say so, and only one of them writes", async () => {
    const { shard, at, converge } = await setUp();
    const shards = [await shard(`${SHARD} in (a,b)`), await shard(`${SHARD} in (b,c)`)];
    for (const { program } of shards)
      await eventually(() => expect(program.output).toContain("other shards are at work"));
    await converge("both", { text: "1" }, inShard("b"));
    const widget = await converge("both", { text: "2" }, inShard("b"));
    expect(conditionOf(widget, "Warning").message).toMatch(/also match the shard "signalbox.dev\/shard in/);
    const wrote = await Promise.all(shards.map(async (operator) => (await operator.writes()).length > 0));
    expect(wrote.toSorted()).toEqual([false, true]);

    await shards[wrote.indexOf(true)].program.stop();
    await untilObject(client, Widget, at("both"), (alone) => expect(conditionOf(alone, "Warning")).toBeUndefined());
  });
});

describe("namespaces", () => {
  test("--watch-namespaces works with rights in those namespaces alone", async () => {
    const { namespace, at, converge } = await newTenant(client);
    const operator = await startWidgetOperator(cluster, {
      watch: [namespace],
      namespacedRights: true,
      args: ["--leader-elect"],
    });
    onTestFinished(() => operator.stop());
    await applyAsUser(client, Secret, { metadata: at("s"), data: secretData({ value: "abc" }) });
    expect((await converge("w", { secretName: "s" })).status.secretLength).toBe(3);
  });

  test("--watch-namespace-selector follows namespaces as they are labelled and unlabelled", async () => {
    const team = uniqueName("team");
    const { namespace, at, put } = await newTenant(client);
    const operator = await startWidgetOperator(cluster, { args: [`--watch-namespace-selector=team: ${team}`] });
    onTestFinished(() => operator.stop());
    await put("w");
    expect(await held(operator)).toBe(0);
    await client.patch(Namespace, { name: namespace }, { metadata: { labels: { team } } });
    await untilCondition(client, Widget, at("w"));
    await client.patch(Namespace, { name: namespace }, { metadata: { labels: { team: null } } });
    await eventually(async () => expect(await held(operator)).toBe(0));
    await mustGet(client, Deployment, at("w"));
  });
});

test("automatic shards divide the work, and turning them on, scaling and turning them off keeps every child", async () => {
  const { namespace, replica, converge } = await setUp();
  const convergeAll = (text) => inParallel(range(24), (i) => converge(`w${i}`, { text }));
  const workloads = async () =>
    (await client.list(Deployment, { namespace })).map(({ metadata, spec }) => [metadata.uid, spec]);
  const plain = await replica("--leader-elect");
  await convergeAll("plain");
  const before = await workloads();

  const first = await replica("--auto-shard");
  await plain.program.stop();
  await convergeAll("one");
  const versions = async () =>
    (await client.list(Widget, { namespace })).map(({ metadata }) => metadata.resourceVersion);
  const stamped = await versions();
  const second = await replica("--auto-shard");
  await eventually(async () => {
    const counts = [await held(first), await held(second)];
    expect(counts[0] + counts[1]).toBe(24);
    expect(Math.min(...counts)).toBeGreaterThan(0);
  });
  await second.idle(1);
  expect(await versions()).toEqual(stamped);
  await convergeAll("two");

  await plain.start();
  await first.program.stop();
  await convergeAll("second alone");
  await second.program.stop();
  await convergeAll("plain again");
  expect(await workloads()).toEqual(before);
});

test("--pprof-addr serves a CPU profile", async () => {
  const operator = await (await setUp()).replica("--pprof-addr=127.0.0.1:0");
  const profile = await fetch(`http://127.0.0.1:${await operator.portOf("profiles")}/debug/pprof/profile?seconds=0.1`);
  expect((await profile.json()).nodes[0].callFrame.functionName).toBe("(root)");
});
