// From `kubectl apply` to a tenant's first `kubectl get ns`, against the same programs started by hand on the same node.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { NestedControlPlane } from "../../src/features/controlplane/api/control-plane.ts";
import { Pod, Secret } from "../../src/kube/kinds.ts";
import { manifest } from "../../src/kube/objects.ts";
import { secretText } from "../../src/kube/secrets.ts";
import { pause } from "../../src/kube/time.ts";
import { startCluster } from "../../src/sandbox/cluster.ts";
import type { Cluster } from "../../src/sandbox/cluster-api.ts";
import { execute } from "../../src/sandbox/execute.ts";
import { NODE_ADDRESS } from "../../src/sandbox/network.ts";
import { KUBERNETES_VERSION } from "../../src/sandbox/programs/catalog.ts";
import { loadTenantImages } from "../../test/support/controlplane/images.ts";
import { freshNamespace } from "../../test/support/objects.ts";
import { startOperator } from "../../test/support/operator.ts";
import { program } from "../../test/support/programs.ts";
import { eventually } from "../../test/support/wait.ts";
import { median } from "../harness/process.ts";
import type { Suite } from "../harness/suite.ts";
import { prepareByHand } from "./by-hand.ts";

const ROUNDS = 5;
const POLL_MS = 200;
const PATIENCE_MS = 180_000;

async function kubectl(cluster: Cluster, kubeconfig: string, ...args: string[]): Promise<string[]> {
  return [await program("kubectl"), `--kubeconfig=${kubeconfig}`, `--cache-dir=${cluster.directory}/kubectl`, ...args];
}

/** Seconds from `start` until kubectl lists the namespaces. `kubeconfig` gives undefined while there is none. */
async function secondsToServe(
  cluster: Cluster,
  start: () => Promise<unknown>,
  kubeconfig: () => Promise<string | undefined>,
): Promise<number> {
  const startedAt = performance.now();
  await start();
  for (let path: string | undefined; performance.now() - startedAt < PATIENCE_MS; await pause(POLL_MS)) {
    path ??= await kubeconfig();
    if (!path) continue;
    const command = cluster.inside(await kubectl(cluster, path, "get", "ns", "--request-timeout=5s"));
    if ((await execute(command).catch(() => "")).includes("kube-system")) return (performance.now() - startedAt) / 1000;
  }
  throw new Error("The control plane never answered.");
}

async function byHand(cluster: Cluster): Promise<number> {
  const { start, stop, kubeconfig } = await prepareByHand(cluster, KUBERNETES_VERSION);
  return secondsToServe(cluster, start, async () => kubeconfig).finally(stop);
}

async function nested(cluster: Cluster): Promise<number> {
  const { client } = cluster;
  const metadata = { namespace: await freshNamespace(client, "tenant"), name: "tenant" };
  const service = { type: "NodePort", host: NODE_ADDRESS } as const;
  const file = join(cluster.directory, `${metadata.namespace}.json`);
  await writeFile(
    file,
    JSON.stringify(manifest(NestedControlPlane, { metadata, spec: { components: { apiserver: { service } } } })),
  );
  const kubeconfig = async (): Promise<string | undefined> => {
    const text = secretText(await client.get(Secret, { ...metadata, name: "tenant-kubeconfig" }), "value");
    if (!text?.includes(NODE_ADDRESS)) return undefined;
    await writeFile(`${file}.kubeconfig`, text);
    return `${file}.kubeconfig`;
  };
  const apply = await kubectl(cluster, cluster.kubeconfig, "apply", "-f", file);
  const seconds = await secondsToServe(cluster, () => execute(apply), kubeconfig);
  await client.delete(NestedControlPlane, metadata);
  await eventually(async () => {
    if ((await client.list(Pod, { namespace: metadata.namespace })).length > 0)
      throw new Error("The tenant's Pods remain.");
  });
  return seconds;
}

export const run: Suite = async ({ scaled, progress }) => {
  const cluster = await startCluster({ environment: process.env, node: "required", progress });
  try {
    const rounds = scaled(ROUNDS);
    const flags = await loadTenantImages(cluster, [KUBERNETES_VERSION]);
    await cluster.addVolumes(rounds);
    const operator = await startOperator(cluster, { flags, inside: true });
    const [ours, theirs]: [number[], number[]] = [[], []];
    for (let round = 1; round <= rounds; round += 1) {
      theirs.push(await byHand(cluster));
      ours.push(await nested(cluster));
      progress(`round ${round}: ${ours.at(-1)?.toFixed(1)} s, and ${theirs.at(-1)?.toFixed(1)} s by hand`);
    }
    await operator.stop();
    const measure = `Until the first kubectl get ns, median of ${rounds}`;
    const rows = [{ measure, unit: "s", ours: median(ours), peer: median(theirs), target: { ratio: 1.5 } }] as const;
    return [{ title: "A new control plane", against: "By hand", rows }];
  } finally {
    await cluster.stop();
  }
};
