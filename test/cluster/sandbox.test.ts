import { once } from "node:events";
import { createServer } from "node:http";
import { afterAll, describe, expect, test } from "vitest";
import { Client } from "../../src/kube/client.ts";
import { loadConnection } from "../../src/kube/connection.ts";
import { ConfigMap, Namespace, PersistentVolumeClaim, Pod, Service } from "../../src/kube/kinds.ts";
import { manifest } from "../../src/kube/objects.ts";
import { execute } from "../../src/sandbox/execute.ts";
import { sharedCluster } from "../support/cluster.ts";
import { program } from "../support/programs.ts";
import { eventually } from "../support/wait.ts";

const cluster = await sharedCluster();
const { client } = cluster;
const created = await client.create(Namespace, manifest(Namespace, { metadata: { generateName: "sandbox-" } }));
const namespace = created.metadata.name;
afterAll(() => client.delete(Namespace, created.metadata));

test("an identity starts with no rights, and only its requests are audited", async () => {
  const { user, kubeconfig } = await cluster.createIdentity(`user-${namespace}`);
  const theirs = Client.connect(await loadConnection({ kubeconfig }));
  await expect(theirs.get(ConfigMap, { namespace, name: "a" })).rejects.toMatchObject({ code: 403 });
  await expect(theirs.watch(ConfigMap, "", 5, { namespace })).rejects.toMatchObject({ code: 403 });
  theirs.close();
  await eventually(async () => {
    const requests = (await cluster.requestsOf(user)).map(({ verb, resource, code }) => `${verb} ${resource} ${code}`);
    expect(requests.sort()).toEqual(["get configmaps 403", "watch configmaps 403"]);
  });
  expect(await cluster.requestsOf("admin")).toEqual([]);
});

test("kubectl works from the host, and from inside", async () => {
  const { user, kubeconfig, insideKubeconfig } = await cluster.createIdentity(`kubectl-${namespace}`);
  const whoami = [
    await program("kubectl"),
    "auth",
    "whoami",
    `--cache-dir=${cluster.directory}/kubectl`,
    "--kubeconfig",
  ];
  expect(await execute([...whoami, kubeconfig])).toContain(user);
  expect(await execute(cluster.inside([...whoami, insideKubeconfig]))).toContain(user);
});

describe.skipIf(!cluster.hasNode)("with a node", () => {
  test("a Pod of any user has a volume, a Service, DNS and a way to the host", async () => {
    const server = createServer((_, response) => response.end("from the host")).listen(0, "127.0.0.1");
    await once(server, "listening");
    const { host, port } = await cluster.exposeHostPort(server.address().port);
    await cluster.addVolumes(1);
    const metadata = { namespace, name: "web", labels: { app: "web" } };
    const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    await client.create(PersistentVolumeClaim, manifest(PersistentVolumeClaim, { metadata, spec: claim }));
    const ports = [{ port: 80, targetPort: 8080 }];
    const service = await client.create(
      Service,
      manifest(Service, { metadata, spec: { selector: metadata.labels, ports } }),
    );
    const script = `wget -O /data/index.html http://${host}:${port}; httpd -p 8080 -h /data
      until node -e 'fetch("http://web.${namespace}").then((r) => r.text()).then(console.log)'; do sleep 1; done; sleep 600`;
    const volumeMounts = [{ name: "data", mountPath: "/data" }];
    const spec = {
      securityContext: { runAsUser: 12345 },
      terminationGracePeriodSeconds: 0,
      containers: [{ name: "web", image: await cluster.image("node"), command: ["sh", "-ec", script], volumeMounts }],
      volumes: [{ name: "data", persistentVolumeClaim: { claimName: "web" } }],
    };
    await eventually(() => client.apply(Pod, manifest(Pod, { metadata, spec })));

    const path = `/api/v1/namespaces/${namespace}/pods/web/log`;
    await eventually(async () => expect(await client.text({ method: "GET", path })).toContain("from the host"));
    const forwarded = await cluster.forward({ host: service.spec.clusterIP, port: 80 });
    expect(await (await fetch(`http://127.0.0.1:${forwarded}`)).text()).toBe("from the host");
    server.close();
  });
});
