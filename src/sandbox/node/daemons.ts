// The programs that make a node, and their settings.
import { mkdir, symlink } from "node:fs/promises";
import type { Client } from "../../kube/client.ts";
import { Node, Pod } from "../../kube/kinds.ts";
import { manifest } from "../../kube/objects.ts";
import { ADMINISTRATOR, controllerFlags } from "../control-plane.ts";
import { AUTHORITY_FILE, CONTEXT_NAME, issue, writeKeyPair, writeKubeconfig } from "../credentials.ts";
import { loadImage } from "../images.ts";
import { API_SERVICE_ADDRESS, NODE_ADDRESS, NODE_NAME, POD_RANGE, SERVICE_RANGE } from "../network.ts";
import type { ProgramName } from "../programs/index.ts";
import { flagsOf, type Site } from "../site.ts";
import { isRootless } from "./namespaces.ts";

export const NODE_PROGRAMS = [
  "kube-scheduler",
  "kubelet",
  "kube-proxy",
  "coredns",
  "containerd",
  "containerd-shim-runc-v2",
  "ctr",
  "runc",
  "ptp",
  "host-local",
  "loopback",
  "nft",
  "catatonit",
  "busybox",
] as const satisfies ProgramName[];

const PAUSE_IMAGE = "localhost/pause:sandbox";
const RUNTIME_SOCKET = "/run/containerd/containerd.sock";

/** Each Pod hangs off the node by a routed link of its own, which needs no bridge support in the kernel. */
const POD_NETWORK = {
  cniVersion: "1.0.0",
  name: "sandbox",
  plugins: [
    {
      type: "ptp",
      ipam: {
        type: "host-local",
        ranges: [[{ subnet: POD_RANGE }]],
        routes: [{ dst: SERVICE_RANGE }, { dst: `${NODE_ADDRESS}/32` }],
      },
    },
  ],
};

/** Gathers the programs in `bin`, which leads the supervisors' PATH. */
export async function linkPrograms(site: Site, paths: Readonly<Record<string, string>>): Promise<void> {
  await mkdir(site.path("bin"));
  for (const [name, path] of Object.entries(paths)) await symlink(path, site.path("bin", name));
}

function containerdConfig(site: Site): string {
  const snapshotters = ["aufs", "btrfs", "devmapper", "zfs"].map((name) => `io.containerd.snapshotter.v1.${name}`);
  return `version = 2
# The first of these would write to the host's /opt.
disabled_plugins = ${JSON.stringify(["io.containerd.internal.v1.opt", ...snapshotters])}
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${PAUSE_IMAGE}"
# Lowering the score takes CAP_SYS_RESOURCE, which containers often lack.
restrict_oom_score_adj = true
disable_apparmor = true
disable_cgroup = ${isRootless()}
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = ${JSON.stringify(site.path("bin"))}
conf_dir = ${JSON.stringify(site.path("cni"))}
`;
}

export async function startContainerRuntime(site: Site): Promise<void> {
  await site.write("cni/10-sandbox.conflist", POD_NETWORK);
  const config = await site.write("containerd.toml", containerdConfig(site));
  await site.inner("start", "containerd", ["containerd", `--config=${config}`]);
  await site.until("containerd", () => site.inner("probe", { path: RUNTIME_SOCKET }));
  const files = { "/pause": site.path("bin/catatonit") };
  await loadImage(site, { name: PAUSE_IMAGE, files, entrypoint: ["/pause", "-P"] });
}

async function kubeletFlags(site: Site, port: number): Promise<string[]> {
  const subject = { commonName: `system:node:${NODE_NAME}`, organizations: ["system:nodes"] };
  const serving = await writeKeyPair(
    site,
    "kubelet",
    await issue(site, { ...subject, hosts: [NODE_ADDRESS, NODE_NAME] }),
  );
  const withoutCgroups = {
    featureGates: { KubeletInUserNamespace: true },
    cgroupsPerQOS: false,
    enforceNodeAllocatable: [],
  };
  const config = {
    apiVersion: "kubelet.config.k8s.io/v1beta1",
    kind: "KubeletConfiguration",
    authentication: { x509: { clientCAFile: site.path(AUTHORITY_FILE) } },
    tlsCertFile: serving.certificate,
    tlsPrivateKeyFile: serving.key,
    containerRuntimeEndpoint: `unix://${RUNTIME_SOCKET}`,
    cgroupDriver: "cgroupfs",
    failCgroupV1: false,
    failSwapOn: false,
    oomScoreAdj: 0,
    maxOpenFiles: Number(await site.inner("execute", ["sh", "-c", "ulimit -Hn"])) || undefined,
    makeIPTablesUtilChains: false,
    clusterDNS: [NODE_ADDRESS],
    clusterDomain: "cluster.local",
    resolvConf: "",
    volumePluginDir: site.path("flex"),
    // An image that was collected could never be pulled again.
    imageGCHighThresholdPercent: 100,
    evictionHard: {
      "memory.available": "100Mi",
      "nodefs.available": "0%",
      "nodefs.inodesFree": "0%",
      "imagefs.available": "0%",
    },
    // How soon a Pod sees an edit to a mounted ConfigMap or Secret.
    syncFrequency: "5s",
    ...(isRootless() ? withoutCgroups : { protectKernelDefaults: true }),
  };
  return flagsOf({
    config: await site.write("kubelet.json", config),
    kubeconfig: await writeKubeconfig(site, "kubelet", subject, port),
    "node-ip": NODE_ADDRESS,
  });
}

async function proxyFlags(site: Site, port: number): Promise<string[]> {
  return flagsOf({
    kubeconfig: await writeKubeconfig(site, "kube-proxy", { commonName: "system:kube-proxy" }, port),
    "proxy-mode": "nftables",
    "cluster-cidr": POD_RANGE,
    // The zeros keep it from changing settings that the whole machine shares.
    "oom-score-adj": 0,
    "conntrack-max-per-core": 0,
    "conntrack-tcp-timeout-established": 0,
    "conntrack-tcp-timeout-close-wait": 0,
  });
}

async function dnsFlags(site: Site, port: number): Promise<string[]> {
  const corefile = `cluster.local in-addr.arpa {
  errors
  kubernetes cluster.local in-addr.arpa {
    kubeconfig "${await writeKubeconfig(site, "coredns", ADMINISTRATOR, port)}" ${CONTEXT_NAME}
    pods insecure
    ttl 1
  }
}
. {
  template ANY ANY {
    rcode NXDOMAIN
  }
}
`;
  return ["-conf", await site.write("Corefile", corefile)];
}

/** Shows that this machine can run a Pod at all, which a Ready node does not. */
async function runFirstPod(site: Site, client: Client): Promise<void> {
  const metadata = { namespace: "kube-system", name: "first-pod" };
  const containers = [{ name: "pause", image: PAUSE_IMAGE }];
  const pod = manifest(Pod, { metadata, spec: { containers, automountServiceAccountToken: false } });
  await site.until("the first Pod to be accepted", () => client.apply(Pod, pod));
  await site.until("the first Pod to run", async () => (await client.get(Pod, metadata))?.status?.phase === "Running");
  await client.delete(Pod, metadata, { gracePeriodSeconds: 0 });
}

/** Resolves once Pods run, Services are routed and their names resolve. */
export async function startNode(site: Site, client: Client, port: number): Promise<void> {
  const daemons = {
    kubelet: await kubeletFlags(site, port),
    "kube-scheduler": await controllerFlags(site, "kube-scheduler", port),
    coredns: await dnsFlags(site, port),
  };
  for (const [name, flags] of Object.entries(daemons)) await site.inner("start", name, [name, ...flags]);
  await site.until("the node to be ready", async () => {
    const node = await client.get(Node, { name: NODE_NAME });
    const ready = node?.status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True");
    return ready === true && !node?.spec?.taints?.length;
  });
  await site.inner("start", "kube-proxy", ["kube-proxy", ...(await proxyFlags(site, port))]);
  await runFirstPod(site, client);
  await site.until("Services to be routed", () => site.inner("probe", { host: API_SERVICE_ADDRESS, port: 443 }));
  const lookUp = ["busybox", "nslookup", "-type=a", "kubernetes.default.svc.cluster.local", NODE_ADDRESS];
  await site.until("names to resolve", () => site.inner("execute", lookUp));
}
