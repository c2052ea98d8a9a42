// The console of a running playground, in a real browser. SIGNALBOX_SCREENSHOTS names a folder for pictures of it.
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";
import { afterAll, expect, test } from "vitest";
import { GrafanaFolder } from "../../src/features/grafana/api/dashboards.ts";
import { TelemetryRoute } from "../../src/features/routing/api/route.ts";
import { Client } from "../../src/kube/client.ts";
import { loadConnection } from "../../src/kube/connection.ts";
import { manifest } from "../../src/kube/objects.ts";
import { applyAsUser, inParallel, range } from "../support/objects.ts";
import { Program, SIGNALBOX } from "../support/program.ts";
import { eventually } from "../support/wait.ts";

const MARKUP = '<img src="x" onerror="document.title=1">';

const playground = new Program([...SIGNALBOX, "playground", "--node=required"], process.env);
const browser = await chromium.launch({
  executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-background-networking", "--disable-component-update", "--disable-quic"],
});
afterAll(() => Promise.all([browser.close(), playground.stop()]));

const printed = (pattern) => eventually(() => pattern.exec(playground.output)[1], 900_000);
const url = await printed(/console is at (\S+\/)/);
const client = Client.connect(await loadConnection({ kubeconfig: await printed(/KUBECONFIG=(\S+)/) }));
const page = await browser.newPage({ viewport: { width: 1240, height: 800 } });
const [requests, errors] = [[], []];
page.on("request", (request) => requests.push(request.url()));
page.on("pageerror", (error) => errors.push(error));
await page.goto(url);

const texts = (selector) => page.locator(selector).allTextContents();
async function photograph(name) {
  const folder = process.env.SIGNALBOX_SCREENSHOTS;
  if (folder) await page.screenshot({ path: `${folder}/${name}.png`, fullPage: true });
}
const putRoute = (name, spec) => applyAsUser(client, TelemetryRoute, { metadata: { namespace: "search", name }, spec });

test("it draws each team's data flowing to its own backend, and a backend that is down", async () => {
  await putRoute("archive", {
    outputs: [{ name: "cold", otlp: { endpoint: "http://archive.search:4318", protocol: "http" } }],
  });
  await putRoute("typo", { outputs: [{ name: "vendor", otlp: { endpoint: "https://otlp.example" } }] });
  await eventually(async () => {
    expect(await texts("g.flowing title")).toEqual(
      expect.arrayContaining(["shop", "playground/demo", expect.stringMatching(/^shop\/everything/)]),
    );
    expect(await texts("g.failing title")).toContain("search/archive: cold");
    expect(await texts("g.mixed title")).toContain("signalbox-system/telemetry-agent");
  }, 300_000);
  await photograph("console");
});

test("a message that holds markup is shown as text", async () => {
  const condition = {
    type: "Ready",
    status: "False",
    reason: "Test",
    message: MARKUP,
    lastTransitionTime: "2026-01-01T00:00:00Z",
  };
  const metadata = { namespace: "shop", name: "markup", annotations: { "signalbox.dev/paused": "true" } };
  await applyAsUser(client, TelemetryRoute, {
    metadata,
    spec: { outputs: [{ name: "o", otlp: { endpoint: "https://a.example:1" } }] },
  });
  await page.fill("#search", "markup");
  await eventually(async () => {
    await client.patch(TelemetryRoute, metadata, { status: { conditions: [condition] } }, { subresource: "status" });
    expect((await texts("#resources details")).join()).toContain(MARKUP);
  });
  expect([await page.locator("img").count(), await page.title()]).toEqual([0, "Signalbox"]);
});

test("of 10,000 resources it draws a hundred, and search finds any one", async () => {
  const spec = { instanceSelector: {} };
  await inParallel(range(10_000), (i) =>
    client.create(
      GrafanaFolder,
      manifest(GrafanaFolder, { metadata: { namespace: "shop", name: `folder-${i}` }, spec }),
    ),
  );
  await page.fill("#search", "GrafanaFolder");
  await eventually(async () => expect(await texts("#matching")).toEqual(["the first 100 of 10,000"]));
  await photograph("crowded");
  await page.fill("#search", "folder-9876");
  await eventually(async () => expect(await texts("#resources tbody td:nth-child(4)")).toEqual(["folder-9876"]));
  await page.click("#counts .Stalled");
  await eventually(async () => expect(await texts("#resources tbody td:nth-child(4)")).toEqual(["typo"]));
});

test("it asked nothing of any other server, met no error, and refuses writes", async () => {
  expect(requests.filter((request) => !request.startsWith(url))).toEqual([]);
  expect(errors).toEqual([]);
  expect((await fetch(`${url}api/resources`, { method: "POST" })).status).toBe(405);
});
