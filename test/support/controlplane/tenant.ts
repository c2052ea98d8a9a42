// A nested control plane as its users see it.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { NestedControlPlane } from "../../../src/features/controlplane/api/control-plane.ts";
import { API_PORT } from "../../../src/features/controlplane/api/names.ts";
import { Client } from "../../../src/kube/client.ts";
import { type Connection, loadConnection } from "../../../src/kube/connection.ts";
import { ConfigMap, Pod, Service } from "../../../src/kube/kinds.ts";
import { manifest } from "../../../src/kube/objects.ts";
import { pause } from "../../../src/kube/time.ts";
import type { Cluster } from "../../../src/sandbox/cluster-api.ts";
import { execute } from "../../../src/sandbox/execute.ts";
import { mustGet, uniqueName } from "../objects.ts";
import { SIGNALBOX } from "../program.ts";
import { eventually } from "../wait.ts";

export interface TenantKey {
  readonly namespace: string;
  readonly name: string;
}

/** Runs one of the commands that take a control plane's name, and resolves to what it prints. */
export function signalbox(
  cluster: Cluster,
  command: string,
  { namespace, name }: TenantKey,
  ...args: string[]
): Promise<string> {
  return execute([...SIGNALBOX, command, name, "-n", namespace, `--kubeconfig=${cluster.kubeconfig}`, ...args]);
}

/** Saves what `signalbox kubeconfig` prints, and resolves to the file's path. */
export async function saveKubeconfig(cluster: Cluster, key: TenantKey, ...args: string[]): Promise<string> {
  const path = join(cluster.directory, uniqueName("kubeconfig"));
  await writeFile(path, await signalbox(cluster, "kubeconfig", key, ...args));
  return path;
}

export interface Administrator {
  readonly connection: Connection;
  readonly port: number;
  readonly client: Client;
}

/** The tenant's administrator, through a port forwarded to its Service. */
export async function administratorOf(cluster: Cluster, key: TenantKey): Promise<Administrator> {
  const { spec } = await mustGet(cluster.client, Service, { namespace: key.namespace, name: `${key.name}-apiserver` });
  const port = await cluster.forward({ host: spec?.clusterIP ?? "", port: API_PORT });
  const connection = await loadConnection({
    kubeconfig: await saveKubeconfig(cluster, key, `--server=https://127.0.0.1:${port}`),
  });
  return { connection, port, client: Client.connect(connection) };
}

export async function configMapNames(tenant: Client): Promise<string[]> {
  const maps = await tenant.list(ConfigMap, {
    namespace: "default",
    metadataOnly: true,
    signal: AbortSignal.timeout(15_000),
  });
  return maps.map(({ metadata }) => metadata.name);
}

/** Creates ConfigMaps one after another, and remembers each that the API server acknowledged. */
export class SteadyWriter {
  readonly acknowledged: string[] = [];
  readonly #stop = new AbortController();
  readonly #running: Promise<void>;

  constructor(tenant: Client) {
    this.#running = this.#write(tenant);
  }

  async #write(tenant: Client): Promise<void> {
    const prefix = uniqueName("write");
    for (let serial = 0; !this.#stop.signal.aborted; serial += 1) {
      const name = `${prefix}-${serial}`;
      const map = manifest(ConfigMap, { metadata: { namespace: "default", name } });
      await tenant.create(ConfigMap, map, { signal: AbortSignal.timeout(10_000) }).then(
        () => this.acknowledged.push(name),
        () => undefined,
      );
      await pause(100, this.#stop.signal);
    }
  }

  /** Resolves once some more writes have succeeded. */
  async progress(): Promise<void> {
    const goal = this.acknowledged.length + 5;
    await eventually(() => {
      if (this.acknowledged.length < goal) throw new Error("No writes get through.");
    });
  }

  stop(): Promise<void> {
    this.#stop.abort();
    return this.#running;
  }
}

/** For a failed test: each control plane's conditions, and the end of the log of each Pod that is not ready. */
export async function diagnosis({ client }: Cluster): Promise<string> {
  const lines = (await client.list(NestedControlPlane)).map(
    ({ metadata, status }) => `${metadata.name}: ${JSON.stringify(status)}`,
  );
  for (const { metadata, status } of await client.list(Pod)) {
    const [container] = status?.containerStatuses ?? [];
    lines.push(`${metadata.name}: ${status?.phase}, ready ${container?.ready}, ${container?.restartCount} restarts`);
    if (container?.ready) continue;
    lines.push(JSON.stringify(status?.initContainerStatuses?.map(({ state }) => state) ?? container?.state));
    const path = `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}/log?tailLines=15`;
    lines.push(await client.text({ method: "GET", path }).catch(String));
  }
  return lines.join("\n");
}
