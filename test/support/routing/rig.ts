// The operator, its collectors and some teams on a real node.
import { TelemetryGateway } from "../../../src/features/routing/api/gateway.ts";
import { GATEWAY_NAME, type Role } from "../../../src/features/routing/api/names.ts";
import { TelemetryRoute } from "../../../src/features/routing/api/route.ts";
import { labelsOf } from "../../../src/features/routing/fleet/observed.ts";
import { routingFeature } from "../../../src/features/routing/index.ts";
import { PIPELINE_KINDS } from "../../../src/features/routing/pipelines/kinds.ts";
import type { ListOptions } from "../../../src/kube/client.ts";
import {
  ClusterRole,
  ClusterRoleBinding,
  DaemonSet,
  Deployment,
  Namespace,
  Pod,
  Secret,
} from "../../../src/kube/kinds.ts";
import { type AnyObject, isKind, type Kind } from "../../../src/kube/objects.ts";
import { formatSelector, fromLabels } from "../../../src/kube/selectors.ts";
import { pause } from "../../../src/kube/time.ts";
import type { Cluster } from "../../../src/sandbox/cluster-api.ts";
import { untilCondition } from "../objects.ts";
import { installCrdsOf, type Operator, type OperatorOptions, prepareOperator } from "../operator.ts";
import { type OtlpBackend, startOtlpBackend } from "../otlp-backend.ts";
import { SETTINGS } from "./objects.ts";
import { otlpRequest } from "./requests.ts";
import type { Sender } from "./sender.ts";

const CLUSTER_SCOPED: readonly Kind[] = [TelemetryGateway, ...Object.values(PIPELINE_KINDS)];
const KINDS: readonly Kind[] = [...CLUSTER_SCOPED, TelemetryRoute, Secret];

const QUICK = { gatewayDebounce: "300ms", gatewayMinInterval: "1s", gatewayProbeInterval: "500ms" };

export interface Backend extends OtlpBackend {
  /** As Pods reach it. */
  readonly url: string;
  /** Sorted. */
  names(pattern?: RegExp): string[];
}

export class Rig {
  readonly operator: Operator;
  readonly #cluster: Cluster;
  readonly #namespaces: readonly string[];
  readonly #backends: OtlpBackend[] = [];

  private constructor(cluster: Cluster, operator: Operator, namespaces: readonly string[]) {
    this.#cluster = cluster;
    this.operator = operator;
    this.#namespaces = namespaces;
  }

  /** The operator is not started yet. The collectors run in the first of the namespaces, and `stop` deletes them all. */
  static async prepare(cluster: Cluster, namespaces: readonly string[], options: OperatorOptions = {}): Promise<Rig> {
    const flags = {
      controllers: "routing",
      gatewayImage: await cluster.image("collector"),
      ...QUICK,
      ...options.flags,
    };
    const operator = await prepareOperator(cluster, {
      namespace: namespaces[0],
      watch: namespaces,
      inside: true,
      ...options,
      flags,
    });
    await installCrdsOf(cluster, [routingFeature(SETTINGS)]);
    for (const kind of CLUSTER_SCOPED) await deleteAll(cluster, kind);
    return new Rig(cluster, operator, namespaces);
  }

  async apply(...objects: AnyObject[]): Promise<void> {
    for (const object of objects) await this.#cluster.client.apply(kindOf(object), object, { fieldManager: "test" });
  }

  /** Waits until the collectors run the current version of each route or pipeline, and are all ready. */
  async settled(...objects: AnyObject[]): Promise<void> {
    const { client } = this.#cluster;
    for (const object of objects)
      await untilCondition(client, kindOf(object) as typeof TelemetryRoute, object.metadata);
    if (await client.get(TelemetryGateway, { name: GATEWAY_NAME }))
      await untilCondition(client, TelemetryGateway, { name: GATEWAY_NAME });
  }

  async backend(protocol?: "http" | "grpc"): Promise<Backend> {
    const backend = await startOtlpBackend(protocol);
    this.#backends.push(backend);
    const { host, port } = await this.#cluster.exposeHostPort(backend.port);
    const names = (pattern = /./): string[] =>
      backend.items.flatMap(({ name }) => (pattern.test(name) ? [name] : [])).sort();
    return { ...backend, url: `http://${host}:${port}`, names };
  }

  /** Those of a role that are not on their way out. */
  async pods(role: Role): Promise<Pod[]> {
    const options = { namespace: this.#namespaces[0], labelSelector: formatSelector(fromLabels(labelsOf(role))) };
    return (await this.#cluster.client.list(Pod, options)).filter(({ metadata }) => !metadata.deletionTimestamp);
  }

  async podNames(...roles: Role[]): Promise<string[]> {
    return (await Promise.all(roles.map((role) => this.pods(role)))).flat().map(({ metadata }) => metadata.name);
  }

  async stop(): Promise<void> {
    const { client } = this.#cluster;
    await this.operator.stop();
    const labelSelector = "app.kubernetes.io/part-of=signalbox-telemetry";
    for (const kind of CLUSTER_SCOPED) await deleteAll(this.#cluster, kind);
    for (const kind of [ClusterRoleBinding, ClusterRole]) await deleteAll(this.#cluster, kind, { labelSelector });
    for (const namespace of this.#namespaces) {
      for (const kind of [TelemetryRoute, DaemonSet, Deployment, Pod])
        await deleteAll(this.#cluster, kind, { namespace });
      await client.delete(Namespace, { name: namespace });
    }
    for (const backend of this.#backends) backend.close();
  }
}

async function deleteAll({ client }: Cluster, kind: Kind, options: ListOptions = {}): Promise<void> {
  for (const { metadata } of await client.list(kind, options))
    await client.delete(kind, metadata, { gracePeriodSeconds: 1 });
}

function kindOf(object: AnyObject): Kind<AnyObject> {
  const kind = KINDS.find((candidate): boolean => isKind(candidate, object));
  if (!kind) throw new Error(`The rig does not know the kind ${object.kind}`);
  return kind as Kind<AnyObject>;
}

export interface LoadResult {
  /** The names of the spans that the agent accepted, sorted. Each starts with `load`. */
  readonly accepted: string[];
  /** The status of each request that it did not. */
  readonly refusals: number[];
}

/** Sends spans steadily, with no retries, for as long as the work takes. */
export async function underLoad(sender: Sender, work: () => Promise<unknown>): Promise<LoadResult> {
  const result: LoadResult = { accepted: [], refusals: [] };
  const done = new AbortController();
  const load = async (): Promise<void> => {
    for (let request = 0; !done.signal.aborted; request++) {
      const spans = Array.from({ length: 10 }, (_, i) => ({ name: `load ${request} ${i}` }));
      const status = await sender.post("traces", otlpRequest("traces", {}, spans));
      if (status === 200) result.accepted.push(...spans.map(({ name }) => name));
      else result.refusals.push(status);
      await pause(20);
    }
  };
  await Promise.all([load(), work().finally(() => done.abort())]);
  result.accepted.sort();
  return result;
}
