// Signalbox and grafana-operator, started alike.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { featuresFor } from "../../../src/cli/feature-flags.ts";
import type { Cluster } from "../../../src/sandbox/cluster-api.ts";
import { grant } from "../identity.ts";
import { uniqueName } from "../objects.ts";
import { Operator, type OperatorOptions, prepareOperator } from "../operator.ts";
import { SIGNALBOX } from "../program.ts";

export const GRAFANA_ONLY = { controllers: "grafana" };

/** The name by which an operator calls a managed instance. */
export const serviceHost = (namespace: string, name: string): string => `${name}-service.${namespace}.svc`;

/** The start of a command line under which a system file has this text. */
export async function withFile({ directory }: Cluster, path: string, text: string): Promise<string[]> {
  const file = join(directory, uniqueName("private"));
  await writeFile(file, text);
  return ["unshare", "--map-root-user", "--mount", "sh", "-c", `mount --bind "$0" ${path} && exec "$@"`, file];
}

/** The start of a command line under which these names, and no others, lead to the loopback address. */
export function withHosts(cluster: Cluster, hosts: readonly string[]): Promise<string[]> {
  return withFile(cluster, "/etc/hosts", ["localhost", ...hosts].map((host) => `127.0.0.1 ${host}\n`).join(""));
}

export async function prepareSignalbox(
  cluster: Cluster,
  prefix: readonly string[],
  options?: OperatorOptions,
): Promise<Operator> {
  const custom = { command: [...prefix, ...SIGNALBOX, "run"], features: await featuresFor(GRAFANA_ONLY) };
  return prepareOperator(cluster, { flags: GRAFANA_ONLY, custom, ...options });
}

/** Start it with `launch`. It calls whatever a resource names, so run it where there is only a loopback network. */
export async function prepareUpstream(cluster: Cluster, prefix: readonly string[], program: string): Promise<Operator> {
  const { user, kubeconfig } = await cluster.createIdentity(uniqueName("upstream"));
  await grant(cluster, user, [{ apiGroups: ["*"], resources: ["*"], verbs: ["*"] }]);
  const flags = [
    "--max-concurrent-reconciles=16",
    "--metrics-bind-address=0",
    "--health-probe-bind-address=0",
    "--zap-log-level=error",
  ];
  return new Operator(cluster, { environment: { KUBECONFIG: kubeconfig } }, [], user, "default", [
    ...prefix,
    program,
    ...flags,
  ]);
}
