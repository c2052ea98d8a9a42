// Starts a throwaway Kubernetes cluster made of the real programs.
import { tmpdir } from "node:os";
import type { Client } from "../kube/client.ts";
import { messageOf } from "../kube/errors.ts";
import { ServiceAccount } from "../kube/kinds.ts";
import { attachCluster, type ClusterRecord } from "./attach.ts";
import type { Cluster, ClusterOptions } from "./cluster-api.ts";
import { ADMINISTRATOR, startApiServer, startControllerManager, untilApiServerIsReady } from "./control-plane.ts";
import { writeAuthority, writeKubeconfig } from "./credentials.ts";
import { freePort, LOOPBACK } from "./network.ts";
import { linkPrograms, NODE_PROGRAMS, startContainerRuntime, startNode } from "./node/daemons.ts";
import { createNamespaces, nodeObstacle } from "./node/namespaces.ts";
import { openSite } from "./open-site.ts";
import { supervisorCommand } from "./package-files.ts";
import { programPaths } from "./programs/index.ts";
import type { Site } from "./site.ts";
import { createStorageClass } from "./storage.ts";

const NODE_API_PORT = 6443;

export interface OwnCluster extends Cluster {
  /** With this, other processes can attach to the cluster. */
  readonly record: ClusterRecord;
}

async function startPrograms(site: Site, client: Client, port: number, options: ClusterOptions): Promise<void> {
  await startApiServer(site, port, options);
  if (site.hasNode) await startContainerRuntime(site);
  await untilApiServerIsReady(site, client);
  await createStorageClass(client);
  if (options.controllerManager === false) return;
  await startControllerManager(site, port, options);
  if (site.hasNode) await startNode(site, client, port);
  const account = { namespace: "default", name: "default" };
  await site.until("the controller manager", async () => (await client.get(ServiceAccount, account)) !== undefined);
}

async function boot(options: ClusterOptions, nodePrograms?: Record<string, string>): Promise<OwnCluster> {
  options.progress?.(nodePrograms ? "Starting Kubernetes with one node" : "Starting the Kubernetes control plane");
  const { site, defer, stop } = await openSite({ ...options, hasNode: nodePrograms !== undefined });
  try {
    await linkPrograms(site, nodePrograms ?? {});
    const nodePid = site.hasNode ? await createNamespaces(site) : undefined;
    const insidePort = site.hasNode ? NODE_API_PORT : await freePort();
    const port = site.hasNode ? await site.forward({ host: LOOPBACK, port: insidePort }) : insidePort;
    await writeAuthority(site);
    const kubeconfig = await writeKubeconfig(site, "admin", ADMINISTRATOR, port);
    const record = { directory: site.directory, kubeconfig, port, insidePort, nodePid };
    const cluster = await attachCluster(record, options);
    defer(cluster.stop);
    await startPrograms(site, cluster.client, insidePort, options);
    return { ...cluster, record, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function bootWithNode(options: ClusterOptions): Promise<OwnCluster> {
  if (options.controllerManager === false) throw new Error("a node needs the controller manager");
  const obstacle = await nodeObstacle([`${tmpdir()}/`, ...supervisorCommand()], options.environment);
  if (obstacle) throw new Error(obstacle);
  return boot(options, await programPaths(NODE_PROGRAMS, options));
}

/** Fetches what it needs, and resolves once the cluster is ready. Its programs end when this process does. */
export async function startCluster(options: ClusterOptions): Promise<OwnCluster> {
  await programPaths(["etcd", "kube-apiserver"], options);
  if (options.node === "off") return boot(options);
  try {
    return await bootWithNode(options);
  } catch (cause) {
    options.signal?.throwIfAborted();
    if (options.node === "required") throw new Error(`No node can run here: ${messageOf(cause)}`, { cause });
    options.progress?.(`No node can run here, so no Pod will: ${messageOf(cause).split("\n")[0]}`);
    return boot(options);
  }
}
