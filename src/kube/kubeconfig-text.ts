import { formatYaml } from "./yaml.ts";

export interface KubeconfigContent {
  readonly server: string;
  readonly clusterName: string;
  readonly userName: string;
  readonly contextName: string;
  /** The server's authority, and the user's certificate and key, in PEM. */
  readonly authority: string;
  readonly certificate: string;
  readonly key: string;
}

/** A kubeconfig with one context, which refers to no other file. */
export function kubeconfigText(content: KubeconfigContent): string {
  const { server, clusterName, userName, contextName, authority, certificate, key } = content;
  const inline = (pem: string): string => Buffer.from(pem).toString("base64");
  return formatYaml({
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: clusterName, cluster: { server, "certificate-authority-data": inline(authority) } }],
    users: [
      { name: userName, user: { "client-certificate-data": inline(certificate), "client-key-data": inline(key) } },
    ],
    contexts: [{ name: contextName, context: { cluster: clusterName, user: userName } }],
    "current-context": contextName,
  });
}
