import { mkdtemp, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parseYaml } from "../../src/kube/yaml.ts";
import { freePort } from "../../src/sandbox/network.ts";
import { sharedCluster } from "../support/cluster.ts";
import { Program } from "../support/program.ts";
import { program } from "../support/programs.ts";
import { rendered } from "../support/render.ts";
import { eventually } from "../support/wait.ts";
import { startWidgetOperator } from "../support/widgets/operator.ts";
import { newTenant } from "../support/widgets/tenant.ts";

test("a real Prometheus takes our alerts and dashboard queries, which use metrics that exist, and raises an alert", async () => {
  const cluster = await sharedCluster();
  const { namespace, put } = await newTenant(cluster.client);
  const operator = await startWidgetOperator(cluster, { watch: [namespace] });
  onTestFinished(() => operator.stop());
  await put("w", { text: "bad" });

  const dashboard = await readFile("deploy/monitoring/dashboard.yaml", "utf8");
  expect((await rendered(dashboard, { controllers: "grafana" })).errors).toEqual([]);
  const rules = parseYaml(await readFile("deploy/monitoring/alerts.yaml", "utf8")).spec;
  const queries = [
    ...JSON.parse(parseYaml(dashboard).spec.json).panels.flatMap(({ targets }) => targets),
    ...rules.groups[0].rules,
  ].map(({ expr }) => expr);

  const folder = await mkdtemp(join(cluster.directory, "prometheus-"));
  const scrape = {
    job_name: "signalbox",
    static_configs: [{ targets: [`127.0.0.1:${await operator.portOf("metrics")}`] }],
  };
  const config = {
    global: { scrape_interval: "1s", evaluation_interval: "1s" },
    rule_files: ["rules.json"],
    scrape_configs: [scrape],
  };
  await writeFile(join(folder, "rules.json"), JSON.stringify(rules));
  await writeFile(join(folder, "config.json"), JSON.stringify(config));
  const address = `127.0.0.1:${await freePort()}`;
  const prometheus = new Program([
    await program("prometheus"),
    `--config.file=${folder}/config.json`,
    `--storage.tsdb.path=${folder}/data`,
    `--web.listen-address=${address}`,
  ]);
  onTestFinished(() => prometheus.stop());
  const api = async (path) => (await fetch(`http://${address}/api/v1/${path}`)).json();

  await eventually(async () =>
    expect((await api("alerts")).data.alerts.map(({ labels }) => labels)).toEqual([
      { alertname: "SignalboxResourcesNotReady", kind: "Widget", severity: "warning" },
    ]),
  );
  const used = queries.flatMap((query) => query.match(/\b[a-z]+(_[a-z]+)+\b(?!\()/g));
  await eventually(async () => expect((await api("label/__name__/values")).data).toEqual(expect.arrayContaining(used)));
  for (const query of queries)
    expect(await api(`query?query=${encodeURIComponent(query)}`)).toMatchObject({ status: "success" });
});
