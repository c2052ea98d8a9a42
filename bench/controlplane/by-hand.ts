// The three programs of a control plane, started directly, with certificates that were made beforehand.
import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { kubeconfigText } from "../../src/kube/kubeconfig-text.ts";
import { pause } from "../../src/kube/time.ts";
import { createAuthority, createSigningKey, issueLeaf } from "../../src/pki/certificates.ts";
import type { Cluster } from "../../src/sandbox/cluster-api.ts";
import { Program } from "../../test/support/program.ts";
import { program } from "../../test/support/programs.ts";

// The node's network is the benchmark's own, so the ports are free.
const ETCD_URL = "https://127.0.0.1:22379";
const API_PORT = 26_443;
const LIFETIME_MS = 3_600_000;

export interface ByHand {
  readonly kubeconfig: string;
  start(): Promise<void>;
  stop(): Promise<void>;
}

export async function prepareByHand(cluster: Cluster, version: string): Promise<ByHand> {
  const directory = await mkdtemp(join(cluster.directory, "by-hand-"));
  const save = async (name: string, text: string): Promise<string> => {
    await writeFile(join(directory, name), text);
    return join(directory, name);
  };
  const authority = await createAuthority({ commonName: "by hand", lifetimeMs: LIFETIME_MS });
  const leaf = await issueLeaf(authority, {
    commonName: "admin",
    organizations: ["system:masters"],
    hosts: ["127.0.0.1"],
    usages: ["server", "client"],
    lifetimeMs: LIFETIME_MS,
  });
  const tokens = createSigningKey();
  const [ca, cert, key] = [
    await save("ca.crt", authority.certificate),
    await save("tls.crt", leaf.certificate),
    await save("tls.key", leaf.key),
  ];
  const [tokenPublic, tokenKey] = [await save("sa.pub", tokens.publicKey), await save("sa.key", tokens.key)];
  const names = { clusterName: "by-hand", userName: "admin", contextName: "by-hand" };
  const server = `https://127.0.0.1:${API_PORT}`;
  const kubeconfig = await save(
    "kubeconfig",
    kubeconfigText({ ...names, ...leaf, server, authority: authority.certificate }),
  );

  const etcd = [
    await program("etcd"),
    ...[`--data-dir=${directory}/etcd`, "--listen-peer-urls=http://127.0.0.1:22380"],
    ...[`--listen-client-urls=${ETCD_URL}`, `--advertise-client-urls=${ETCD_URL}`],
    ...[`--trusted-ca-file=${ca}`, `--cert-file=${cert}`, `--key-file=${key}`, "--client-cert-auth"],
  ];
  const apiServer = [
    await program("kube-apiserver", version),
    ...[`--secure-port=${API_PORT}`, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"],
    ...[`--etcd-servers=${ETCD_URL}`, `--etcd-cafile=${ca}`, `--etcd-certfile=${cert}`, `--etcd-keyfile=${key}`],
    ...[`--tls-cert-file=${cert}`, `--tls-private-key-file=${key}`, `--client-ca-file=${ca}`],
    ...[`--service-account-key-file=${tokenPublic}`, `--service-account-signing-key-file=${tokenKey}`],
    ...["--service-account-issuer=https://kubernetes.default.svc", "--service-cluster-ip-range=10.96.0.0/12"],
    ...["--authorization-mode=Node,RBAC", "--endpoint-reconciler-type=none"],
  ];
  const controllerManager = [
    await program("kube-controller-manager", version),
    ...[`--kubeconfig=${kubeconfig}`, "--secure-port=0", `--flex-volume-plugin-dir=${directory}/flex`],
    ...[`--root-ca-file=${ca}`, `--service-account-private-key-file=${tokenKey}`, "--use-service-account-credentials"],
  ];

  const running: Program[] = [];
  return {
    kubeconfig,
    async start() {
      const store = new Program(cluster.inside(etcd));
      running.push(store);
      // An API server that dials too early waits a second before it tries again.
      while (store.isRunning && !store.output.includes("serving client")) await pause(10);
      running.push(new Program(cluster.inside(apiServer)), new Program(cluster.inside(controllerManager)));
    },
    async stop() {
      await Promise.all(running.map((each) => each.stop("SIGKILL")));
    },
  };
}
