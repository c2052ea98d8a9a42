// Every program that the sandbox can supply, and where each comes from, in order of preference.
import { fromCollectorBuilder } from "./builder.ts";
import { COLLECTOR_VERSION } from "./collector-manifest.ts";
import { fromConda } from "./conda.ts";
import { fromDebian } from "./debian.ts";
import { fromRelease } from "./release.ts";
import { ARCH, OS, type Source } from "./source.ts";

export const KUBERNETES_VERSION = "1.34.3";

export interface Program {
  /** Its names on PATH, if not just its own. */
  readonly names?: readonly string[];
  /** Where distributions put it, apart from PATH. */
  readonly folders?: readonly string[];
  /** How to install it by hand. */
  readonly remedy: string;
  sources(name: string, kubernetesVersion: string): Source[];
}

const github = (repository: string, version: string): string =>
  `https://github.com/${repository}/releases/download/v${version}`;

function kubernetes(part: "server" | "node" | "client"): Program {
  return {
    remedy: "Install micromamba, or put the program on PATH or in the folder that KUBEBUILDER_ASSETS names.",
    sources: (name, version) => [
      fromConda(`kubernetes-${part}`, version, name),
      fromRelease({
        base: `https://dl.k8s.io/release/v${version}/bin/${OS}/${ARCH}`,
        asset: name,
        checksums: `${name}.sha256`,
      }),
    ],
  };
}

function tool(condaPackage: string, version: string, release: (name: string) => Source): Program {
  return {
    remedy: "Install micromamba, or put the program on PATH.",
    sources: (name) => [fromConda(condaPackage, version, name), release(name)],
  };
}

function system(debianPackage: string, programs: readonly string[], release?: (name: string) => Source): Program {
  return {
    folders: ["/usr/sbin", "/sbin"],
    remedy: `Install your distribution's package for it (on Debian, ${debianPackage}).`,
    sources: (name) => [fromDebian(debianPackage, programs, name), ...(release ? [release(name)] : [])],
  };
}

const etcd = tool("etcd", "3.4.16", (name) => {
  const folder = `etcd-v3.5.16-${OS}-${ARCH}`;
  const asset = `${folder}.${OS === "linux" ? "tar.gz" : "zip"}`;
  return fromRelease({
    base: github("etcd-io/etcd", "3.5.16"),
    asset,
    checksums: "SHA256SUMS",
    member: `${folder}/${name}`,
  });
});

const coredns = tool("coredns", "1.8.4", (member) => {
  const asset = `coredns_1.12.1_${OS}_${ARCH}.tgz`;
  return fromRelease({ base: github("coredns/coredns", "1.12.1"), asset, checksums: `${asset}.sha256`, member });
});

const helm = tool("kubernetes-helm", "4.2.0", (name) => {
  const asset = `helm-v4.2.0-${OS}-${ARCH}.tar.gz`;
  return fromRelease({
    base: "https://get.helm.sh",
    asset,
    checksums: `${asset}.sha256sum`,
    member: `${OS}-${ARCH}/${name}`,
  });
});

const prometheus = tool("prometheus", "2.34.0", (name) => {
  const folder = `prometheus-2.34.0.${OS}-${ARCH}`;
  const base = github("prometheus/prometheus", "2.34.0");
  return fromRelease({ base, asset: `${folder}.tar.gz`, checksums: "sha256sums.txt", member: `${folder}/${name}` });
});

const containerd = system("containerd", ["containerd", "containerd-shim-runc-v2", "ctr"], (name) => {
  const asset = `containerd-1.7.28-linux-${ARCH}.tar.gz`;
  const base = github("containerd/containerd", "1.7.28");
  return fromRelease({ base, asset, checksums: `${asset}.sha256sum`, member: `bin/${name}` });
});

const runc = system("runc", ["runc"], () =>
  fromRelease({ base: github("opencontainers/runc", "1.2.6"), asset: `runc.${ARCH}`, checksums: "runc.sha256sum" }),
);

const cniPlugin: Program = {
  ...system("containernetworking-plugins", ["ptp", "host-local", "loopback"], (member) => {
    const asset = `cni-plugins-linux-${ARCH}-v1.6.2.tgz`;
    return fromRelease({
      base: github("containernetworking/plugins", "1.6.2"),
      asset,
      checksums: `${asset}.sha256`,
      member,
    });
  }),
  folders: ["/usr/lib/cni", "/usr/libexec/cni", "/opt/cni/bin"],
};

const otelcol: Program = {
  names: ["otelcol-contrib", "otelcol"],
  remedy: "Put otelcol-contrib on PATH, or install Go so that it can be built.",
  sources: () => [
    fromRelease({
      base: github("open-telemetry/opentelemetry-collector-releases", COLLECTOR_VERSION),
      asset: `otelcol-contrib_${COLLECTOR_VERSION}_${OS}_${ARCH}.tar.gz`,
      checksums: "opentelemetry-collector-releases_otelcol-contrib_checksums.txt",
      member: "otelcol-contrib",
    }),
    fromCollectorBuilder(),
  ],
};

export const CATALOG = {
  "kube-apiserver": kubernetes("server"),
  "kube-controller-manager": kubernetes("server"),
  "kube-scheduler": kubernetes("server"),
  kubelet: kubernetes("node"),
  "kube-proxy": kubernetes("node"),
  kubectl: kubernetes("client"),
  etcd,
  etcdctl: etcd,
  coredns,
  helm,
  prometheus,
  otelcol,
  containerd,
  "containerd-shim-runc-v2": containerd,
  ctr: containerd,
  runc,
  ptp: cniPlugin,
  "host-local": cniPlugin,
  loopback: cniPlugin,
  nft: system("nftables", ["nft"]),
  catatonit: system("catatonit", ["catatonit"]),
  busybox: system("busybox-static", ["busybox"]),
} satisfies Record<string, Program>;

export type ProgramName = keyof typeof CATALOG;
