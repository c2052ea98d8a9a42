import { createServer } from "node:http";
import { collectDefaultMetrics, Gauge, Registry } from "prom-client";
import { type ListenAddress, respond, serve } from "../../../runtime/http.ts";
import type { Logger } from "../../../runtime/log.ts";

/** Serves `/metrics`, and resolves to the function that records a namespace's verdict. */
export async function serveMetrics(
  address: ListenAddress,
  log: Logger,
  signal: AbortSignal,
): Promise<(namespace: string, valid: boolean | undefined) => void> {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  const status = new Gauge({
    name: "kube_fluentd_operator_namespace_config_status",
    help: "1 if the namespace's current config is valid, 0 if it is not.",
    labelNames: ["target_namespace"],
    registers: [registry],
  });
  const server = createServer((request, response) => {
    if (request.url?.split("?")[0] !== "/metrics") return respond(response, 404, "Not found\n");
    registry.metrics().then(
      (text) => respond(response, 200, text, registry.contentType),
      () => respond(response, 500, "The metrics could not be collected\n"),
    );
  });
  log.info({ port: await serve(server, address, signal) }, "Metrics are served.");
  return (namespace, valid) => {
    if (valid === undefined) status.remove(namespace);
    else status.labels(namespace).set(Number(valid));
  };
}
