// What becomes of a Pod's first spans when it is given the address of another namespace's Pod that has just gone.
import { PORTS } from "../../../src/features/routing/api/names.ts";
import { SENDER_UID } from "../../../src/features/routing/config/identity.ts";
import { Pod, Service } from "../../../src/kube/kinds.ts";
import { manifest } from "../../../src/kube/objects.ts";
import type { Cluster } from "../../../src/sandbox/cluster-api.ts";
import { mustGet, uniqueName, untilGone, untilObject } from "../objects.ts";
import { eventually } from "../wait.ts";
import type { Backend } from "./rig.ts";

/** The network plugin hands out the address after the one in this file. */
const LAST_ADDRESS = { folder: "/var/lib/cni/networks/sandbox", file: "last_reserved_ip.0" };

// A shell starts within milliseconds, which is the worst case. Each span is named by the time since the node's boot.
const EAGER_SENDER = `trap exit TERM
while :; do
  read now rest < /proc/uptime
  wget -q -O /dev/null --header 'Content-Type: application/json' --post-data \\
    '{"resourceSpans":[{"resource":{"attributes":[{"key":"'$KEY'","value":{"stringValue":"'$POD_UID'"}}]},"scopeSpans":[{"spans":[{"name":"'$HOSTNAME' '$now'"}]}]}]}' $TARGET 2>/dev/null
  usleep 20000
done`;

export interface Team {
  readonly namespace: string;
  readonly backend: Backend;
}

export interface Reuse {
  /** How many of the new Pod's spans reached the old team. */
  readonly strays: number;
  /** From the first of them to the first that reached its own team. */
  readonly windowMs: number;
}

/** Both teams need a route of traces, and the agents must be ready. */
export async function reuseAddress(
  cluster: Cluster,
  collectors: string,
  old: Team,
  next: Team,
  statesUid: boolean,
): Promise<Reuse> {
  const { client } = cluster;
  const image = await cluster.image("node");
  const { spec: service } = await mustGet(client, Service, { namespace: collectors, name: "telemetry-otlp" });
  const start = async (namespace: string, script: string, spec: object = {}, container: object = {}): Promise<Pod> => {
    const metadata = { namespace, name: uniqueName("reuse") };
    const containers = [{ name: "app", image, command: ["sh", "-c", script], ...container }];
    await eventually(() => client.apply(Pod, manifest(Pod, { metadata, spec: { ...spec, containers } })));
    return untilObject(client, Pod, metadata, ({ status }) => {
      if (status?.phase !== ("restartPolicy" in spec ? "Succeeded" : "Running") || !status.podIP)
        throw new Error(`It is ${status?.phase}`);
    });
  };
  const remove = async ({ metadata }: Pod): Promise<void> => {
    await client.delete(Pod, metadata);
    await untilGone(client, Pod, metadata);
  };

  const first = await start(old.namespace, "trap exit TERM; sleep 600 & wait");
  const address = first.status?.podIP ?? "";
  const before = address.replace(/\d+$/, (last) => String(Number(last) - 1));
  const onNode = {
    hostNetwork: true,
    restartPolicy: "Never",
    volumes: [{ name: "cni", hostPath: { path: LAST_ADDRESS.folder } }],
  };
  await remove(
    await start(collectors, `printf ${before} > /cni/${LAST_ADDRESS.file}`, onNode, {
      volumeMounts: [{ name: "cni", mountPath: "/cni" }],
    }),
  );
  await remove(first);

  const env = [
    { name: "TARGET", value: `http://${service?.clusterIP}:${PORTS.http}/v1/traces` },
    { name: "KEY", value: statesUid ? SENDER_UID : "unrelated" },
    { name: "POD_UID", valueFrom: { fieldRef: { fieldPath: "metadata.uid" } } },
  ];
  const second = await start(next.namespace, EAGER_SENDER, {}, { env });
  if (second.status?.podIP !== address) throw new Error(`The new Pod got ${second.status?.podIP}, not ${address}.`);
  const timesAt = ({ backend }: Team): number[] =>
    backend.names(new RegExp(`^${second.metadata.name} `)).map((name) => Number(name.split(" ")[1]) * 1000);
  await eventually(() => {
    if (timesAt(next).length < 50) throw new Error("The new Pod's own backend has too few of its spans.");
  });
  await remove(second);
  const strays = timesAt(old);
  const corrected = Math.min(...timesAt(next));
  if (strays.some((time) => time > corrected)) throw new Error("A span went astray after the new Pod was known.");
  return { strays: strays.length, windowMs: strays.length > 0 ? corrected - Math.min(...strays) : 0 };
}
