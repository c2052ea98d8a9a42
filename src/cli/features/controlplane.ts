import { type Flag, text, valueFlag } from "../flags.ts";
import { defineWiring } from "../wiring.ts";

function version(help: string, fallback: string): Flag<string> {
  return valueFlag("<version>", help, fallback, (value) => {
    if (!/^v?\d+\.\d+\.\d+$/.test(value)) throw new Error(`expected a version such as ${fallback}`);
    return value.replace(/^v/, "");
  });
}

const image = (program: string, fallback: string): Flag<string> =>
  text(`The image of tenants' ${program}; {version} stands for its version`, fallback);

export const controlPlaneWiring = defineWiring({
  name: "controlplane",
  kinds: ["NestedControlPlane", "NestedEtcd", "NestedAPIServer", "NestedControllerManager", "NestedCluster"],
  flags: {
    tenantKubernetesVersion: version("The Kubernetes version of new control planes that name none", "1.34.3"),
    tenantEtcdVersion: version("The etcd version of new control planes that name none", "3.6.5"),
    etcdImage: image("etcd", "registry.k8s.io/etcd:{version}-0"),
    kubeApiserverImage: image("kube-apiserver", "registry.k8s.io/kube-apiserver:v{version}"),
    kubeControllerManagerImage: image("kube-controller-manager", "registry.k8s.io/kube-controller-manager:v{version}"),
  },
  async load(values, policy) {
    const { controlPlaneFeature } = await import("../../features/controlplane/index.ts");
    return controlPlaneFeature({
      policy,
      images: {
        etcd: policy.mirrored(values.etcdImage),
        apiserver: policy.mirrored(values.kubeApiserverImage),
        controllerManager: policy.mirrored(values.kubeControllerManagerImage),
      },
      defaultVersions: { kubernetes: values.tenantKubernetesVersion, etcd: values.tenantEtcdVersion },
    });
  },
});
