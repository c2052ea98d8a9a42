import type { Agent, RequestOptions } from "node:https";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import type { Connection } from "./connection.ts";

/** Merges kubeconfig files as kubectl does, the first to set a name winning, with every kind of authentication. */
export async function fullConnection(files: readonly string[]): Promise<Connection> {
  const parts = files.map((file) => {
    const part = new KubeConfig();
    part.loadFromFile(file);
    return part;
  });
  const config = new KubeConfig();
  config.loadFromOptions({
    clusters: parts.flatMap((part) => part.clusters),
    users: parts.flatMap((part) => part.users),
    contexts: parts.flatMap((part) => part.contexts),
    currentContext: parts.find((part) => part.currentContext)?.currentContext,
  });
  const cluster = config.getCurrentCluster();
  if (!cluster) throw new Error("its current context names no cluster. Choose one with `kubectl config use-context`.");
  return {
    server: cluster.server,
    contextNamespace: config.getContextObject(config.currentContext)?.namespace,
    async credentials() {
      const options: RequestOptions = {};
      await config.applyToHTTPSOptions(options);
      const { ca, cert, key, rejectUnauthorized, servername, auth } = options;
      const basic = auth ? { authorization: `Basic ${Buffer.from(auth).toString("base64")}` } : {};
      return {
        headers: { ...basic, ...options.headers } as Record<string, string>,
        tls: { ca, cert, key, rejectUnauthorized, servername },
        agent: cluster.proxyUrl ? (options.agent as Agent) : undefined,
      };
    },
  };
}
