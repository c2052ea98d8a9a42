// A Pod that a test works by remote control, so that what it sends really comes from that Pod.
import { otlpEndpoint, type Signal } from "../../../src/features/routing/api/names.ts";
import { isReady } from "../../../src/features/routing/fleet/observed.ts";
import { Pod } from "../../../src/kube/kinds.ts";
import { type Metadata, manifest } from "../../../src/kube/objects.ts";
import type { Cluster } from "../../../src/sandbox/cluster-api.ts";
import { untilObject } from "../objects.ts";
import { eventually } from "../wait.ts";
import { postOtlp } from "./requests.ts";

export const SENDER_PORT = 8080;

/** The status given for a request that got no answer. */
export const NO_ANSWER = 599;

// Each request is relayed once, on a new connection, so that a port that refuses cannot go unnoticed.
const RELAY = `
const http = require("node:http");
process.on("SIGTERM", () => process.exit());
http.createServer((request, response) => {
  if (request.url === "/metrics")
    return response.setHeader("content-type", "text/plain; version=1.0.0; escaping=allow-utf-8").end(process.env.METRICS);
  if (request.url === "/stdout") return request.on("end", () => response.end()).pipe(process.stdout);
  const options = { method: "POST", agent: false, headers: { "content-type": "application/json", "x-forwarded-for": process.env.POSE_AS } };
  const relayed = http.request(process.env.TARGET + request.url, options, (answer) => response.writeHead(answer.resume().statusCode).end());
  request.pipe(relayed.on("error", () => response.writeHead(${NO_ANSWER}).end()));
}).listen(${SENDER_PORT});`;

export interface Sender {
  readonly pod: Pod;
  /** One attempt. Resolves to the agent's status. */
  post(signal: Signal, request: object): Promise<number>;
  /** Tries until the agent accepts, as an SDK would. */
  send(signal: Signal, request: object): Promise<void>;
  print(line: string): Promise<void>;
}

interface SenderOptions {
  /** Where the collectors run. */
  readonly collectors: string;
  /** What it serves at /metrics. */
  readonly metrics?: string;
  /** An address that its forwarding header claims. */
  readonly poseAs?: string;
}

export async function startSender(cluster: Cluster, metadata: Metadata, options: SenderOptions): Promise<Sender> {
  const { client } = cluster;
  const variables = {
    TARGET: otlpEndpoint(options.collectors),
    METRICS: options.metrics ?? "",
    POSE_AS: options.poseAs ?? "unknown",
  };
  const container = {
    name: "app",
    image: await cluster.image("node"),
    command: ["node", "-e", RELAY],
    env: Object.entries(variables).map(([name, value]) => ({ name, value })),
    ports: [{ containerPort: SENDER_PORT }],
    readinessProbe: { tcpSocket: { port: SENDER_PORT }, periodSeconds: 1, failureThreshold: 60, timeoutSeconds: 5 },
  };
  // A new namespace takes no Pod until its ServiceAccount exists.
  await eventually(() => client.apply(Pod, manifest(Pod, { metadata, spec: { containers: [container] } })));
  const pod = await untilObject(client, Pod, metadata, (live) => {
    if (!isReady(live)) throw new Error(`The sender is not ready: ${JSON.stringify(live.status)}`);
  });
  const url = `http://127.0.0.1:${await cluster.forward({ host: pod.status?.podIP ?? "", port: SENDER_PORT })}`;
  return {
    pod,
    post: (signal, request) => postOtlp(url, signal, request),
    send: (signal, request) =>
      eventually(async () => {
        const status = await postOtlp(url, signal, request);
        if (status !== 200) throw new Error(`The agent answered ${status}`);
      }),
    print: async (line) => void (await fetch(`${url}/stdout`, { method: "POST", body: `${line}\n` })),
  };
}
