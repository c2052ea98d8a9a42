import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { loadConnection } from "../../../src/kube/connection.ts";
import { Transport } from "../../../src/kube/transport.ts";
import { serve } from "../../../src/runtime/http.ts";

const [BETA, STABLE] = ["discovery.k8s.io/v1beta1", "discovery.k8s.io/v1"];

/** A read-only relay to the API server that gives EndpointSlices their beta name, the only one that an old Prometheus knows. */
export async function relayWithBetaSlices(kubeconfig: string, signal: AbortSignal): Promise<string> {
  const transport = new Transport(await loadConnection({ kubeconfig }));
  signal.addEventListener("abort", () => transport.close());
  const server = createServer(async ({ url = "" }, response) => {
    try {
      const input = await transport.open({
        method: "GET",
        path: url.replace(BETA, STABLE),
        streaming: true,
        silenceMs: 600_000,
      });
      response.writeHead(200, { "content-type": "application/json" }).flushHeaders();
      for await (const line of createInterface({ input }))
        response.write(`${line.replaceAll(`"${STABLE}"`, `"${BETA}"`)}\n`);
      response.end();
    } catch {
      // Prometheus asks again.
      response.destroy();
    }
  });
  return `http://127.0.0.1:${await serve(server, { host: "127.0.0.1", port: 0 }, signal)}`;
}
