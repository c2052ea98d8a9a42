import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startCluster } from "../../src/sandbox/cluster.ts";
import { execute } from "../../src/sandbox/execute.ts";
import { Program } from "../support/program.ts";
import { eventually } from "../support/wait.ts";

const SOURCES = {
  async "npm pack"(scratch) {
    await execute(["npm", "pack", `--pack-destination=${scratch}`]);
    return join(scratch, readdirSync(scratch)[0]);
  },
  "a git URL": async () => `git+file://${process.cwd()}`,
};

test.each(Object.keys(SOURCES))("installed from %s, the package renders, runs and plays", async (source) => {
  const scratch = mkdtempSync(join(tmpdir(), "package-"));
  onTestFinished(() => rmSync(scratch, { recursive: true }));
  const specifier = await SOURCES[source](scratch);
  const cwd = join(scratch, "project");
  mkdirSync(cwd);
  writeFileSync(join(cwd, "package.json"), "{}");
  await execute(["npm", "install", "--prefer-offline", specifier], { cwd });
  const signalbox = join(cwd, "node_modules/.bin/signalbox");

  const example = "node_modules/signalbox/examples/playground/collector.yaml";
  expect(await execute([signalbox, "render", "-f", example], { cwd })).toContain("name: demo-collector");
  expect(await execute([signalbox, "playground", "--once"], { cwd })).toContain("reached every backend");

  const cluster = await startCluster({ environment: process.env, node: "off" });
  onTestFinished(cluster.stop);
  const silent = ["--metrics-bind-address=0", "--health-probe-bind-address=0"];
  const operator = new Program([signalbox, "run", `--kubeconfig=${cluster.kubeconfig}`, ...silent]);
  await eventually(() => expect(operator.output).toContain('"started"'));
  expect(await operator.stop()).toBe(0);
});
