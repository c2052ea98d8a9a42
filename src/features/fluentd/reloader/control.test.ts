// A stand-in answers as Fluentd's two ports do. test/long/fluentd.test.ts does the same against the real one.
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { respond, serve } from "../../../runtime/http.ts";
import { createLogger } from "../../../runtime/log.ts";
import { fluentdControl } from "./control.ts";

async function reload({ takes, validated = true, types = [], revision = "old" }) {
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const calls = [];
  const server = createServer(({ url }, response) => {
    const call = /config\.(\w+)/.exec(url)?.[1];
    if (call) calls.push(call);
    if (takes.includes(call)) revision = "new";
    respond(response, 200, url.includes("plugins") ? `{"plugin_id":"signalbox_revision_${revision}"}` : '{"ok":true}');
  });
  const port = await serve(server, { host: "127.0.0.1", port: 0 }, stop.signal);
  const settings = { rpcPort: port, monitorPort: port, timeoutMs: 0 };
  const load = fluentdControl(settings, () => validated, createLogger("silent"), stop.signal);
  return [await load({ revision: "new", types }), ...calls];
}

test.each([
  ["files that already run are not reloaded", { takes: [], revision: "new" }, ["running"]],
  ["a graceful reload is enough", { takes: ["gracefulReload"] }, ["running", "gracefulReload"]],
  ["a 200 that changed nothing leads to a restart", { takes: ["reload"] }, ["running", "gracefulReload", "reload"]],
  ["but not on files that no dry run has seen", { takes: ["reload"], validated: false }, ["refused", "gracefulReload"]],
  [
    "detect_exceptions goes straight to a restart",
    { takes: ["reload"], types: ["detect_exceptions"] },
    ["running", "reload"],
  ],
  ["a restart is confirmed too", { takes: [] }, ["refused", "gracefulReload", "reload"]],
])("%s", async (_, fluentd, expected) => {
  expect(await reload(fluentd)).toEqual(expected);
});
