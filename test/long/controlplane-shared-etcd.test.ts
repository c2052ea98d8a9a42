// The built-in etcd controller is off. This test is its replacement, and runs one etcd for two tenants.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { NestedAPIServer, NestedEtcd } from "../../src/features/controlplane/api/components.ts";
import { NestedControlPlane } from "../../src/features/controlplane/api/control-plane.ts";
import { ConfigMap, Secret, StatefulSet } from "../../src/kube/kinds.ts";
import { secretData } from "../../src/kube/secrets.ts";
import { createAuthority, issueLeaf } from "../../src/pki/certificates.ts";
import { keyPairData } from "../../src/runtime/reconcile/secrets.ts";
import { startCluster } from "../../src/sandbox/cluster.ts";
import { execute } from "../../src/sandbox/execute.ts";
import { NODE_ADDRESS } from "../../src/sandbox/network.ts";
import { loadTenantImages } from "../support/controlplane/images.ts";
import { administratorOf, configMapNames, diagnosis } from "../support/controlplane/tenant.ts";
import { applyAsUser, freshNamespace, untilCondition } from "../support/objects.ts";
import { startOperator } from "../support/operator.ts";
import { Program } from "../support/program.ts";
import { program } from "../support/programs.ts";
import { eventually } from "../support/wait.ts";

// The node's network is this test's own, so the ports are free.
const [CLIENT_PORT, PEER_PORT] = [12_379, 12_380];
const lifetimeMs = 3_600_000;

it("two tenants share an etcd that another controller describes", async () => {
  const cluster = await startCluster({ environment: process.env, node: "required" });
  onTestFinished(() => cluster.stop());
  const { client } = cluster;
  const flags = { ...(await loadTenantImages(cluster, ["1.34.3"])), controllers: "controlplane,-NestedEtcd" };
  const operator = await startOperator(cluster, { flags });
  onTestFinished(() => operator.stop());

  const authority = await createAuthority({ commonName: "shared etcd", lifetimeMs });
  const issue = (commonName) =>
    issueLeaf(authority, { commonName, hosts: [NODE_ADDRESS], usages: ["server", "client"], lifetimeMs });
  const server = await issue("etcd");
  const [ca, cert, key, data] = ["ca.crt", "tls.crt", "tls.key", "data"].map((name) =>
    join(cluster.directory, `shared-${name}`),
  );
  await Promise.all([
    writeFile(ca, authority.certificate),
    writeFile(cert, server.certificate),
    writeFile(key, server.key),
  ]);
  const url = `https://${NODE_ADDRESS}:${CLIENT_PORT}`;
  const etcd = new Program(
    cluster.inside([
      await program("etcd"),
      ...[`--data-dir=${data}`, `--listen-peer-urls=http://127.0.0.1:${PEER_PORT}`],
      ...[`--listen-client-urls=${url}`, `--advertise-client-urls=${url}`],
      ...[`--trusted-ca-file=${ca}`, `--cert-file=${cert}`, `--key-file=${key}`, "--client-cert-auth"],
    ]),
  );
  onTestFinished(async () => void (await etcd.stop("SIGKILL")));

  const namespace = await freshNamespace(client, "shared");
  const tenants = ["red", "blue"].map((name) => ({ namespace, name }));
  for (const tenant of tenants) {
    const { name } = tenant;
    await applyAsUser(client, NestedControlPlane, { metadata: tenant });
    await untilCondition(
      client,
      NestedAPIServer,
      { namespace, name: `${name}-apiserver` },
      { reason: "WaitingForEtcd" },
    );
    const clientCertificateSecret = `${name}-shared-etcd`;
    const data = { ...keyPairData(await issue(name)), ...secretData({ "ca.crt": authority.certificate }) };
    await applyAsUser(client, Secret, { metadata: { namespace, name: clientCertificateSecret }, data });
    const addresses = [{ ip: NODE_ADDRESS, port: CLIENT_PORT }];
    const status = { phase: "Ready", healthy: true, addresses, clientCertificateSecret, keyPrefix: `/${name}` };
    await client.patch(NestedEtcd, { namespace, name: `${name}-etcd` }, { status }, { subresource: "status" });
  }

  for (const tenant of tenants) {
    await untilCondition(client, NestedControlPlane, tenant).catch(async (cause) => {
      throw new Error(await diagnosis(cluster), { cause });
    });
    const admin = await administratorOf(cluster, tenant);
    await eventually(() =>
      applyAsUser(admin.client, ConfigMap, { metadata: { namespace: "default", name: `of-${tenant.name}` } }),
    );
    expect((await configMapNames(admin.client)).filter((name) => name.startsWith("of-"))).toEqual([
      `of-${tenant.name}`,
    ]);
  }
  const etcdctl = [await program("etcdctl"), `--endpoints=${url}`, `--cacert=${ca}`, `--cert=${cert}`, `--key=${key}`];
  const keys = await execute(cluster.inside([...etcdctl, "get", "/", "--prefix", "--keys-only"]));
  expect(keys.split("\n").filter((line) => line.includes("/of-"))).toEqual([
    "/blue/configmaps/default/of-blue",
    "/red/configmaps/default/of-red",
  ]);
  expect(
    (await client.list(StatefulSet, { namespace })).filter(({ metadata }) => metadata.name.endsWith("-etcd")),
  ).toEqual([]);
});
