import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import * as z from "zod";
import { Client } from "../../kube/client.ts";
import { defineResource } from "../api/resource.ts";
import { readLimited, respond, serve } from "../http.ts";
import { createLogger } from "../log.ts";
import { installCrds } from "./install.ts";

const Widget = defineResource({
  apiVersion: "example.com/v1",
  kind: "Widget",
  plural: "widgets",
  namespaced: true,
  description: "A widget.",
  spec: z.object({ size: z.int().optional() }),
});

// A stand-in, since no API server that old can be had.
test("a server without apiextensions.k8s.io/v1 gets a v1beta1 CRD, once", async () => {
  const created = [];
  const server = createServer(async (request, response) => {
    const path = request.url.split("?")[0];
    const answer = (body) => respond(response, 200, JSON.stringify(body), "application/json");
    if (path === "/apis/example.com/v1")
      return answer({ resources: [{ name: "widgets" }, { name: "widgets/status" }] });
    if (path !== "/apis/apiextensions.k8s.io/v1beta1/customresourcedefinitions") return respond(response, 404, "");
    if (request.method === "POST") created.push(JSON.parse(await readLimited(request, 1 << 20)));
    answer(request.method === "POST" ? created[0] : { items: created, metadata: {} });
  });
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const port = await serve(server, { host: "127.0.0.1", port: 0 }, stop.signal);
  const client = Client.connect({ server: `http://127.0.0.1:${port}`, credentials: async () => ({}) });
  const install = async () =>
    (await installCrds([Widget], { client, log: createLogger("silent"), mode: "true" })).get(Widget);

  expect([await install(), await install()]).toEqual(["written", "current"]);
  expect(created).toHaveLength(1);
  expect(created[0].apiVersion).toBe("apiextensions.k8s.io/v1beta1");
  expect(created[0].spec).toMatchObject({
    version: "v1",
    subresources: { status: {} },
    validation: { openAPIV3Schema: { properties: { spec: { properties: { size: { type: "integer" } } } } } },
  });
  expect(created[0].spec.versions).toEqual([{ name: "v1", served: true, storage: true }]);
  expect(created[0].spec.additionalPrinterColumns[2].JSONPath).toBe(".metadata.creationTimestamp");
});
