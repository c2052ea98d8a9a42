import { chmodSync, cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { ConfigMap, Namespace } from "../../src/kube/kinds.ts";
import { startCluster } from "../../src/sandbox/cluster.ts";
import { execute } from "../../src/sandbox/execute.ts";
import { NODE_PROGRAMS } from "../../src/sandbox/node/daemons.ts";
import { nodeObstacle } from "../../src/sandbox/node/namespaces.ts";
import { findProgram, searchPath } from "../../src/sandbox/programs/source.ts";
import { applyAsUser, mustGet } from "../support/objects.ts";
import { Program, SIGNALBOX } from "../support/program.ts";
import { program } from "../support/programs.ts";
import { eventually } from "../support/wait.ts";

const obstacle = await nodeObstacle([], process.env);
const PLAYGROUND = [...SIGNALBOX, "playground"];
const ARRIVED = /playground\S*\/archive +demo( +[1-9]\d*){3}/;

function start(command, environment = process.env) {
  const started = new Program(command, environment);
  onTestFinished(() => started.stop());
  return started;
}

test("its kubeconfig works from another shell, and Ctrl-C removes everything", async () => {
  const playground = start(PLAYGROUND);
  await eventually(() => expect(playground.output).toMatch(ARRIVED), 300_000);
  const [, kubeconfig] = /export KUBECONFIG=(.+)/.exec(playground.output);
  const [, operatorLog] = /tail -f (.+)/.exec(playground.output);
  const flags = [`--kubeconfig=${kubeconfig}`, `--cache-dir=${dirname(kubeconfig)}/kubectl`, "--namespace=playground"];
  expect(await execute([await program("kubectl"), ...flags, "get", "opentelemetrycollectors"])).toContain("demo");
  expect(await playground.stop("SIGINT")).toBe(0);
  expect([kubeconfig, operatorLog].filter((path) => existsSync(path))).toEqual([]);
});

describe.skipIf(obstacle)(`on the user's own cluster ${obstacle ?? ""}`, () => {
  test("it works in a namespace of its own, says why when nothing arrives, and takes that namespace away", async () => {
    const cluster = await startCluster({ environment: process.env, node: "required" });
    onTestFinished(cluster.stop);
    const { client } = cluster;
    await applyAsUser(client, Namespace, { metadata: { name: "playground" } });
    const theirs = await applyAsUser(client, ConfigMap, {
      metadata: { namespace: "playground", name: "demo-programs" },
    });
    const namespaces = async () => (await client.list(Namespace)).map(({ metadata }) => metadata.name);
    const before = await namespaces();
    const command = [
      ...PLAYGROUND,
      "--once",
      `--kubeconfig=${cluster.kubeconfig}`,
      `--node-image=${await cluster.image("node")}`,
    ];

    const working = start([...command, `--collector-image=${await cluster.image("collector")}`]);
    expect(await working.exited, working.output).toBe(0);
    expect(working.output).toMatch(ARRIVED);

    const failing = start([...command, "--collector-image=localhost/absent:1", "--timeout=20s"]);
    expect(await failing.exited).toBe(1);
    expect(failing.output).toMatch(/Not everything arrived within 20s.*demo-collector.*localhost\/absent:1/s);

    await eventually(async () => expect(await namespaces()).toEqual(before));
    expect(await mustGet(client, ConfigMap, theirs.metadata)).toEqual(theirs);
  });
});

const canLendIds = !obstacle && process.getuid() === 0 && findProgram(["newuidmap"], searchPath(process.env));

describe.skipIf(!canLendIds)("as an ordinary user (needs root and uidmap, to become one)", () => {
  let home = "";
  beforeAll(async () => {
    home = mkdtempSync(join(tmpdir(), "nobody-"));
    chmodSync(home, 0o755);
    for (const path of ["dist", "examples", "package.json"]) cpSync(path, join(home, path), { recursive: true });
    cpSync(process.execPath, join(home, "bin/node"));
    for (const name of [...NODE_PROGRAMS, "etcd", "kube-apiserver", "kube-controller-manager", "otelcol"]) {
      cpSync(await program(name), join(home, "bin", name), { dereference: true });
    }
    await execute(["chmod", "-R", "a+rX", home]);
    mkdirSync(join(home, "tmp"));
    chmodSync(join(home, "tmp"), 0o1777);
  });
  afterAll(() => rmSync(home, { recursive: true }));

  /** The range of ids is granted in a mount namespace of the test's own, so the machine's files stay as they are. */
  async function playAsNobody(range) {
    writeFileSync(join(home, "subids"), range);
    const script = `mount --bind subids /etc/subuid; mount --bind subids /etc/subgid
      exec setpriv --reuid=65534 --regid=65534 --clear-groups node dist/signalbox.js playground --once`;
    const environment = {
      PATH: `${home}/bin:/usr/bin:/bin`,
      HOME: home,
      TMPDIR: `${home}/tmp`,
      SIGNALBOX_DOWNLOAD_MIRROR: "off",
    };
    const playground = start(["unshare", "--mount", `--wd=${home}`, "sh", "-ec", script], environment);
    expect(await playground.exited, playground.output).toBe(0);
    expect(playground.output).toMatch(ARRIVED);
    expect(readdirSync(join(home, "tmp/signalbox-65534"))).toEqual([]);
    return playground.lines.filter((line) => line.startsWith("No node"));
  }

  test("a range of subordinate ids is enough for a node", async () => {
    expect(await playAsNobody("nobody:1000000:65536\n")).toEqual([]);
  });

  test("without one it says so in one line, and goes on", async () => {
    expect(await playAsNobody("")).toEqual([expect.stringContaining("/etc/subuid")]);
  });
});
