import { FluentdConfig } from "../../src/features/fluentd/api/fluentd-config.ts";
import { Namespace, Pod } from "../../src/kube/kinds.ts";
import { manifest } from "../../src/kube/objects.ts";
import { installCrds } from "../../src/runtime/crds/install.ts";
import { createLogger } from "../../src/runtime/log.ts";
import type { Cluster } from "../../src/sandbox/cluster-api.ts";
import { lines } from "../../test/support/fluentd/configs.ts";
import { putConfig } from "../../test/support/fluentd/reloader.ts";
import { inParallel, range } from "../../test/support/objects.ts";

const NODES = 50;
export const OWN_NODE = "node-0";

export const team = (i: number): string => `team-${i}`;

/** Four sections, and in every tenth namespace a mounted file. The mark shows in the compiled file. */
export function configOf(i: number, mark: string): string {
  const sections = [
    "<filter $labels(app=web)> | @type parser | key_name log | reserve_data true | <parse> | @type json | </parse> | </filter>",
    `<filter **> | @type record_transformer | <record> | team ${team(i)} | mark ${mark} | </record> | </filter>`,
    "<match $labels(app=noisy)> | @type null | </match>",
    "<match **> | @type null | <buffer> | @type memory | flush_interval 5s | </buffer> | </match>",
    ...(i % 10 === 0 ? ["<source> | @type mounted-file | path /logs/app.log | labels app=web | </source>"] : []),
  ];
  return lines(sections.join(" | "));
}

export function podOf(namespace: string, name: string, nodeName: string): Pod {
  const container = (containerName: string): { name: string; image: string } => ({
    name: containerName,
    image: `registry.example.com/${containerName}:1.0`,
  });
  return manifest(Pod, {
    metadata: { namespace, name, labels: { app: "web", tier: "front" } },
    spec: {
      nodeName,
      automountServiceAccountToken: false,
      containers: [{ ...container("app"), volumeMounts: [{ name: "logs", mountPath: "/logs" }] }, container("proxy")],
      volumes: [{ name: "logs", emptyDir: {} }],
    },
  });
}

export const otherNode = (i: number): string => `node-${1 + (i % (NODES - 1))}`;

/** Adds the namespaces from `first` up to `end`, each with its config and Pods. */
export async function addTeams({ client }: Cluster, first: number, end: number, podsEach: number): Promise<void> {
  await installCrds([FluentdConfig], { client, log: createLogger("silent"), mode: "true" });
  await inParallel(range(end).slice(first), async (i) => {
    await client.create(Namespace, manifest(Namespace, { metadata: { name: team(i) } }));
    await putConfig(client, team(i), configOf(i, "first"));
    for (const j of range(podsEach)) {
      await client.create(Pod, podOf(team(i), `web-${j}`, `node-${(i * podsEach + j) % NODES}`));
    }
  });
}
