// A scripted server stands in here, since a real one cannot be made to fail on cue. test/cluster has the real one.
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { eventually } from "../../test/support/wait.ts";
import { serve } from "../runtime/http.ts";
import { Client } from "./client.ts";
import { ConfigMap } from "./kinds.ts";
import { fromLabels } from "./selectors.ts";
import { follow } from "./watch.ts";

const item = (name, resourceVersion) => ({ metadata: { name, resourceVersion, managedFields: [{}] } });
const page = (items, metadata) => (response) => response.end(JSON.stringify({ items, metadata }));
const events =
  (...list) =>
  (response) =>
    response.end(list.map(([type, object]) => `${JSON.stringify({ type, object })}\n`).join(""));
const refuse = (code, headers) => (response) => response.writeHead(code, headers).end("{}");
const hang = (response) => response.flushHeaders();

async function scripted(script, credentials = async () => ({})) {
  const stop = new AbortController();
  const requests = [];
  const server = createServer((request, response) => {
    requests.push({
      query: Object.fromEntries(new URL(request.url, "http://a").searchParams),
      headers: request.headers,
    });
    (script.shift() ?? hang)(response);
  });
  const port = await serve(server, { host: "127.0.0.1", port: 0 }, stop.signal);
  const client = Client.connect({ server: `http://127.0.0.1:${port}`, credentials });
  onTestFinished(() => stop.abort());
  const seen = [];
  const watch = (options) =>
    void follow(
      client,
      ConfigMap,
      { ...options, signal: stop.signal },
      {
        begin: () => seen.push("begin"),
        put: ({ metadata }) => seen.push(`put ${metadata.name}${metadata.managedFields ? " untrimmed" : ""}`),
        remove: ({ metadata }) => seen.push(`remove ${metadata.name}`),
        synced: () => seen.push("synced"),
      },
    );
  return { client, requests, seen, watch };
}

test("a list is paged, a watch resumes from its bookmark, and 410 leads to a new list", async () => {
  const { requests, seen, watch } = await scripted([
    page([item("a", "1")], { resourceVersion: "5", continue: "next" }),
    page([item("b", "2")], { resourceVersion: "5" }),
    events(["DELETED", item("a", "6")], ["BOOKMARK", item("", "9")]),
    refuse(500),
    events(["ERROR", { code: 410 }]),
    page([item("c", "20")], { resourceVersion: "20" }),
  ]);
  watch();
  await eventually(() => expect(requests).toHaveLength(7));
  expect(seen).toEqual(["begin", "put a", "put b", "synced", "remove a", "begin", "put c", "synced"]);
  expect(requests.map(({ query }) => query.continue ?? query.resourceVersion)).toEqual([
    undefined,
    "next",
    "5",
    "9",
    "9",
    undefined,
    "20",
  ]);
});

test("a resumed watch lists only what it gained, and passes over the history that this list overtook", async () => {
  const inPart = (part, name, resourceVersion) => ({ metadata: { name, resourceVersion, labels: { part } } });
  const { requests, seen, watch } = await scripted([
    page([inPart("new", "listed", "7")], { resourceVersion: "10" }),
    events(
      ["ADDED", inPart("new", "short-lived", "6")],
      ["ADDED", inPart("old", "missed", "8")],
      ["DELETED", inPart("new", "short-lived", "9")],
      ["ADDED", inPart("new", "later", "11")],
    ),
  ]);
  const resume = {
    from: { resourceVersion: "5", ahead: [] },
    growth: { gained: fromLabels({ part: "new" })[0], kept: ["old"] },
  };
  watch({ labelSelector: "part in (new,old)", resume });
  await eventually(() => expect(requests).toHaveLength(3));
  expect(seen).toEqual(["begin", "put listed", "synced", "put missed", "remove short-lived", "put later"]);
  expect(requests.map(({ query }) => [query.labelSelector, query.resourceVersion])).toEqual([
    ["part in (new,old),part=new", "1"],
    ["part in (new,old)", "5"],
    ["part in (new,old)", "11"],
  ]);
});

test("a gain that does not fit a page is listed one value at a time", async () => {
  const { requests, seen, watch } = await scripted([
    page([item("a", "1")], { resourceVersion: "4", continue: "next" }),
    page([item("a", "1")], { resourceVersion: "4" }),
    page([item("b", "2")], { resourceVersion: "6" }),
  ]);
  const gained = { key: "p", operator: "in", values: ["a", "b"] };
  watch({ labelSelector: "p", resume: { from: { resourceVersion: "5", ahead: [] }, growth: { gained, kept: [] } } });
  await eventually(() => expect(requests).toHaveLength(4));
  expect(seen).toEqual(["begin", "put a", "put b", "synced"]);
  expect(requests.map(({ query }) => [query.labelSelector, query.limit ?? query.resourceVersion])).toEqual([
    ["p,p in (a,b)", "250"],
    ["p,p=a", "1"],
    ["p,p=b", "1"],
    ["p", "4"],
  ]);
});

test("a connection that goes silent is dropped and opened again", async () => {
  const { seen, watch } = await scripted([
    page([], { resourceVersion: "1" }),
    hang,
    events(["ADDED", item("late", "2")]),
  ]);
  watch({ timeoutSeconds: 0.1 });
  await eventually(() => expect(seen).toContain("put late"));
});

test("an event split across chunks, inside a character, arrives whole", async () => {
  const line = Buffer.from(`${JSON.stringify({ type: "ADDED", object: item("é", "2") })}\n`);
  const cut = line.indexOf(0xc3) + 1;
  const { seen, watch } = await scripted([
    page([], { resourceVersion: "1" }),
    (response) => response.write(line.subarray(0, cut), () => response.end(line.subarray(cut))),
  ]);
  watch();
  await eventually(() => expect(seen).toContain("put é"));
});

test("429 is retried, and 401 makes it read its token again", async () => {
  let token = 0;
  const script = [
    refuse(401),
    refuse(429, { "retry-after": "0" }),
    (response) => response.end(JSON.stringify(item("a", "1"))),
  ];
  const { client, requests } = await scripted(script, async () => ({
    headers: { authorization: `Bearer ${++token}` },
  }));
  expect((await client.get(ConfigMap, { namespace: "n", name: "a" })).metadata.name).toBe("a");
  expect(requests.map(({ headers }) => headers.authorization)).toEqual(["Bearer 1", "Bearer 2", "Bearer 2"]);
});

test("a guard that throws stops a write, but not a read", async () => {
  const { client, requests } = await scripted([refuse(404)]);
  const guarded = client.guarded(() => {
    throw new Error("not ours");
  });
  await expect(guarded.delete(ConfigMap, { namespace: "n", name: "a" })).rejects.toThrow("not ours");
  expect(await guarded.get(ConfigMap, { namespace: "n", name: "a" })).toBeUndefined();
  expect(requests).toHaveLength(1);
});
