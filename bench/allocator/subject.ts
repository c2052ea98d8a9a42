// One allocator under measurement, ours or the peer, asked only what both can answer.
import { mkdtemp, writeFile } from "node:fs/promises";
import { Agent, get } from "node:http";
import { join } from "node:path";
import { pause } from "../../src/kube/time.ts";
import { readBody } from "../../src/kube/transport.ts";
import { formatYaml } from "../../src/kube/yaml.ts";
import type { Cluster } from "../../src/sandbox/cluster-api.ts";
import { type TargetGroup, targetsPath } from "../../test/support/allocator/api.ts";
import { inParallel } from "../../test/support/objects.ts";
import { freePort, Program } from "../../test/support/program.ts";
import { cpuSeconds } from "../harness/process.ts";
import type { Workload } from "./workload.ts";

const PATIENCE_MS = 180_000;

/** The collector of each `job address`. */
export type Owners = ReadonlyMap<string, string>;

export class Subject {
  readonly program: Program;
  readonly startedAt = performance.now();
  readonly #port: number;
  readonly #workload: Workload;
  readonly #agent = new Agent({ keepAlive: true });

  private constructor(command: readonly string[], port: number, workload: Workload) {
    this.program = new Program(command);
    this.#port = port;
    this.#workload = workload;
  }

  static async start(command: readonly string[], cluster: Cluster, workload: Workload): Promise<Subject> {
    const [file, port] = [join(await mkdtemp(join(cluster.directory, "allocator-")), "config.yaml"), await freePort()];
    await writeFile(file, formatYaml(workload.config));
    const flags = [
      `--config-file=${file}`,
      `--kubeconfig-path=${cluster.kubeconfig}`,
      `--listen-addr=127.0.0.1:${port}`,
    ];
    return new Subject([...command, ...flags], port, workload);
  }

  get cpu(): number {
    return cpuSeconds(this.program.pid);
  }

  /** Asks until the answer passes the test. */
  async until(path: string, test: (body: string) => boolean, everyMs: number): Promise<void> {
    const deadline = performance.now() + PATIENCE_MS;
    while (!test(await this.#get(path).catch(() => ""))) {
      if (!this.program.isRunning || performance.now() > deadline) {
        throw new Error(`${path} never gave the answer expected:\n${this.program.lines.slice(-10).join("\n")}`);
      }
      await pause(everyMs);
    }
  }

  /** Waits until every job has been served with all of its targets assigned. */
  async untilComplete(): Promise<void> {
    const { jobs, targetsPerJob } = this.#workload;
    for (const job of jobs)
      await this.until(targetsPath(job), (body) => body.split('"__address__"').length - 1 === targetsPerJob, 50);
  }

  /** What all collectors ask every 30 s. @throws unless every target is served exactly once. */
  async round(collectors: readonly string[]): Promise<Owners> {
    const { jobs, targetsPerJob } = this.#workload;
    const owners = new Map<string, string>();
    let served = 0;
    await inParallel(collectors, async (collector) => {
      await this.#get("/scrape_configs");
      for (const job of jobs) {
        const groups: TargetGroup[] = JSON.parse(await this.#get(targetsPath(job, collector)));
        for (const { targets } of groups) owners.set(`${job} ${targets}`, collector);
        served += groups.length;
      }
    });
    const expected = jobs.length * targetsPerJob;
    if (served !== expected || owners.size !== expected) {
      throw new Error(`A round served ${owners.size} of ${expected} targets, ${served} times in all.`);
    }
    return owners;
  }

  async stop(): Promise<void> {
    this.#agent.destroy();
    await this.program.stop("SIGKILL");
  }

  #get(path: string): Promise<string> {
    return new Promise((resolve, reject) => {
      get({ host: "127.0.0.1", port: this.#port, path, agent: this.#agent }, (response) => {
        readBody(response).then(
          (body) => (response.statusCode === 200 ? resolve(body) : reject(new Error(body))),
          reject,
        );
      }).on("error", reject);
    });
  }
}
