import { mkdtemp, readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { execute } from "../../src/sandbox/execute.ts";
import { sharedCluster } from "../support/cluster.ts";
import { freshNamespace, uniqueName } from "../support/objects.ts";
import { program } from "../support/programs.ts";
import { Rig } from "../support/routing/rig.ts";

const cluster = await sharedCluster();

test.skipIf(!cluster.hasNode)("the tutorial's commands print what it says they do", async ({ signal }) => {
  const names = {
    "signalbox-system": await freshNamespace(cluster.client, "operator"),
    cart: uniqueName("cart"),
    billing: uniqueName("billing"),
  };
  const written = await readFile(new URL("../../docs/routing-tutorial.md", import.meta.url), "utf8");
  const page = written.replace(/\b(signalbox-system|cart|billing)\b/g, (name) => names[name]);
  const blocks = (language) =>
    [...page.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\`$`, "gms"))].map(([, text]) => text).join("");

  const rig = await Rig.prepare(cluster, Object.values(names), { flags: { gatewayDebounce: "1s" } });
  onTestFinished(() => rig.stop());
  await rig.operator.start();
  const cwd = await mkdtemp(join(cluster.directory, "tutorial-"));
  const env = {
    PATH: `${dirname(await program("kubectl"))}:${process.env.PATH}`,
    HOME: cwd,
    KUBECONFIG: cluster.kubeconfig,
    COLLECTOR_IMAGE: await cluster.image("collector"),
    NODE_IMAGE: await cluster.image("node"),
  };
  expect(blocks("text")).toContain("received");
  expect(await execute(["bash", "-ec", blocks("sh")], { cwd, env, signal })).toContain(blocks("text"));
});
