// Gives the node its own network, mounts, processes and cgroups, so that kubelet changes nothing on the host.
import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { basename } from "node:path";
import { messageOf } from "../../kube/errors.ts";
import { execute } from "../execute.ts";
import { NODE_ADDRESS, NODE_NAME, SERVICE_RANGE } from "../network.ts";
import { supervisorCommand } from "../package-files.ts";
import type { Site } from "../site.ts";
import { createCgroups, type Hierarchy, hierarchies, isUnified } from "./cgroups.ts";

export const AS_MAPPED_ROOT = ["unshare", "--user", "--map-root-user", "--map-auto"];

const NAMESPACES = [
  "--net",
  "--mount",
  "--pid",
  "--uts",
  "--ipc",
  "--cgroup",
  "--fork",
  "--kill-child",
  "--mount-proc",
];

/** The node has its own of these, so that its programs can keep their default paths. */
const COVERED = ["/run", "/var/lib", "/var/log"];

/** What kubelet insists on, and would otherwise set for the whole machine. */
const KUBELET_SYSCTLS = {
  "vm/overcommit_memory": "1",
  "vm/panic_on_oom": "0",
  "kernel/panic": "10",
  "kernel/panic_on_oops": "1",
  "kernel/keys/root_maxkeys": "1000000",
  "kernel/keys/root_maxbytes": "25000000",
};

const JOIN_CGROUPS = 'while [ "$1" != -- ]; do echo $$ > "$1/cgroup.procs"; shift; done; shift; exec "$@"';

// Under v2 the root must be empty before it can pass its controllers on.
const DELEGATE_CONTROLLERS = `cd /sys/fs/cgroup; mkdir init
for pid in $(cat cgroup.procs); do echo "$pid" > init/cgroup.procs || true; done
for controller in $(cat cgroup.controllers); do echo "+$controller" > cgroup.subtree_control; done`;

type Command = readonly string[];

export function isRootless(): boolean {
  return process.getuid?.() !== 0;
}

function unshare(): string[] {
  return [...(isRootless() ? AS_MAPPED_ROOT : ["unshare"]), ...NAMESPACES];
}

/** Why this machine can run no node, if that can be told without trying. `needed` are paths that the node must see. */
export async function nodeObstacle(needed: readonly string[], env: NodeJS.ProcessEnv): Promise<string | undefined> {
  if (process.platform !== "linux") return "a node needs Linux";
  const hidden = needed.find((path) => COVERED.some((folder) => path.startsWith(`${folder}/`)));
  if (hidden) return `a node has its own ${COVERED.join(", ")}, and would not see ${hidden}`;
  try {
    await execute([...unshare(), "true"], { env });
    return undefined;
  } catch (error) {
    const remedy = isRootless() ? "root, or the uidmap package and a range in /etc/subuid" : "a privileged container";
    return `a node needs ${remedy} (${messageOf(error).split("\n")[0]})`;
  }
}

const bind = (from: string, to: string): Command => ["mount", "--bind", from, to];
const readOnly = (path: string): Command => ["mount", "-o", "remount,bind,ro", path];

async function privateFiles(site: Site): Promise<Command[]> {
  const commands: Command[] = [];
  const files = {
    "/etc/resolv.conf": `nameserver ${NODE_ADDRESS}\n`,
    "/etc/hosts": `127.0.0.1 localhost\n${NODE_ADDRESS} ${NODE_NAME}\n`,
  };
  for (const folder of COVERED) {
    await mkdir(site.path("root", folder), { recursive: true });
    commands.push(bind(site.path("root", folder), folder));
  }
  for (const [path, text] of Object.entries(files)) {
    // Where this is a link into /run, its target has just been covered.
    const target = ["sh", "-c", 'at=$(readlink -m "$0"); [ -e "$at" ] || install -D /dev/null "$at"', path];
    commands.push(target, bind(await site.write(`root${path}`, text), path));
  }
  // Otherwise kubelet reads the host's kernel log.
  return existsSync("/dev/kmsg") ? [...commands, bind("/dev/null", "/dev/kmsg")] : commands;
}

function privateCgroups(within: readonly Hierarchy[]): Command[] {
  return [
    ...(isRootless() ? [] : [["umount", "--recursive", "/sys"]]),
    ["mount", "-t", "sysfs", "-o", "ro", "sysfs", "/sys"],
    ["mount", "-t", "tmpfs", "tmpfs", "/sys/fs/cgroup"],
    ...within.flatMap(({ mountPoint, mountArguments }) => [
      ["mkdir", "-p", mountPoint],
      ["mount", ...mountArguments, mountPoint],
    ]),
    ...(isUnified() && !isRootless() ? [["sh", "-ec", DELEGATE_CONTROLLERS]] : []),
  ];
}

async function privateSysctls(site: Site): Promise<Command[]> {
  const covers = Object.entries(KUBELET_SYSCTLS).map(async ([name, value]) =>
    bind(await site.write(`sysctls/${basename(name)}`, value), `/proc/sys/${name}`),
  );
  const frozen = [bind("/proc/sys", "/proc/sys"), bind("/proc/sys/net", "/proc/sys/net"), readOnly("/proc/sys")];
  return [...frozen, ...(await Promise.all(covers))];
}

const NETWORK: readonly Command[] = [
  ["busybox", "hostname", NODE_NAME],
  ["busybox", "ip", "link", "set", "lo", "up"],
  ["busybox", "ip", "address", "add", `${NODE_ADDRESS}/32`, "dev", "lo"],
  // With no default route, a packet for a Service would be refused before kube-proxy's rules could redirect it.
  ["busybox", "ip", "route", "add", SERVICE_RANGE, "dev", "lo", "src", NODE_ADDRESS],
  ["busybox", "sysctl", "-w", "net.ipv4.ip_forward=1"],
];

/** Starts the inner supervisor in new namespaces and furnishes them. Resolves to the id of a process that is in them. */
export async function createNamespaces(site: Site): Promise<number> {
  const within = await hierarchies();
  const cgroups = isRootless() ? [] : await createCgroups(site, within);
  const init = [...unshare(), "catatonit", "--", ...supervisorCommand(), site.path("node.sock")];
  const pid = await site.host("start", "node", ["sh", "-ec", JOIN_CGROUPS, "sh", ...cgroups, "--", ...init]);
  await site.until("the node's namespaces", () => site.inner("exited"));
  const commands = [
    ...NETWORK,
    ...(await privateFiles(site)),
    ...privateCgroups(within),
    ...(isRootless() ? [] : await privateSysctls(site)),
    // unshare has cut these mounts off from the host's, so nothing propagates out.
    ["mount", "--make-rshared", "/"],
  ];
  for (const command of commands) await site.inner("execute", command);
  return pid;
}

/** The command takes the place of the process that is started, so signals reach it, and it dies with its parent. */
export function inNetworkOf(pid: number, command: readonly string[]): string[] {
  const user = isRootless() ? ["--user", "--preserve-credentials"] : [];
  return ["nsenter", `--target=${pid}`, ...user, "--net", "setpriv", "--pdeathsig=KILL", ...command];
}
