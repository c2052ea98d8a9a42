// The operator as a process of its own, with exactly the rights that its features declare.
import { featuresFor } from "../../src/cli/feature-flags.ts";
import { nameOf } from "../../src/cli/flags.ts";
import { parseSamples, type Sample, sumOf } from "../../src/kube/exposition.ts";
import type { PolicyRule } from "../../src/kube/generated/types.ts";
import type { JsonObject } from "../../src/kube/json.ts";
import { installCrds } from "../../src/runtime/crds/install.ts";
import type { Feature } from "../../src/runtime/feature.ts";
import { createLogger } from "../../src/runtime/log.ts";
import { rbacFor } from "../../src/runtime/rights.ts";
import { CONFIGURATION_KINDS, configurationName } from "../../src/runtime/webhook/registration.ts";
import type { AuditedRequest, Cluster } from "../../src/sandbox/cluster-api.ts";
import { grant, isWrite } from "./identity.ts";
import { freshNamespace, uniqueName } from "./objects.ts";
import { freePort, Program, SIGNALBOX } from "./program.ts";
import { eventually } from "./wait.ts";

export interface OperatorOptions {
  /** The flags that choose and shape features, by key: `{ controllers: "collector", collectorImage: "…" }`. */
  readonly flags?: Record<string, string>;
  /** Further arguments of `run`. */
  readonly args?: readonly string[];
  /** The namespaces to watch. On the shared cluster, this keeps other tests' resources out. */
  readonly watch?: readonly string[];
  /** Grants rights only inside the watched namespaces and the operator's own. */
  readonly namespacedRights?: boolean;
  /** Cluster-wide rights beyond the generated ones. */
  readonly extraRules?: readonly PolicyRule[];
  /** The operator's own namespace. A fresh one by default; replicas must share theirs. */
  readonly namespace?: string;
  readonly webhooks?: boolean;
  /** Runs it in the node's network, where Pods and Services are reachable but the host's loopback is not. */
  readonly inside?: boolean;
  readonly environment?: NodeJS.ProcessEnv;
  /** Another program than `signalbox run`, with the features that it has built in. */
  readonly custom?: { readonly command: readonly string[]; readonly features: readonly Feature[] };
  /** Another kubeconfig, made from the path of the one for its identity. */
  rewriteKubeconfig?(path: string): Promise<string>;
}

/** Installs CRDs as an administrator would, ahead of any operator. */
export async function installCrdsOf({ client }: Cluster, features: readonly Feature[]): Promise<void> {
  await installCrds(
    features.flatMap(({ resources }) => resources),
    { client, log: createLogger("silent"), mode: "true" },
  );
}

export class Operator {
  readonly user: string;
  readonly namespace: string;
  /** The current process, or the last. */
  program!: Program;
  readonly #cluster: Cluster;
  readonly #options: OperatorOptions;
  readonly #features: readonly Feature[];
  readonly #command: readonly string[];
  #requestsBeforeStart = 0;
  #metricsPort: number | undefined;

  constructor(
    cluster: Cluster,
    options: OperatorOptions,
    features: readonly Feature[],
    user: string,
    namespace: string,
    command: readonly string[],
  ) {
    this.#cluster = cluster;
    this.#options = options;
    this.#features = features;
    this.user = user;
    this.namespace = namespace;
    this.#command = command;
  }

  get logs(): JsonObject[] {
    return this.program.lines.filter((line) => line.startsWith("{")).map((line) => JSON.parse(line));
  }

  /** Starts a process without waiting for it. */
  async launch(args: readonly string[] = []): Promise<void> {
    this.#requestsBeforeStart = (await this.#cluster.requestsOf(this.user)).length;
    this.#metricsPort = undefined;
    this.program = new Program([...this.#command, ...args], this.#options.environment);
  }

  /** Resolves once its controllers have listed their resources. */
  async start(args: readonly string[] = []): Promise<this> {
    await this.launch(args);
    await eventually(() => {
      if (this.program.isRunning && !this.logs.some(({ msg }) => msg === "started"))
        throw new Error(`It has not started:\n${this.program.output}`);
    });
    if (!this.program.isRunning) throw new Error(`The operator exited:\n${this.program.output}`);
    return this;
  }

  async restart(signal: NodeJS.Signals = "SIGTERM"): Promise<this> {
    await this.program.stop(signal);
    return this.start();
  }

  /** Ends the process, and removes the webhooks that would otherwise get in later tests' way. */
  async stop(): Promise<void> {
    await this.program?.stop();
    if (!this.#options.webhooks) return;
    for (const webhook of this.#features.flatMap(({ webhooks = [] }) => webhooks)) {
      await this.#cluster.client.delete(CONFIGURATION_KINDS[webhook.type], { name: configurationName(webhook) });
    }
    await installCrdsOf(this.#cluster, this.#features);
  }

  /** What the API server has seen of it since its last start. */
  async requests(): Promise<AuditedRequest[]> {
    return (await this.#cluster.requestsOf(this.user)).slice(this.#requestsBeforeStart);
  }

  /** Its writes since its last start, each as `patch deployments shop/api`. */
  async writes(): Promise<string[]> {
    return (await this.requests())
      .filter(isWrite)
      .map(({ verb, resource, namespace, name }) => `${verb} ${resource} ${namespace ?? ""}/${name ?? ""}`);
  }

  /** The host's port for one of its servers, such as `metrics`. */
  async portOf(server: string): Promise<number> {
    const port = Number(this.logs.find((entry) => entry.server === server)?.port);
    if (!port) throw new Error(`It has no ${server} server:\n${this.program.output}`);
    return this.#options.inside ? this.#cluster.forward({ host: "127.0.0.1", port }) : port;
  }

  async metrics(): Promise<Sample[]> {
    this.#metricsPort ??= await this.portOf("metrics");
    return parseSamples(await (await fetch(`http://127.0.0.1:${this.#metricsPort}/metrics`)).text());
  }

  /** Waits until no pass is queued or under way, after at least this many passes since its last start. */
  idle(leastPasses = 0): Promise<void> {
    return eventually(async () => {
      const samples = await this.metrics();
      const pending = sumOf(samples, "workqueue_depth") + sumOf(samples, "controller_runtime_active_workers");
      const passes = sumOf(samples, "controller_runtime_reconcile_total");
      if (pending > 0 || passes < leastPasses) throw new Error(`${pending} passes are pending, after ${passes}`);
    });
  }
}

async function webhookArgs(cluster: Cluster, inside: boolean): Promise<string[]> {
  const port = await freePort();
  const reached = inside ? { host: "127.0.0.1", port } : await cluster.exposeHostPort(port);
  return [`--webhook-bind-address=127.0.0.1:${port}`, `--webhook-url=https://${reached.host}:${reached.port}`];
}

/** Makes an identity with the generated RBAC, but starts nothing. */
export async function prepareOperator(cluster: Cluster, options: OperatorOptions = {}): Promise<Operator> {
  const { flags = {}, args = [], watch = [], custom, inside = false, webhooks = false } = options;
  const namespace = options.namespace ?? (await freshNamespace(cluster.client, "operator"));
  const features = custom?.features ?? (await featuresFor(flags, namespace));
  const identity = await cluster.createIdentity(uniqueName("signalbox"));
  const rights = rbacFor(features, {
    webhooks,
    installCrds: !args.includes("--install-crds=false"),
    namespaceSelector: args.some((arg) => arg.startsWith("--watch-namespace-selector")),
  });
  await grant(cluster, identity.user, rights.own, namespace);
  if (options.namespacedRights)
    for (const watched of watch) await grant(cluster, identity.user, rights.watched, watched);
  else await grant(cluster, identity.user, [...rights.watched, ...rights.cluster, ...(options.extraRules ?? [])]);

  const kubeconfig = inside ? identity.insideKubeconfig : identity.kubeconfig;
  const command = [
    ...(custom?.command ?? [...SIGNALBOX, "run"]),
    `--kubeconfig=${(await options.rewriteKubeconfig?.(kubeconfig)) ?? kubeconfig}`,
    `--namespace=${namespace}`,
    "--metrics-bind-address=127.0.0.1:0",
    "--health-probe-bind-address=127.0.0.1:0",
    ...(watch.length > 0 ? [`--watch-namespaces=${watch}`] : []),
    ...(webhooks ? await webhookArgs(cluster, inside) : []),
    ...Object.entries(flags).map(([key, value]) => `--${nameOf(key)}=${value}`),
    ...args,
  ];
  return new Operator(cluster, options, features, identity.user, namespace, inside ? cluster.inside(command) : command);
}

/** Runs the built program, so `npm run build` must come first. */
export async function startOperator(cluster: Cluster, options: OperatorOptions = {}): Promise<Operator> {
  return (await prepareOperator(cluster, options)).start();
}
