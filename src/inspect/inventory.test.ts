import { PassThrough } from "node:stream";
import { expect, onTestFinished, test } from "vitest";
import { eventually } from "../../test/support/wait.ts";
import { Inventory } from "./inventory.ts";

test("while the cluster cannot be watched, the list stays and says that it may be out of date", async () => {
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  let reachable = false;
  const client = {
    json: async () => ({ resources: [{ name: "things" }] }),
    async *pages() {
      yield { items: [{ metadata: { name: "a" } }], resourceVersion: "1" };
    },
    watch: async () => (reachable ? new PassThrough() : Promise.reject(new Error("connection refused"))),
  };
  const resources = [{ apiVersion: "example.com/v1", kind: "Thing", plural: "things" }];
  const inventory = await Inventory.start({ client, signal: stop.signal }, [{ resources, controllers: [] }]);
  await eventually(() => expect(inventory.caveats()).toEqual([expect.stringMatching(/out of date.*refused/)]));
  expect(inventory.all()).toHaveLength(1);
  reachable = true;
  await eventually(() => expect(inventory.caveats()).toEqual([]));
});
