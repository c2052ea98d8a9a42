// The whole reloader over a folder of files, with functions in the place of Fluentd.
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { lines, SETTINGS } from "../../../../test/support/fluentd/configs.ts";
import { eventually } from "../../../../test/support/wait.ts";
import { createLogger } from "../../../runtime/log.ts";
import { fileSource } from "../sources/files.ts";
import { printConfig } from "../syntax/print.ts";
import { Reloader } from "./reloader.ts";

const sink = (mark) => `<match **> | @type http | mark ${mark} | </match>`;
const BASE = {
  logRoot: "/var/log",
  kubeletRoot: "/k",
  logLevel: "info",
  rpcPort: 1,
  monitorPort: 2,
  bytesPerSecond: 1,
};

function newNode(configs) {
  const root = mkdtempSync(join(tmpdir(), "reloader-"));
  const [input, output, stateFolder] = ["in", "out", "state"].map((name) => join(root, name));
  mkdirSync(input);
  const read = (name) => (existsSync(join(output, name)) ? readFileSync(join(output, name), "utf8") : "");
  const included = () => [...read("fluent.conf").matchAll(/^@include (.*)$/gm)].map(([, name]) => name);
  let stop = async () => {};
  const node = {
    output,
    read,
    included,
    validated: [],
    loaded: "",
    busy: false,
    status: (namespace) => read(`ns-${namespace}.status`),
    put(changes) {
      for (const [namespace, text] of Object.entries(changes)) {
        if (text === undefined) rmSync(join(input, `${namespace}.conf`));
        else {
          writeFileSync(join(root, "new"), lines(text));
          renameSync(join(root, "new"), join(input, `${namespace}.conf`));
        }
      }
    },
    stop: () => stop(),
    async start(settings = {}) {
      await stop();
      const control = new AbortController();
      const [log, { signal }] = [createLogger("silent"), control];
      const validate = async (namespace, trial) => {
        node.validated.push(namespace);
        if (node.busy) return { message: "Fluentd did not finish", timedOut: true };
        return printConfig(trial).includes("INVALID") ? { message: "Fluentd says no", at: 0 } : "accepted";
      };
      let loads = 0;
      const load = async () => {
        const text = included().map(read).join("");
        loads += 1;
        if (text.includes("UNLOADABLE")) return "refused";
        node.loaded = text;
        return "running";
      };
      const source = fileSource({ folder: input, intervalMs: 10 }, output, log, signal);
      const all = {
        ...SETTINGS,
        ...BASE,
        adminNamespace: "admin",
        outputFolder: output,
        stateFolder,
        reloadGapMs: 0,
        ...settings,
      };
      const running = new Reloader(all, { source, validate, load, log, signal }).run();
      stop = async () => {
        control.abort();
        await running;
      };
      await eventually(() => expect(loads).toBeGreaterThan(0));
      return node;
    },
    loads: (...marks) => eventually(() => expect(node.loaded.match(/(?<=mark )\w+/g) ?? []).toEqual(marks)),
  };
  onTestFinished(async () => {
    await stop();
    rmSync(root, { recursive: true });
  });
  node.put(configs);
  return node;
}

test("only the namespace that changed is validated, and one that goes takes its file along", async () => {
  const node = await newNode({ a: sink("a1"), b: sink("b1") }).start();
  writeFileSync(join(node.output, "mine.conf"), "kept");
  node.put({ a: sink("a2") });
  await node.loads("a2", "b1");
  expect(node.validated).toEqual(["a", "b", "a"]);
  node.put({ a: undefined });
  await node.loads("b1");
  expect([node.read("ns-a.conf"), node.read("mine.conf")]).toEqual(["", "kept"]);
});

test("a broken config leaves the last good one, also in a new Pod, until it is mended", async () => {
  const node = await newNode({ a: sink("a1"), b: sink("b1") }).start();
  node.put({ a: "<match" });
  await eventually(() => expect(node.status("a")).toContain("File a.conf, line 1, column 1: the tag"));
  node.put({ a: sink("INVALID"), b: sink("b2") });
  await eventually(() => expect(node.status("a")).toContain("Fluentd says no"));
  await node.loads("a1", "b2");

  await node.stop();
  rmSync(node.output, { recursive: true });
  await node.start();
  expect(node.read("ns-a.conf")).toContain("mark a1");

  node.put({ a: sink("a2") });
  await node.loads("a2", "b2");
  expect(node.status("a")).toBe("");
});

test("a last good config is used although the node is too busy to check it again", async () => {
  const node = await newNode({ a: sink("a1") }).start();
  await node.stop();
  node.put({ a: sink("a2"), b: sink("b1") });
  node.busy = true;
  await node.start();
  expect(node.included()).toEqual(["base.conf", "ns-a.conf"]);
  expect(node.read("ns-a.conf")).toContain("mark a1");
});

test("Fluentd is told not to log its config, which holds the values of Secrets", async () => {
  const node = await newNode({}).start();
  expect(node.read("base.conf")).toMatch(/<system>[^<]*suppress_config_dump true/);
});

test("a last good config does not outlive a stricter policy", async () => {
  const node = await newNode({ a: sink('"#{1}"') }).start();
  await node.start({ trusts: () => false });
  expect(node.included()).toEqual(["base.conf"]);
});

test("a refused reload is traced to its namespace, and the other changes go through", async () => {
  const node = await newNode({ a: sink("a1"), b: sink("b1"), c: sink("c1") }).start();
  node.put({ a: sink("a2"), b: sink("UNLOADABLE"), c: sink("c2"), d: sink("UNLOADABLE") });
  await eventually(() => {
    expect(["a", "b", "c", "d"].filter((name) => node.status(name).includes("refused to reload"))).toEqual(["b", "d"]);
    expect(node.read("ns-b.conf")).toContain("mark b1");
  });
  await node.loads("a2", "b1", "c2");

  // A new process does not know of the refusal, and finds it again.
  node.put({ c: sink("c3") });
  await node.start();
  await node.loads("a2", "b1", "c3");
});

test("a change of the admin's plugin reaches those who use it, and its last rules follow the tenants'", async () => {
  const admin = (mark) =>
    `<plugin es> | @type http | mark ${mark} | </plugin> | <after_tenants> | ${sink("last")} | </after_tenants>`;
  const node = await newNode({ admin: admin("v1"), a: "<match **> | @type es | </match>", b: sink("b1") }).start();
  node.put({ admin: admin("v2") });
  await node.loads("v2", "b1", "last");
  expect(node.validated.filter((name) => name !== "admin")).toEqual(["a", "b", "a"]);
});

test("an admin config that takes a name of the base is refused; one that only a dry run objects to is used", async () => {
  const node = await newNode({ admin: sink("INVALID") }).start();
  await node.loads("INVALID");
  node.put({ admin: sink("good") });
  await node.loads("good");
  node.put({ admin: "<match **> | @type null | @id in_tail_container_logs | </match>" });
  await eventually(() => expect(node.status("admin")).toContain("already used by the base configuration"));
  expect(node.read("admin-ns.conf")).toContain("mark good");
});

test("a producer shares only while its consumer has a label that works", async () => {
  const producer = "<match **> | @type copy | <store> | @type share | with_namespace b | </store> | </match>";
  const node = await newNode({ a: producer, b: `<label @$from(a)> | ${sink("INVALID")} | </label>` }).start();
  expect(node.loaded).not.toContain("@bridge");
  node.put({ b: `<label @$from(a)> | ${sink("b1")} | </label>` });
  await eventually(() => expect(node.loaded.match(/@bridge-a__b/g)).toHaveLength(2));
});

test("a config past a limit is refused for its namespace alone", async () => {
  const hostile = {
    big: "#".repeat(2 << 20),
    deep: "<a> | ".repeat(10_000),
    wide: `<match $thisns.${"{a,b}".repeat(99)}> | @type null | </match>`,
  };
  const node = await newNode({ ...hostile, good: sink("good") }).start({ allowTagExpansion: true });
  await node.loads("good");
  expect(Object.keys(hostile).map(node.status)).toEqual(
    ["longer than", "nest deeper", "more than 256"].map((text) => expect.stringContaining(text)),
  );
});
