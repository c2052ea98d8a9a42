import { mkdtempSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { FLUENTD_CONFIG } from "../../../src/features/fluentd/api/names.ts";
import type { Client } from "../../../src/kube/client.ts";
import type { PolicyRule } from "../../../src/kube/generated/types.ts";
import type { Cluster } from "../../../src/sandbox/cluster-api.ts";
import { grant, isWrite } from "../identity.ts";
import { applyAsUser, uniqueName } from "../objects.ts";
import { Program, SIGNALBOX } from "../program.ts";
import { eventually } from "../wait.ts";

const READ = ["get", "list", "watch"];

/** What kube-fluentd-operator's chart grants. */
export const CHART_RIGHTS: PolicyRule[] = [
  { apiGroups: [""], resources: ["configmaps", "namespaces", "pods"], verbs: READ },
  { apiGroups: [""], resources: ["namespaces"], verbs: ["patch", "update"] },
  { apiGroups: ["apiextensions.k8s.io"], resources: ["customresourcedefinitions"], verbs: ["create", ...READ] },
  { apiGroups: ["logs.vdp.vmware.com"], resources: ["fluentdconfigs"], verbs: READ },
];

export async function putConfig(client: Client, namespace: string, fluentconf: string, name = "logs"): Promise<void> {
  await applyAsUser(client, FLUENTD_CONFIG, { metadata: { namespace, name }, spec: { fluentconf } });
}

/** One node's reloader: an identity, an output folder, and a process that can be started again with other flags. */
export class NodeReloader {
  program: Program | undefined;
  readonly folder: string;
  readonly kubeconfig: string;
  readonly #cluster: Cluster;
  readonly user: string;

  private constructor(cluster: Cluster, user: string, kubeconfig: string) {
    this.#cluster = cluster;
    this.user = user;
    this.kubeconfig = kubeconfig;
    this.folder = mkdtempSync(join(cluster.directory, "fluentd-"));
  }

  static async prepare(cluster: Cluster, rights: PolicyRule[]): Promise<NodeReloader> {
    const { user, kubeconfig } = await cluster.createIdentity(uniqueName("reloader"));
    await grant(cluster, user, rights);
    return new NodeReloader(cluster, user, kubeconfig);
  }

  /** Unless the arguments give it a port, it talks to no Fluentd. */
  async launch(args: readonly string[], environment: NodeJS.ProcessEnv = {}): Promise<Program> {
    await this.stop();
    const own = [`--kubeconfig=${this.kubeconfig}`, `--output-dir=${this.folder}`, "--fluentd-rpc-port=0"];
    this.program = new Program([...SIGNALBOX, "fluentd", ...own, ...args], environment);
    return this.program;
  }

  /** Resolves once it has reviewed every namespace. */
  async start(args: readonly string[], environment: NodeJS.ProcessEnv = {}): Promise<this> {
    const program = await this.launch(["--status-spread=100ms", ...args], environment);
    await eventually(() => {
      const started = program.output.includes("The configs are compiled") && this.file("fluent.conf") !== undefined;
      if (program.isRunning && !started) throw new Error(`It has not started:\n${program.output}`);
    });
    if (!program.isRunning) throw new Error(`The reloader exited:\n${program.output}`);
    return this;
  }

  async stop(): Promise<void> {
    await this.program?.stop();
  }

  file(name: string): string | undefined {
    try {
      return readFileSync(join(this.folder, name), "utf8");
    } catch {
      return undefined;
    }
  }

  /** A namespace's rules, if the main file includes them. */
  rules(namespace: string): string | undefined {
    const name = `ns-${namespace}.conf`;
    return this.file("fluent.conf")?.includes(`@include ${name}\n`) ? this.file(name) : undefined;
  }

  /** Every write that it has tried, as `200 fluentdconfigs/status`. */
  async writes(): Promise<string[]> {
    const requests = await this.#cluster.requestsOf(this.user);
    return requests.filter(isWrite).map(({ code, resource }) => `${code} ${resource}`);
  }
}
