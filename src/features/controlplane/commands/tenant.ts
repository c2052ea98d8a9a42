// What the commands that work on one control plane start from.
import type { Client } from "../../../kube/client.ts";
import type { Connection } from "../../../kube/connection.ts";
import { Secret } from "../../../kube/kinds.ts";
import { type KubeObject, keyOf } from "../../../kube/objects.ts";
import { secretText } from "../../../kube/secrets.ts";
import { formatYaml, parseYaml } from "../../../kube/yaml.ts";
import { NestedControlPlane } from "../api/control-plane.ts";
import { type SecretRole, secretName, type Tenant } from "../api/names.ts";
import { KUBECONFIG_KEY } from "../pki.ts";

export interface Session {
  readonly connection: Connection;
  readonly client: Client;
  readonly signal: AbortSignal;
  progress(message: string): void;
}

export interface FoundTenant extends Tenant {
  readonly controlPlane: KubeObject;
}

/** `name` is that of the control plane, or else of its cluster. */
export async function findTenant({ client }: Session, namespace: string, name: string): Promise<FoundTenant> {
  const all = await client.list(NestedControlPlane, { namespace });
  const tenants = all.map((controlPlane) => {
    // Another operator's control plane has no name in its status, and is named after the Cluster that owns it.
    const owner = controlPlane.metadata.ownerReferences?.find(({ kind }) => kind === "Cluster");
    return {
      namespace,
      controlPlane,
      clusterName: controlPlane.status?.clusterName ?? owner?.name ?? controlPlane.metadata.name,
    };
  });
  const found =
    tenants.find(({ controlPlane }) => controlPlane.metadata.name === name) ??
    tenants.find(({ clusterName }) => clusterName === name);
  if (found) return found;
  const names = all.map(({ metadata }) => metadata.name).join(", ");
  const hint = names ? `That namespace has ${names}.` : "Name its namespace with -n.";
  throw new Error(`There is no NestedControlPlane ${keyOf({ namespace, name })}. ${hint}`);
}

export async function tenantSecret({ client }: Session, tenant: Tenant, role: SecretRole): Promise<Secret> {
  const key = { namespace: tenant.namespace, name: secretName(tenant, role) };
  const secret = await client.get(Secret, key);
  if (!secret)
    throw new Error(`Secret ${keyOf(key)} does not exist yet. The control plane's Ready condition says why.`);
  return secret;
}

/** The administrator's kubeconfig, pointed at another server if one is given. */
export async function tenantKubeconfig(session: Session, tenant: Tenant, server?: string): Promise<string> {
  const secret = await tenantSecret(session, tenant, "kubeconfig");
  const text = secretText(secret, KUBECONFIG_KEY);
  if (!text)
    throw new Error(`Secret ${keyOf(secret.metadata)} has no key "${KUBECONFIG_KEY}". Delete it to have one issued.`);
  if (!server) return text;
  const config = parseYaml(text) as { clusters?: { cluster: object }[] };
  // Every serving certificate has this name, whatever address leads to it.
  const clusters = config.clusters?.map((entry) => ({
    ...entry,
    cluster: { ...entry.cluster, server, "tls-server-name": "kubernetes" },
  }));
  return formatYaml({ ...config, clusters });
}
