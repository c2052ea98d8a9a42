// The reloader beside kube-fluentd-operator's, on one API server.
// Peers: config-reloader (its program), fluentd-templates (its templates folder), fluentd (a Fluentd, for validation).
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { reloaderRights } from "../../src/features/fluentd/api/rights.ts";
import { REVISION_ID } from "../../src/features/fluentd/output/assemble.ts";
import { compareText } from "../../src/kube/json.ts";
import { Pod } from "../../src/kube/kinds.ts";
import { pause } from "../../src/kube/time.ts";
import { respond, serve } from "../../src/runtime/http.ts";
import { startCluster } from "../../src/sandbox/cluster.ts";
import type { Cluster } from "../../src/sandbox/cluster-api.ts";
import { CHART_RIGHTS, NodeReloader, putConfig } from "../../test/support/fluentd/reloader.ts";
import { range } from "../../test/support/objects.ts";
import { Program, SIGNALBOX } from "../../test/support/program.ts";
import { cpuSeconds, median, peakMegabytes, untilQuiet } from "../harness/process.ts";
import type { BenchOptions, Row, Suite, Table } from "../harness/suite.ts";
import { addTeams, configOf, OWN_NODE, otherNode, podOf, team } from "./workload.ts";

const PATIENCE_MS = 600_000;
/** The peer sleeps at its start for as long as this flag says, unless that is over two minutes. */
const NO_SLEEP = "--exec-timeout=121";

/** The peer's validation ends each run through an input of this name. */
const EXIT_PLUGIN = `require 'fluent/plugin/input'
Fluent::Plugin.register_input('just_exit', Class.new(Fluent::Plugin::Input) { def start = exit!(0) })
`;

interface Contender {
  readonly name: string;
  readonly isOurs: boolean;
  readonly command: readonly string[];
}

interface Trial {
  readonly namespaces: number;
  readonly edits: number;
  readonly churn: number;
  readonly args: readonly string[];
}

interface Figures {
  readonly output: number;
  readonly startCpu: number;
  readonly writes: number;
  readonly edit: number;
  readonly editCpu: number;
  readonly churnCpu: number;
  readonly peak: number;
}

/** Seconds until the condition holds. */
async function timeUntil(program: Program, since: number, holds: () => boolean): Promise<number> {
  while (!holds()) {
    if (!program.isRunning || performance.now() - since > PATIENCE_MS)
      throw new Error(`No output came:\n${program.output}`);
    await pause(5);
  }
  return (performance.now() - since) / 1000;
}

/** Pods come and go on other nodes, twenty a second. */
async function churn({ client }: Cluster, { churn: count, namespaces }: Trial): Promise<void> {
  const cycles = range(count).map(async (i) => {
    await pause(i * 50);
    const pod = podOf(team(i % namespaces), `passing-${i}`, otherNode(i));
    await client.create(Pod, pod);
    await client.delete(Pod, pod.metadata, { gracePeriodSeconds: 0 });
  });
  await Promise.all(cycles);
}

/** Stands in for Fluentd: it takes every reload, and from then on claims to run the main file as it was. */
async function fluentdPorts(node: NodeReloader, isOurs: boolean, signal: AbortSignal): Promise<string[]> {
  let running = REVISION_ID;
  const server = createServer(({ url = "" }, response) => {
    if (/reload/i.test(url)) running = node.file("fluent.conf")?.match(new RegExp(`${REVISION_ID}\\w+`))?.[0] ?? "";
    respond(response, 200, JSON.stringify({ ok: true, running }), "application/json");
  });
  const port = await serve(server, { host: "127.0.0.1", port: 0 }, signal);
  return [`--fluentd-rpc-port=${port}`, ...(isOurs ? [`--fluentd-monitor-port=${port}`, "--reload-gap=0"] : [])];
}

async function measure(cluster: Cluster, { name, isOurs, command }: Contender, trial: Trial): Promise<Figures> {
  const rights = reloaderRights({ datasource: "crd" });
  const earlier = await NodeReloader.prepare(cluster, rights);
  if ((await (await earlier.launch(["--datasource=crd", "--interval=0", "--node-name=none"])).exited) !== 0) {
    throw new Error(`The statuses could not be written:\n${earlier.program?.output}`);
  }
  const node = await NodeReloader.prepare(cluster, isOurs ? rights : CHART_RIGHTS);
  const args = [
    `--kubeconfig=${node.kubeconfig}`,
    `--output-dir=${node.folder}`,
    "--datasource=crd",
    NO_SLEEP,
    ...trial.args,
  ];
  const stop = new AbortController();
  args.push(...(await fluentdPorts(node, isOurs, stop.signal)));
  const started = performance.now();
  const program = new Program([...command, ...args], { ...process.env, K8S_NODE_NAME: OWN_NODE });
  try {
    const included = (): number => node.file("fluent.conf")?.match(/@include ns-team-/g)?.length ?? 0;
    const output = await timeUntil(program, started, () => included() === trial.namespaces);
    const tails = `${node.file("fluent.conf")}${node.file(`mounted-${team(0)}.conf`)}`;
    if (!tails.includes(`kube.${team(0)}.web-0.app-`)) throw new Error(`${name} tails no mounted file`);
    if (program.output.includes("does not run")) throw new Error(`${name} validated nothing:\n${program.output}`);
    // Longer than a status of ours may wait, so that its write is counted.
    const quiet = (): Promise<number> => untilQuiet(program.pid, 3500);
    await quiet();
    const [startCpu, writes] = [cpuSeconds(program.pid), (await node.writes()).length];

    // The peer works through the namespaces by name, so the edits are spread evenly over that order.
    const byName = range(trial.namespaces).sort((a, b) => compareText(team(a), team(b)));
    const latencies = [];
    for (const i of range(trial.edits)) {
      const index = byName[Math.floor(((i + 0.5) * trial.namespaces) / trial.edits)] ?? 0;
      const mark = `${name}-${trial.namespaces}-${i}`;
      const edited = performance.now();
      await putConfig(cluster.client, team(index), configOf(index, mark));
      latencies.push(
        await timeUntil(program, edited, () => node.file(`ns-${team(index)}.conf`)?.includes(mark) ?? false),
      );
      if (i + 1 < trial.edits) await untilQuiet(program.pid, 500);
    }
    await quiet();
    const afterEdits = cpuSeconds(program.pid);
    await churn(cluster, trial);
    if (trial.churn > 0) await quiet();
    const [editCpu, churnCpu] = [(afterEdits - startCpu) / trial.edits, cpuSeconds(program.pid) - afterEdits];
    return { output, startCpu, writes, edit: median(latencies), editCpu, churnCpu, peak: peakMegabytes(program.pid) };
  } finally {
    await program.stop();
    stop.abort();
  }
}

type Measures = readonly (readonly [
  measure: string,
  figure: keyof Figures,
  unit: Row["unit"],
  target?: Row["target"],
])[];

function table(title: string, measures: Measures, [ours, peer]: readonly Figures[], against?: string): Table {
  const rows = measures.map(([measure, figure, unit, target]) => ({
    measure,
    unit,
    target,
    ours: ours?.[figure] ?? Number.NaN,
    peer: peer?.[figure],
  }));
  return { title, against, rows };
}

const OURS: Contender = { name: "signalbox", isOurs: true, command: [...SIGNALBOX, "fluentd"] };

async function withCluster(work: (cluster: Cluster) => Promise<Table[]>): Promise<Table[]> {
  const cluster = await startCluster({
    environment: process.env,
    node: "off",
    controllerManager: false,
    apiServerFlags: ["--disable-admission-plugins=ServiceAccount"],
  });
  try {
    return await work(cluster);
  } finally {
    await cluster.stop();
  }
}

async function contest(cluster: Cluster, { peers, progress }: BenchOptions, trial: Trial): Promise<Figures[]> {
  const { "config-reloader": program, "fluentd-templates": templates } = peers;
  if (program && !templates) throw new Error("The peer needs its templates: --peer fluentd-templates=FOLDER");
  const peer = program ? [{ name: "peer", isOurs: false, command: [program, `--templates-dir=${templates}`] }] : [];
  const figures = [];
  for (const contender of [OURS, ...peer]) {
    progress(`${contender.name}: ${trial.namespaces} namespaces`);
    figures.push(await measure(cluster, contender, trial));
  }
  return figures;
}

/** With no validation. */
export const run: Suite = (options) =>
  withCluster(async (cluster) => {
    const namespaces = options.scaled(300);
    await addTeams(cluster, 0, namespaces, 10);
    const figures = await contest(cluster, options, { namespaces, edits: 7, churn: options.scaled(200), args: [] });
    const measures: Measures = [
      ["From start to complete output", "output", "s", { ratio: 1 / 50 }],
      ["Writes at a start with nothing wrong", "writes", "", { atMost: 0 }],
      ["One edit, until its file changes", "edit", "s", { ratio: 0.1 }],
      ["One edit, CPU", "editCpu", "s", { ratio: 0.1 }],
      ["CPU while Pods come and go on other nodes", "churnCpu", "s", { ratio: 0.05 }],
      ["Peak memory", "peak", "MB", { ratio: 0.7 }],
    ];
    return [table(`Fluentd reloader, ${namespaces} namespaces, ${namespaces * 10} Pods`, measures, figures)];
  });

/** With a real Fluentd that checks each config. */
export const validated: Suite = async (options) => {
  const { fluentd } = options.peers;
  if (!fluentd) options.progress("Skipped: validation needs --peer fluentd=PATH");
  if (!fluentd) return [];
  return withCluster(async (cluster) => {
    const [namespaces, plugins] = [options.scaled(30), join(cluster.directory, "plugins")];
    mkdirSync(plugins);
    writeFileSync(join(plugins, "in_just_exit.rb"), EXIT_PLUGIN);
    await addTeams(cluster, 0, namespaces, 10);
    const args = [`--fluentd-binary=${fluentd} -p ${plugins}`];
    const measures: Measures = [
      ["From start to complete output", "output", "s", { ratio: 0.25 }],
      ["One edit, until its file changes", "edit", "s", { ratio: 0.3 }],
      ["One edit, CPU", "editCpu", "s", { ratio: 0.15 }],
    ];
    const figures = await contest(cluster, options, { namespaces, edits: 1, churn: 0, args });
    return [table(`Fluentd reloader, ${namespaces} namespaces, validated`, measures, figures)];
  });
};

/** Ours alone, at ten times the size. */
export const growth: Suite = ({ scaled, progress }) =>
  withCluster(async (cluster) => {
    const [small, large] = [scaled(300), scaled(300) * 10];
    const figures: Figures[] = [];
    for (const [first, namespaces] of [
      [0, small],
      [small, large],
    ] as const) {
      progress(`${namespaces} namespaces`);
      await addTeams(cluster, first, namespaces, 2);
      figures.unshift(await measure(cluster, OURS, { namespaces, edits: 7, churn: 0, args: [] }));
    }
    const linear = { ratio: 10 };
    const measures: Measures = [
      ["From start to complete output", "output", "s", linear],
      ["CPU at the start", "startCpu", "s", linear],
      ["One edit, until its file changes", "edit", "s", linear],
      ["One edit, CPU", "editCpu", "s", linear],
      ["Peak memory", "peak", "MB", linear],
    ];
    return [table(`Fluentd reloader, ${large} namespaces`, measures, figures, `At ${small}`)];
  });
