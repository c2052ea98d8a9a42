import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { createInterface } from "node:readline";
import { describe, expect, onTestFinished, test } from "vitest";
import { Namespace, Pod } from "../../src/kube/kinds.ts";
import { manifest } from "../../src/kube/objects.ts";
import { attachCluster } from "../../src/sandbox/attach.ts";
import { startCluster } from "../../src/sandbox/cluster.ts";
import { nodeObstacle } from "../../src/sandbox/node/namespaces.ts";
import { eventually } from "../support/wait.ts";

const environment = process.env;
const obstacle = await nodeObstacle([], environment);

const OWNER = `const { startCluster } = await import("./src/sandbox/cluster.ts");
console.log(JSON.stringify((await startCluster({ environment: process.env, node: process.argv[1] })).record));`;

async function start(options) {
  const cluster = await startCluster({ environment, ...options });
  onTestFinished(cluster.stop);
  return cluster;
}

async function runPod(cluster) {
  const metadata = { namespace: "default", name: "sleeper" };
  const containers = [{ name: "sleeper", image: await cluster.image("node"), command: ["sleep", "600"] }];
  await cluster.client.create(
    Pod,
    manifest(Pod, { metadata, spec: { containers, securityContext: { runAsUser: 1000 } } }),
  );
  await eventually(async () => expect((await cluster.client.get(Pod, metadata)).status.phase).toBe("Running"));
}

function attempt(read) {
  try {
    return read();
  } catch {
    return "";
  }
}

/** Those that work in the cluster's folder, and the descendants of its node. */
function processesOf({ directory, nodePid }) {
  const link = (pid, name) => attempt(() => readlinkSync(`/proc/${pid}/${name}`));
  const parentOf = (pid) => attempt(() => /PPid:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]);
  const descends = (pid) => pid !== "" && (pid === String(nodePid) || descends(parentOf(pid)));
  return readdirSync("/proc").filter((pid) => /^\d+$/.test(pid) && (link(pid, "cwd") === directory || descends(pid)));
}

const isRunning = (pid) => attempt(() => readlinkSync(`/proc/${pid}/exe`)) !== "";

describe.skipIf(process.platform !== "linux").each(obstacle ? ["off"] : ["off", "required"])("node %s", (node) => {
  test("after SIGKILL no process remains, and the next start removes the files of the dead alone", async () => {
    const living = await start({ node: "off", controllerManager: false });
    const args = ["--import=tsx", "--input-type=module", "--eval", OWNER, node];
    const owner = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] });
    onTestFinished(() => void owner.kill("SIGKILL"));
    const record = JSON.parse((await once(createInterface(owner.stdout), "line"))[0]);
    const doomed = await attachCluster(record, { environment });
    if (doomed.hasNode) await runPod(doomed);
    await doomed.stop();
    const cgroups = JSON.parse(attempt(() => readFileSync(`${record.directory}/cgroups.json`, "utf8")) || "[]");
    const processes = processesOf(record);
    expect(processes.length).toBeGreaterThan(doomed.hasNode ? 12 : 3);

    owner.kill("SIGKILL");
    await eventually(() => expect(processes.filter(isRunning)).toEqual([]));
    await start({ node: "off", controllerManager: false });
    expect([record.directory, ...cgroups].filter((path) => existsSync(path))).toEqual([]);
    expect(existsSync(living.kubeconfig)).toBe(true);
    expect(await living.client.get(Namespace, { name: "default" })).toBeDefined();
  });

  test("the API server comes back at the same address, with its data", async () => {
    const cluster = await start({ node });
    const { metadata } = await cluster.client.create(Namespace, manifest(Namespace, { metadata: { name: "kept" } }));
    const startTime = async () =>
      /^process_start_time_seconds (.+)$/m.exec(await cluster.client.text({ method: "GET", path: "/metrics" }))[1];
    const before = await startTime();
    await cluster.restartApiServer();
    expect(await startTime()).not.toBe(before);
    expect((await cluster.client.get(Namespace, metadata)).metadata.uid).toBe(metadata.uid);
  });
});

test.skipIf(obstacle)(`a node changes nothing on the host ${obstacle ?? ""}`, async () => {
  const HOST_STATE = `export PATH="$PATH:/usr/sbin"; hostname; ip -brief address; ip route show table all; nft list tables
    cat /proc/self/mounts /etc/hosts /etc/resolv.conf; ls /opt /run /var/lib /var/log /etc/cni /usr/libexec
    sysctl vm.overcommit_memory vm.panic_on_oom kernel.panic kernel.panic_on_oops kernel.keys
    sysctl net.ipv4.ip_forward net.netfilter.nf_conntrack_max; true`;
  const hostState = () => execFileSync("sh", ["-c", HOST_STATE], { encoding: "utf8", stdio: "pipe" });
  const before = hostState();
  expect(before).toContain("vm.overcommit_memory");
  const cluster = await start({ node: "required" });
  await runPod(cluster);
  expect(hostState()).toBe(before);

  const processes = processesOf(cluster.record);
  await cluster.stop();
  expect(hostState()).toBe(before);
  expect(processes.filter(isRunning)).toEqual([]);
  expect(existsSync(cluster.directory)).toBe(false);
});

test("a program that will not start is named, with its own complaint", async () => {
  await expect(start({ node: "off", apiServerFlags: ["--no-such-flag"] })).rejects.toThrow(
    /kube-apiserver ended:.*unknown flag: --no-such-flag/s,
  );
});
