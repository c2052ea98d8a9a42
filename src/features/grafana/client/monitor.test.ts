import { afterAll, expect, test } from "vitest";
import { ADMIN, StandInServer } from "../../../../test/support/grafana/server.ts";
import { SETTINGS } from "../../../../test/support/grafana/settings.ts";
import { range } from "../../../../test/support/objects.ts";
import { createMetrics } from "../metrics.ts";
import { Dialer, path } from "./api.ts";
import { basicAuthorization } from "./http.ts";
import { Monitor } from "./monitor.ts";

const server = await StandInServer.start();
afterAll(() => server.stop());

const allowed = () => {};

function watched(name, access = {}) {
  const clock = { now: 0 };
  const monitor = new Monitor(new Dialer(SETTINGS), createMetrics(), () => clock.now);
  const grafana = server.grafana(name);
  const wakes = [];
  const login = {
    url: grafana.url,
    authorization: basicAuthorization(ADMIN.user, ADMIN.password),
    timeoutMs: 30_000,
    ...access,
  };
  const open = (key = "shop/g", guard = allowed) => {
    monitor.resets.subscribe(key, () => wakes.push("reset"));
    monitor.healthChanges.subscribe(key, () => wakes.push("health"));
    return monitor.open(key, login, guard);
  };
  const after = (ms) => {
    clock.now += ms;
    return monitor.tick(allowed);
  };
  return { monitor, grafana, wakes, login, open, after };
}

test("a wipe is noticed with one request a probe", async () => {
  const { monitor, grafana, wakes, open, after } = watched("wiped");
  await open().send("POST", "/api/folders", { uid: "f", title: "F" });
  monitor
    .witnesses("shop/g")
    .set("owner", { standing: true, exists: async (api) => Boolean(await api.get("/api/folders/f")) });
  await after(5000);
  expect([grafana.requests.slice(1), wakes]).toEqual([["GET /api/folders/f"], []]);
  grafana.wipe();
  await after(5000);
  await after(5000);
  expect(wakes).toEqual(["reset"]);
});

test("requests fail at once during an outage, and recovery wakes content", async () => {
  const { grafana, wakes, open, after } = watched("down");
  const api = open();
  grafana.interfere = () => "drop";
  await after(5000);
  await expect(api.get("/api/folders")).rejects.toThrow("Grafana does not answer");
  expect(grafana.requests).not.toContain("GET /api/folders");
  grafana.interfere = undefined;
  await after(5000);
  expect([wakes, await api.get("/api/folders")]).toEqual([["health", "reset", "health"], []]);
});

test("a wrong password never locks the user out, and the condition says why it may be wrong", async () => {
  const { monitor, grafana, login, open, after } = watched("password");
  grafana.password = "changed";
  for (const _ of range(10)) await expect(open().get("/api/folders")).rejects.toThrow();
  for (const _ of range(59)) await after(5000);
  expect(grafana.failedLogins.length).toBeLessThan(5);
  expect((await monitor.check("shop/g", login, allowed)).message).toContain("only when it creates its database");
});

test("probing is rationed, and reaches every instance in turn", async () => {
  const { grafana, open, after } = watched("many");
  for (const i of range(100)) open(`shop/g${i}`);
  await after(5000);
  expect(grafana.requests).toHaveLength(25);
  for (const _ of range(4)) await after(1);
  expect(grafana.requests).toHaveLength(100);
});

test("nothing is sent once the resource is lost, nor to a guarded address", async () => {
  const { grafana, open } = watched("fenced");
  const lost = () => {
    throw new Error("lost");
  };
  await expect(open("shop/g", lost).send("POST", "/api/folders", { title: "F" })).rejects.toThrow(/^lost$/);
  await expect(watched("fenced", { guarded: true }).open().get("/api/folders")).rejects.toThrow(
    "is a loopback address",
  );
  expect(grafana.requests).toEqual([]);
});

test("a name stays one segment of a path", () => {
  expect(path`/a/${"../b?c"}?q=${"x&y"}`).toBe("/a/..%2Fb%3Fc?q=x%26y");
  expect(() => path`/a/${".."}`).toThrow("cannot be a name");
});
