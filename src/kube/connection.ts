import { readFile } from "node:fs/promises";
import type { Agent, RequestOptions } from "node:https";
import { isIPv6 } from "node:net";

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

export interface Credentials {
  readonly headers?: Record<string, string>;
  readonly tls?: Pick<RequestOptions, "ca" | "cert" | "key" | "rejectUnauthorized" | "servername">;
  /** Set when the kubeconfig names a proxy. */
  readonly agent?: Agent;
}

export interface Connection {
  readonly server: string;
  /** The Pod's namespace, when this process runs in one. */
  readonly podNamespace?: string;
  /** The namespace of the kubeconfig's current context. */
  readonly contextNamespace?: string;
  /** Called again every minute and after a 401, so that rotated tokens are picked up. */
  credentials(): Promise<Credentials>;
}

export interface ConnectionSource {
  /** A path. Without it: `KUBECONFIG`, else the Pod's service account, else `~/.kube/config`. */
  readonly kubeconfig?: string;
  readonly environment?: NodeJS.ProcessEnv;
}

export async function loadConnection({ kubeconfig, environment = {} }: ConnectionSource): Promise<Connection> {
  const { KUBECONFIG, KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = "443" } = environment;
  if (!kubeconfig && !KUBECONFIG && host) return inPod(`https://${isIPv6(host) ? `[${host}]` : host}:${port}`);
  const { fromKubeconfig } = await import("./kubeconfig.ts");
  return fromKubeconfig(kubeconfig ?? KUBECONFIG);
}

async function inPod(server: string): Promise<Connection> {
  const read = (file: string): Promise<string> => readFile(`${SERVICE_ACCOUNT}/${file}`, "utf8");
  return {
    server,
    podNamespace: (await read("namespace")).trim(),
    credentials: async () => ({
      headers: { authorization: `Bearer ${(await read("token")).trim()}` },
      tls: { ca: await read("ca.crt") },
    }),
  };
}
