// The two places where the playground can be held, and how the operator and the scenes are set up in each.
import { resolve } from "node:path";
import { Client } from "../../kube/client.ts";
import { loadConnection } from "../../kube/connection.ts";
import { tolerate } from "../../kube/errors.ts";
import { Namespace } from "../../kube/kinds.ts";
import { manifest } from "../../kube/objects.ts";
import { startCluster } from "../cluster.ts";
import type { ClusterOptions } from "../cluster-api.ts";
import { ADMINISTRATOR } from "../control-plane.ts";
import { writeKubeconfig } from "../credentials.ts";
import { freePort, LOOPBACK } from "../network.ts";
import type { OpenSite } from "../open-site.ts";
import { programPath } from "../programs/index.ts";
import { flagsOf, Site } from "../site.ts";
import { startAsPods } from "./pods.ts";
import { startAsProcesses } from "./processes.ts";
import { type Backend, collectorScene, type Party, type Scene, teamsScene } from "./scenes.ts";

const OPERATOR_NAMESPACE = "signalbox-system";

export interface Venue {
  readonly client: Client;
  readonly kubeconfig: string;
  /** For objects that name none. */
  readonly namespace: string;
  readonly scenes: readonly Scene[];
  /** Completes the command line that runs the operator. */
  operator(command: readonly string[]): string[];
  start(party: Party): Promise<Backend[]>;
}

export interface SandboxVenueOptions extends ClusterOptions {
  /** Where Pods send OTLP to a TelemetryGateway that runs in the namespace given. */
  gatewayEndpoint(namespace: string): string;
}

export async function inSandbox({ site, defer }: OpenSite, options: SandboxVenueOptions): Promise<Venue> {
  const collector = await programPath("otelcol", options);
  const cluster = await startCluster(options);
  defer(cluster.stop);
  const { client, kubeconfig, hasNode, record } = cluster;
  const namespace = "playground";
  const scenes = [
    collectorScene(namespace),
    ...(hasNode ? [teamsScene(options.gatewayEndpoint(OPERATOR_NAMESPACE))] : []),
  ];
  for (const { namespace: name } of scenes.flatMap(({ parties }) => parties)) {
    await client.create(Namespace, manifest(Namespace, { metadata: { name } }));
  }
  if (hasNode) options.progress?.("Packing images");
  const [collectorImage, signalboxImage] = await Promise.all([cluster.image("collector"), cluster.image("signalbox")]);
  const webhookAddress = `${LOOPBACK}:${await freePort()}`;
  const flags = flagsOf({
    kubeconfig: await writeKubeconfig(
      new Site(cluster.directory, hasNode),
      "operator",
      ADMINISTRATOR,
      record.insidePort,
    ),
    namespace: OPERATOR_NAMESPACE,
    "webhook-bind-address": webhookAddress,
    "webhook-url": `https://${webhookAddress}`,
    "collector-image": collectorImage,
    "gateway-image": collectorImage,
    "signalbox-image": signalboxImage,
  });
  return {
    client,
    kubeconfig,
    namespace,
    scenes,
    operator: (command) => cluster.inside([...command, ...flags]),
    start: (party) =>
      hasNode ? startAsPods(client, party, signalboxImage) : startAsProcesses(site, client, party, collector),
  };
}

export interface OwnVenueOptions extends Pick<ClusterOptions, "progress"> {
  readonly kubeconfig: string;
  readonly nodeImage: string;
  /** Unless it is given, the operator's default. */
  readonly collectorImage?: string;
}

/** Everything stays in one new namespace. So there are no webhooks, and no gateway, which would read every node's logs. */
export async function inOwnCluster({ defer }: OpenSite, options: OwnVenueOptions): Promise<Venue> {
  const kubeconfig = resolve(options.kubeconfig);
  const client = Client.connect(await loadConnection({ kubeconfig }));
  defer(async () => client.close());
  const path = "/apis/opentelemetry.io/v1beta1";
  const hasCrds = (await client.text({ method: "GET", path }).catch(tolerate(404))) !== undefined;
  if (!hasCrds) options.progress?.("Installing the OpenTelemetryCollector CRD, which will stay");
  const fresh = { generateName: "signalbox-playground-", name: "" };
  const { name: namespace, uid } = (await client.create(Namespace, manifest(Namespace, { metadata: fresh }))).metadata;
  defer(() => client.delete(Namespace, { name: namespace }, { preconditions: { uid } }));
  const flags = flagsOf({
    kubeconfig,
    namespace,
    "watch-namespaces": namespace,
    controllers: "OpenTelemetryCollector",
    "install-crds": !hasCrds,
    ...(options.collectorImage && { "collector-image": options.collectorImage }),
  });
  return {
    client,
    kubeconfig,
    namespace,
    scenes: [collectorScene(namespace)],
    operator: (command) => [...command, ...flags],
    start: (party) => startAsPods(client, party, options.nodeImage),
  };
}
