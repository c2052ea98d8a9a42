import { X509Certificate } from "node:crypto";
import { afterAll, describe, expect, test } from "vitest";
import { sumOf } from "../../src/kube/exposition.ts";
import { ClusterRole, ConfigMap, Deployment, Event, Secret } from "../../src/kube/kinds.ts";
import { manifest } from "../../src/kube/objects.ts";
import { secretData, secretText } from "../../src/kube/secrets.ts";
import { conditionOf } from "../../src/runtime/api/resource.ts";
import { CustomResourceDefinition } from "../../src/runtime/crds/definition.ts";
import { sharedCluster } from "../support/cluster.ts";
import { applyAsUser, mustGet, untilCondition, untilGone, untilObject } from "../support/objects.ts";
import { eventually } from "../support/wait.ts";
import { Gadget, Widget } from "../support/widgets/feature.ts";
import { startWidgetOperator } from "../support/widgets/operator.ts";
import { newTenant } from "../support/widgets/tenant.ts";

const cluster = await sharedCluster();
const { client } = cluster;
const { namespace, at, put, converge } = await newTenant(client);
const operator = await startWidgetOperator(cluster, { watch: [namespace] });
afterAll(() => operator.stop());

const untilText = (name, text) =>
  untilObject(client, ConfigMap, at(name), ({ data }) => expect(data).toMatchObject({ text }));
const writesFor = async (name) => (await operator.writes()).filter((write) => write.endsWith(`/${name}`));

describe("children", () => {
  test("a new resource costs one write for each child and one for its status", async () => {
    const widget = await converge("new", { text: "hello" });
    expect(widget.status).toMatchObject({ text: "hello", observedGeneration: 1 });
    const { metadata } = await untilText("new", "hello");
    expect(metadata.ownerReferences).toMatchObject([{ kind: "Widget", uid: widget.metadata.uid, controller: true }]);
    await operator.idle();
    await eventually(async () =>
      expect(await writesFor("new")).toEqual(
        ["configmaps", "deployments", "widgets/status"].map((resource) => `patch ${resource} ${namespace}/new`),
      ),
    );
  });

  test("drift is repaired, and what others added stays", async () => {
    await converge("drift", { text: "ours" });
    await client.patch(
      ConfigMap,
      at("drift"),
      { data: { text: "theirs", extra: "kept" } },
      { fieldManager: "someone" },
    );
    expect((await untilText("drift", "ours")).data.extra).toBe("kept");
    const { metadata } = await mustGet(client, Deployment, at("drift"));
    await client.delete(Deployment, at("drift"));
    await untilObject(client, Deployment, at("drift"), (again) => expect(again.metadata.uid).not.toBe(metadata.uid));
  });

  test("a write that keeps being undone is reported", async () => {
    await converge("fight", { text: "ours" });
    await eventually(async () => {
      await client.patch(ConfigMap, at("fight"), { data: { text: "theirs" } }, { fieldManager: "rival" });
      expect(conditionOf(await mustGet(client, Widget, at("fight")), "Ready")).toMatchObject({
        reason: "ChildContested",
      });
    });
    await untilText("fight", "ours");
  });

  test("a child that is no longer planned is pruned", async () => {
    await converge("prune");
    await converge("prune", { workload: false });
    expect(await client.get(Deployment, at("prune"))).toBeUndefined();
  });

  test("a change to an immutable field recreates the child, but only if the new one is valid", async () => {
    await converge("immutable");
    await converge("immutable", { selector: "b" });
    const recreated = await mustGet(client, Deployment, at("immutable"));
    expect(recreated.spec.selector.matchLabels.side).toBe("b");
    await put("immutable", { selector: "not a label" });
    await untilCondition(client, Widget, at("immutable"), { status: "False", reason: "ReconcileError" });
    expect((await mustGet(client, Deployment, at("immutable"))).metadata.uid).toBe(recreated.metadata.uid);
    await client.delete(Widget, at("immutable"));
  });

  test("the old operator's child is adopted, and a field that it wrote can then be removed", async () => {
    const { metadata } = await put("adopt", { unmanaged: true });
    const ownerReferences = [
      { apiVersion: Widget.apiVersion, kind: "Widget", name: "adopt", uid: metadata.uid, controller: true },
    ];
    const old = manifest(ConfigMap, {
      metadata: { ...at("adopt"), ownerReferences },
      data: { text: "old", stale: "x" },
    });
    const created = await client.create(ConfigMap, old, { fieldManager: "manager" });
    await client.patch(ConfigMap, at("adopt"), { data: { mine: "y" } }, { fieldManager: "kubectl-edit" });
    await converge("adopt", { text: "new", unmanaged: true }, { labels: { "signalbox.dev/manage": "true" } });
    const adopted = await mustGet(client, ConfigMap, at("adopt"));
    expect(adopted.metadata.uid).toBe(created.metadata.uid);
    expect(adopted.data).toEqual({ text: "new", mine: "y" });
  });

  test("a child that lost its owner reference, as in a restore from backup, is adopted", async () => {
    const labels = { widget: "orphan", "signalbox.dev/owner-kind": "Widget" };
    const orphan = await applyAsUser(client, ConfigMap, {
      metadata: { ...at("orphan"), labels },
      data: { text: "old" },
    });
    const widget = await converge("orphan", { text: "new" });
    expect(await mustGet(client, ConfigMap, at("orphan"))).toMatchObject({
      metadata: { uid: orphan.metadata.uid, ownerReferences: [{ uid: widget.metadata.uid }] },
      data: { text: "new" },
    });
  });

  test("a stranger's object of the same name is left alone and reported, until it goes", async () => {
    await applyAsUser(client, ConfigMap, { metadata: at("taken"), data: { text: "precious" } });
    await put("taken", { text: "ours" });
    const widget = await untilCondition(client, Widget, at("taken"), { reason: "ChildOwnedElsewhere" });
    expect(conditionOf(widget, "Ready").message).toContain(`ConfigMap ${namespace}/taken was made by someone else`);
    expect((await mustGet(client, ConfigMap, at("taken"))).data).toEqual({ text: "precious" });
    await client.delete(ConfigMap, at("taken"));
    await untilText("taken", "ours");
  });

  test("deletion takes the children, cluster-scoped ones included", async () => {
    const widget = await converge("doomed", { clusterRole: true });
    expect(widget.metadata.finalizers).toEqual(["test.signalbox.dev/widget"]);
    await mustGet(client, ClusterRole, { name: `${namespace}-doomed` });
    await client.delete(Widget, at("doomed"));
    await untilGone(client, Widget, at("doomed"));
    expect(await client.get(ClusterRole, { name: `${namespace}-doomed` })).toBeUndefined();
    await untilGone(client, ConfigMap, at("doomed"));
  });

  test("an optional kind is used as soon as its CRD appears", async () => {
    await converge("optional", { gadget: true, text: "t" });
    const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
    await applyAsUser(client, CustomResourceDefinition, {
      metadata: { name: "gadgets.optional.signalbox.dev" },
      spec: {
        group: "optional.signalbox.dev",
        scope: "Namespaced",
        names: { kind: "Gadget", plural: "gadgets" },
        versions: [{ name: "v1", served: true, storage: true, schema }],
      },
    });
    await untilObject(client, Gadget, at("optional"), ({ spec }) => expect(spec).toEqual({ text: "t" }));
  });
});

describe("status", () => {
  test("a refused spec keeps the last good children, and gets a condition and an Event", async () => {
    await converge("refused", { text: "good" });
    await put("refused", { text: "bad" });
    const widget = await untilCondition(client, Widget, at("refused"), { type: "Stalled", reason: "InvalidSpec" });
    expect(conditionOf(widget, "Ready").message).toBe("spec.text is bad. Make it good.");
    expect(widget.status.text).toBe("good");
    await untilText("refused", "good");
    await eventually(async () =>
      expect(
        await client.list(Event, {
          namespace,
          fieldSelector: "involvedObject.name=refused,involvedObject.kind=Widget",
        }),
      ).toMatchObject([{ reason: "InvalidSpec" }]),
    );
  });

  test("a field that has no effect is a warning", async () => {
    const widget = await converge("warned", { colour: "red" });
    expect(conditionOf(widget, "Warning").message).toBe("spec.colour has no effect. Widgets are grey.");
  });

  test("pausing stops every write but the condition", async () => {
    await converge("paused", { text: "one" });
    await put("paused", { text: "two" }, { annotations: { "signalbox.dev/paused": "true" } });
    await untilObject(client, Widget, at("paused"), (widget) =>
      expect(conditionOf(widget, "Paused")?.status).toBe("True"),
    );
    expect((await mustGet(client, ConfigMap, at("paused"))).data.text).toBe("one");
    expect(conditionOf(await converge("paused", { text: "two" }), "Paused")).toBeUndefined();
    await untilText("paused", "two");
  });
});

describe("recorded reads", () => {
  test("a Secret is followed from before it exists until after it is gone", async () => {
    await put("reader", { secretName: "read" });
    await untilCondition(client, Widget, at("reader"), { reason: "SecretMissing" });
    for (const value of ["abc", "abcdef"]) {
      await applyAsUser(client, Secret, { metadata: at("read"), data: secretData({ value }) });
      await untilObject(client, Widget, at("reader"), ({ status }) => expect(status.secretLength).toBe(value.length));
    }
    await client.delete(Secret, at("read"));
    await untilCondition(client, Widget, at("reader"), { reason: "SecretMissing" });
  });

  test("a query is followed as objects come to match it, change and leave", async () => {
    const untilPeers = (peers) =>
      untilObject(client, Widget, at("asker"), ({ status }) => expect(status.peers).toEqual(peers));
    await converge("asker", { peers: { matchLabels: { team: "x" } } });
    await put("peer", { text: "1" }, { labels: { team: "x" } });
    await untilPeers(["peer:1"]);
    await put("peer", { text: "2" }, { labels: { team: "x" } });
    await untilPeers(["peer:2"]);
    await put("peer", { text: "2" }, { labels: { team: "y" } });
    await untilPeers([]);
  });
});

describe("generated secrets", () => {
  const certificateIn = async (name) =>
    new X509Certificate(secretText(await mustGet(client, Secret, at(name)), "tls.crt"));

  test("a leaf is renewed while its authority and the password stay, and a retained authority outlives its owner", async () => {
    await converge("pki", { leafSeconds: 3 });
    const [authority, leaf] = [await certificateIn("pki-ca"), await certificateIn("pki-leaf")];
    const password = (await mustGet(client, Secret, at("pki-password"))).data;
    await eventually(async () => expect((await certificateIn("pki-leaf")).serialNumber).not.toBe(leaf.serialNumber));
    expect((await certificateIn("pki-leaf")).verify(authority.publicKey)).toBe(true);
    expect((await mustGet(client, Secret, at("pki-password"))).data).toEqual(password);
    await client.delete(Widget, at("pki"));
    await untilGone(client, Secret, at("pki-leaf"));
    await converge("pki", { leafSeconds: 3600 });
    expect((await certificateIn("pki-ca")).serialNumber).toBe(authority.serialNumber);
  });

  test("a lost authority is not made again, and the user's own Secret is respected", async () => {
    await applyAsUser(client, Secret, { metadata: at("lost-password"), data: secretData({ password: "mine" }) });
    await converge("lost", { leafSeconds: 3600 });
    await client.delete(Secret, at("lost-ca"));
    await untilCondition(client, Widget, at("lost"), { reason: "AuthorityLost" });
    const own = await mustGet(client, Secret, at("lost-password"));
    expect([secretText(own, "password"), own.metadata.ownerReferences]).toEqual(["mine", undefined]);
  });
});

describe("the process", () => {
  test("serves probes and metrics, and was refused nothing under its generated RBAC", async () => {
    expect((await fetch(`http://127.0.0.1:${await operator.portOf("probes")}/readyz`)).status).toBe(200);
    const count = (await client.list(Widget, { namespace })).length;
    await eventually(async () =>
      expect(sumOf(await operator.metrics(), "signalbox_resources", { kind: "Widget" })).toBe(count),
    );
    const refused = (await operator.requests()).filter(
      ({ code, resource }) => code === 403 && resource !== "namespaces",
    );
    expect(refused).toEqual([]);
  });

  test("a restart writes nothing, but repairs what changed while it was down", async () => {
    await converge("steady", { text: "same" });
    const widgets = await client.list(Widget, { namespace });
    await untilCondition(client, Widget, at("fight"));
    await operator.idle();
    expect(await operator.program.stop()).toBe(0);
    await client.patch(ConfigMap, at("steady"), { data: { text: "changed" } }, { fieldManager: "someone" });
    await operator.start();
    await untilText("steady", "same");
    await operator.idle(widgets.length);
    await eventually(async () => expect(await operator.writes()).toEqual([`patch configmaps ${namespace}/steady`]));
  });
});
