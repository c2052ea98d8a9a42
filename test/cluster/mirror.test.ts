import { expect, onTestFinished, test } from "vitest";
import { ConfigMap } from "../../src/kube/kinds.ts";
import { keyOf, manifest } from "../../src/kube/objects.ts";
import { formatSelector } from "../../src/kube/selectors.ts";
import { ObjectStore } from "../../src/runtime/cache/object-store.ts";
import { createLogger } from "../../src/runtime/log.ts";
import { sharedCluster } from "../support/cluster.ts";
import { freshNamespace, range } from "../support/objects.ts";
import { randomBelow } from "../support/seeded.ts";
import { eventually } from "../support/wait.ts";

const { client } = await sharedCluster();
const PARTS = ["a", "b", "c", "d"];
const inParts = (values) => [{ key: "part", operator: "in", values }];

async function setUp() {
  const namespace = await freshNamespace(client, "mirror");
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const store = new ObjectStore({ client, log: createLogger("silent"), signal: stop.signal }, ConfigMap, () => {});
  const put = (name, part) =>
    client.apply(ConfigMap, manifest(ConfigMap, { metadata: { namespace, name, labels: { part } } }));
  const select = (values) => store.rescope({ namespaces: [namespace], selector: inParts(values) });
  return { namespace, store, put, select };
}

test("while a store lists what it has gained, it answers for the rest, and what it loses goes at once", async () => {
  const { namespace, store, put, select } = await setUp();
  for (const part of PARTS) await put(part, part);
  select(["a", "b"]);
  await store.listed();
  select(["b", "c"]);
  expect([...store.keys()]).toEqual([`${namespace}/b`]);
  expect(() => store.require(namespace, { part: "b" })).not.toThrow();
  expect(() => store.require(namespace, { part: "c" })).toThrow("not loaded");
  expect(() => store.require(namespace)).toThrow("not loaded");
  select(["b", "c", "d"]);
  expect(() => store.require(namespace, { part: "b" })).not.toThrow();
  await store.listed();
  expect([...store.keys()]).toEqual(["b", "c", "d"].map((name) => `${namespace}/${name}`));
});

test("a store agrees with the server while objects and its own selector keep changing", async () => {
  const { namespace, store, put, select } = await setUp();
  const below = randomBelow(11);
  const versions = (objects) => objects.map(({ metadata }) => `${keyOf(metadata)} ${metadata.resourceVersion}`).sort();
  const change = () => {
    const name = `o${below(12)}`;
    return below(3) === 0 ? client.delete(ConfigMap, { namespace, name }) : put(name, PARTS[below(4)]);
  };
  for (const _ of range(12)) {
    let parts = [];
    for (const __ of range(3)) {
      const changes = Promise.all(range(4).map(change));
      parts = [...new Set(range(2).map(() => PARTS[below(4)]))];
      select(parts);
      await Promise.all([changes, below(4) > 0 && store.listed()]);
    }
    const truth = await client.list(ConfigMap, { namespace, labelSelector: formatSelector(inParts(parts)) });
    await eventually(() => expect(versions([...store.values()])).toEqual(versions(truth)));
  }
});
