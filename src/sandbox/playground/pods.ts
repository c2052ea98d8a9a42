// Runs the demo programs as Pods. They come in ConfigMaps, so any image that holds Node.js will do.
import { readFile } from "node:fs/promises";
import type { Client } from "../../kube/client.ts";
import { ConfigMap, Deployment, Service } from "../../kube/kinds.ts";
import { manifest } from "../../kube/objects.ts";
import { packageFile } from "../package-files.ts";
import { type Backend, OTLP_PORT, type Party } from "./scenes.ts";

const labelsOf = (name: string): Record<string, string> => ({ "app.kubernetes.io/name": name });

function deployment(namespace: string, name: string, image: string, [program, ...args]: readonly string[]): Deployment {
  const container = {
    name,
    image,
    command: ["node", `/demo/${program}`, ...args],
    volumeMounts: [{ name: "programs", mountPath: "/demo" }],
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
  };
  const spec = {
    containers: [container],
    volumes: [{ name: "programs", configMap: { name: "demo-programs" } }],
    automountServiceAccountToken: false,
    securityContext: { runAsNonRoot: true, runAsUser: 65532, seccompProfile: { type: "RuntimeDefault" } },
  };
  const labels = labelsOf(name);
  return manifest(Deployment, {
    metadata: { namespace, name },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  });
}

async function startBackend(client: Client, party: Party, name: string, image: string): Promise<Backend> {
  const { namespace } = party;
  const spec = { selector: labelsOf(name), ports: [{ port: OTLP_PORT }] };
  await client.create(Service, manifest(Service, { metadata: { namespace, name }, spec }));
  await client.create(Deployment, deployment(namespace, name, image, ["backend.mjs", `:${OTLP_PORT}`]));
  const path = `/api/v1/namespaces/${namespace}/services/${name}:${OTLP_PORT}/proxy/`;
  return { party, name, tally: () => client.json({ method: "GET", path, silenceMs: 5000 }) };
}

export async function startAsPods(client: Client, party: Party, image: string): Promise<Backend[]> {
  const { namespace, application, endpoint, backends } = party;
  const data: Record<string, string> = {};
  for (const file of ["application.mjs", "backend.mjs"])
    data[file] = await readFile(packageFile(`dist/sandbox/${file}`), "utf8");
  await client.create(ConfigMap, manifest(ConfigMap, { metadata: { namespace, name: "demo-programs" }, data }));
  const started = await Promise.all(backends.map((name) => startBackend(client, party, name, image)));
  await client.create(
    Deployment,
    deployment(namespace, application, image, ["application.mjs", application, endpoint]),
  );
  return started;
}
