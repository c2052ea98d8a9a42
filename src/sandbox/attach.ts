// The handle on a running cluster. It keeps nothing of its own, so any number of processes can each hold one.
import { randomBytes } from "node:crypto";
import { resolve } from "node:path";
import { Client } from "../kube/client.ts";
import { loadConnection } from "../kube/connection.ts";
import { AUDIT_LOG, AUDITED_GROUP, AuditLog } from "./audit.ts";
import type { Cluster } from "./cluster-api.ts";
import { untilApiServerIsReady } from "./control-plane.ts";
import { writeKubeconfig } from "./credentials.ts";
import { importImage, loadImage, STANDARD_IMAGES } from "./images.ts";
import { LOOPBACK, NODE_ADDRESS } from "./network.ts";
import { inNetworkOf } from "./node/namespaces.ts";
import type { FetchContext } from "./programs/source.ts";
import { Site } from "./site.ts";
import { addVolume } from "./storage.ts";

export interface ClusterRecord {
  readonly directory: string;
  readonly kubeconfig: string;
  /** The API server's port on the host's loopback, and on the node's. */
  readonly port: number;
  readonly insidePort: number;
  /** A process in the node's namespaces, if there is a node. */
  readonly nodePid?: number;
}

/** Stopping this handle leaves the cluster running. */
export async function attachCluster(record: ClusterRecord, context: FetchContext): Promise<Cluster> {
  const { directory, kubeconfig, nodePid } = record;
  const site = new Site(directory, nodePid !== undefined, context.signal);
  const client = Client.connect(await loadConnection({ kubeconfig }));
  const audit = new AuditLog(site.path(AUDIT_LOG));
  return {
    client,
    kubeconfig,
    directory,
    hasNode: site.hasNode,
    async createIdentity(user) {
      const subject = { commonName: user, organizations: [AUDITED_GROUP] };
      const name = `identities/${randomBytes(6).toString("hex")}`;
      return {
        user,
        kubeconfig: await writeKubeconfig(site, name, subject, record.port),
        insideKubeconfig: await writeKubeconfig(site, `${name}-inside`, subject, record.insidePort),
      };
    },
    requestsOf: (user) => audit.requestsOf(user),
    image: async (image) => loadImage(site, typeof image === "string" ? await STANDARD_IMAGES[image](context) : image),
    async importImage(archive) {
      if (!site.hasNode) throw new Error("This cluster has no node to import an image into.");
      await importImage(site, resolve(archive));
    },
    exposeHostPort: async (port) =>
      site.hasNode ? { host: NODE_ADDRESS, port: await site.expose(NODE_ADDRESS, port) } : { host: LOOPBACK, port },
    forward: ({ host, port }) => site.forward({ host, port }),
    inside: (command) => (nodePid === undefined ? [...command] : inNetworkOf(nodePid, command)),
    async addVolumes(count) {
      await Promise.all(Array.from({ length: count }, () => addVolume(site, client)));
    },
    async restartApiServer() {
      await site.inner("restart", "kube-apiserver");
      await untilApiServerIsReady(site, client);
    },
    stop: async () => client.close(),
  };
}
