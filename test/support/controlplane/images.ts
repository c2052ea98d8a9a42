// Packs the real programs into images. Like the official ones, they have no shell.
import type { Cluster } from "../../../src/sandbox/cluster-api.ts";
import { execute } from "../../../src/sandbox/execute.ts";
import { program } from "../programs.ts";

const BIN = "/usr/local/bin";

/** Resolves to the flags that make an operator use the images, with the first version as its default. */
export async function loadTenantImages(
  cluster: Cluster,
  versions: readonly [string, ...string[]],
): Promise<Record<string, string>> {
  const [etcd, etcdctl] = [await program("etcd"), await program("etcdctl")];
  const [etcdVersion = ""] = /\d+\.\d+\.\d+/.exec(await execute([etcd, "--version"])) ?? [];
  await cluster.image({
    name: `localhost/etcd:${etcdVersion}`,
    files: { [`${BIN}/etcd`]: etcd, [`${BIN}/etcdctl`]: etcdctl },
  });
  for (const version of versions) {
    for (const name of ["kube-apiserver", "kube-controller-manager"] as const)
      await cluster.image({
        name: `localhost/${name}:${version}`,
        files: { [`${BIN}/${name}`]: await program(name, version) },
      });
  }
  return {
    controllers: "controlplane",
    tenantEtcdVersion: etcdVersion,
    tenantKubernetesVersion: versions[0],
    etcdImage: "localhost/etcd:{version}",
    kubeApiserverImage: "localhost/kube-apiserver:{version}",
    kubeControllerManagerImage: "localhost/kube-controller-manager:{version}",
  };
}
