// The built service against a real API server: its rights, its file, and its certificates.
import { mkdtemp } from "node:fs/promises";
import { get } from "node:https";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { ServiceMonitor } from "../../src/kube/kinds.ts";
import { readBody } from "../../src/kube/transport.ts";
import { createAuthority, issueLeaf } from "../../src/pki/certificates.ts";
import { targetsPath } from "../support/allocator/api.ts";
import { installMonitorCrds, removeMonitorCrds } from "../support/allocator/monitor-crds.ts";
import { collectorSettings } from "../support/allocator/objects.ts";
import { replaceFile, startAllocator } from "../support/allocator/process.ts";
import { createShop } from "../support/allocator/shop.ts";
import { sharedCluster } from "../support/cluster.ts";
import { grant } from "../support/identity.ts";
import { applyAsUser, freshNamespace, uniqueName } from "../support/objects.ts";
import { eventually } from "../support/wait.ts";

const cluster = await sharedCluster();
const { client } = cluster;
const namespace = await freshNamespace(client, "shop");
const base = { ...collectorSettings(namespace), collector_not_ready_grace_period: "0s" };
const withJobs = (...scrape_configs) => ({ ...base, config: { scrape_configs } });

let removeShop = async () => {};
beforeAll(async () => {
  removeShop = await createShop(client, namespace);
});
afterAll(() => removeShop());

async function start(config, args = [], kubeconfig = cluster.kubeconfig) {
  const allocator = await startAllocator({ directory: cluster.directory, kubeconfig }, config, args);
  onTestFinished(() => allocator.program.stop());
  return allocator;
}

async function newUser() {
  const { user, kubeconfig } = await cluster.createIdentity(uniqueName("allocator"));
  const allow = (group, resources, where) =>
    grant(cluster, user, [{ apiGroups: [group], resources, verbs: ["list", "watch"] }], where);
  return { kubeconfig, allow };
}

test("a missing right is named, holds up only what needs it, and is taken up once granted", async () => {
  const other = await freshNamespace(client, "other");
  const { kubeconfig, allow } = await newUser();
  const job = (role, ...names) => ({ job_name: role, kubernetes_sd_configs: [{ role, namespaces: { names } }] });
  const { api, program } = await start(
    withJobs(job("service", namespace, other), job("ingress", namespace)),
    [],
    kubeconfig,
  );
  const untilUnavailable = (path, text) =>
    eventually(async () => expect(await api.get(path)).toEqual({ status: 503, text: expect.stringContaining(text) }));
  await untilUnavailable("/readyz", `may not list and watch pods in namespace ${namespace}`);

  // Roles are enough, though the job reads two namespaces.
  await allow("", ["pods", "services"], namespace);
  await allow("", ["services"], other);
  await eventually(async () => expect(await api.addresses("service")).toHaveLength(3));
  const missing = `may not list and watch ingresses.networking.k8s.io in namespace ${namespace}`;
  await untilUnavailable(targetsPath("ingress", "collector-0"), missing);
  await eventually(() => expect(program.output).toContain(missing));

  await allow("networking.k8s.io", ["ingresses"], namespace);
  await eventually(async () =>
    expect([await api.addresses("ingress"), await api.problems()]).toEqual([
      expect.arrayContaining(["shop.example.com"]),
      [],
    ]),
  );
});

test("a CRD that is installed later is read without a restart", async () => {
  await removeMonitorCrds(client);
  onTestFinished(() => removeMonitorCrds(client));
  const prometheus_cr = { allow_namespaces: [namespace], service_monitor_selector: {} };
  const { api } = await start({ ...base, prometheus_cr }, ["--enable-prometheus-cr-watcher", "--zap-log-level=debug"]);
  await eventually(async () =>
    expect([await api.scrapeConfigs(), await api.problems()]).toEqual([
      {},
      [expect.stringContaining("does not serve servicemonitors")],
    ]),
  );

  await installMonitorCrds(client, [ServiceMonitor]);
  const spec = { selector: { matchLabels: { app: "web" } }, endpoints: [{ targetPort: "admin" }] };
  await eventually(() => applyAsUser(client, ServiceMonitor, { metadata: { namespace, name: "web" }, spec }));
  await eventually(async () =>
    expect(await api.addresses(`serviceMonitor/${namespace}/web/0`)).toEqual([
      "198.51.100.1:15000",
      "198.51.100.2:15000",
    ]),
  );
});

test("the file is reloaded, and a bad one keeps the last good", async () => {
  const listing = (target, more = {}) =>
    withJobs({ job_name: "job", static_configs: [{ targets: [target] }], ...more });
  const bad = listing("c:1", { scrape_interval: "often" });
  const fault = "config.scrape_configs[0].scrape_interval must be a duration";
  await expect(start(bad)).rejects.toThrow(
    new RegExp(`exited with 1:\\s+error: .*targetallocator.yaml: ${fault.replace(/[[\]]/g, "\\$&")}`),
  );

  const { api, rewrite, program } = await start(listing("a:1"));
  await eventually(async () => expect(await api.addresses("job")).toEqual(["a:1"]));
  for (const [content, message] of [
    [bad, fault],
    ["{", "targetallocator.yaml:"],
    ["", "it is empty"],
  ]) {
    await rewrite(content);
    await eventually(async () => expect(await api.problems()).toEqual([expect.stringContaining(message)]));
    expect(await api.addresses("job")).toEqual(["a:1"]);
  }
  await rewrite(listing("b:1"));
  await eventually(async () => expect([await api.addresses("job"), await api.problems()]).toEqual([["b:1"], []]));
  expect(await program.stop()).toBe(0);
});

test("credentials go only to clients of the authority, which can be replaced while it runs", async () => {
  const directory = await mkdtemp(join(cluster.directory, "tls-"));
  const lifetimeMs = 3_600_000;
  /** Gives the server a new authority, and resolves to the options of a client of it. */
  const rotate = async () => {
    const authority = await createAuthority({ commonName: uniqueName("authority"), lifetimeMs });
    const issue = (usage) =>
      issueLeaf(authority, { commonName: usage, hosts: ["127.0.0.1"], usages: [usage], lifetimeMs });
    const [server, holder] = [await issue("server"), await issue("client")];
    const files = { ca: authority.certificate, cert: server.certificate, key: server.key };
    for (const [name, content] of Object.entries(files)) await replaceFile(join(directory, name), content);
    return { ca: authority.certificate, cert: holder.certificate, key: holder.key };
  };
  const first = await rotate();
  const { api, portOf, program } = await start(
    withJobs({ job_name: "job", basic_auth: { username: "ada", password: "hunter2" } }),
    [
      "--enable-https-server",
      "--listen-addr-https=127.0.0.1:0",
      `--https-ca-file=${directory}/ca`,
      `--https-tls-cert-file=${directory}/cert`,
      `--https-tls-key-file=${directory}/key`,
    ],
  );
  const port = await portOf("https");
  const ask = (tls) =>
    new Promise((resolve, reject) => {
      get({ host: "127.0.0.1", port, path: "/scrape_configs", agent: false, ...tls }, (response) =>
        resolve(readBody(response)),
      ).on("error", reject);
    });

  await eventually(async () => expect(await ask(first)).toContain("hunter2"));
  expect((await api.scrapeConfigs()).job.basic_auth).toEqual({ username: "ada", password: "<secret>" });
  await expect(ask({ ca: first.ca })).rejects.toThrow();

  const second = await rotate();
  await eventually(async () => expect(await ask(second)).toContain("hunter2"));
  await expect(ask({ ...first, ca: second.ca })).rejects.toThrow();
  expect(program.output).not.toContain("hunter2");
});
