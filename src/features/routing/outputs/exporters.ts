import type { JsonObject } from "../../../kube/json.ts";
import { parseQuantity } from "../../../kube/quantity.ts";
import type { Fleet } from "../api/gateway.ts";
import type { Signal } from "../api/names.ts";
import type { Component } from "../destination.ts";
import { type Endpoint, urlOf } from "./endpoint.ts";
import type { Pems } from "./tls.ts";

/** A backend, with everything about it checked. */
export interface Backend {
  /** Unique among all destinations. It shows in the collectors' metrics. */
  readonly name: string;
  readonly endpoint: Endpoint;
  readonly headers: Readonly<Record<string, string>>;
  readonly pems: Pems;
  readonly insecureSkipVerify?: boolean;
  readonly compression?: string;
  /** The id of an extension. */
  readonly authenticator?: string;
}

/** The default costs half a megabyte for each exporter. */
const WRITE_BUFFER_BYTES = 32 * 1024;
/** The queue of remote write counts batches, not bytes. This is about what a full one weighs. */
const BATCH_BYTES = 64 * 1024;

export function queueBytes(fleet: Fleet): number {
  return Math.floor(parseQuantity(fleet.routes.queueSize) ?? 0);
}

function client({ endpoint, headers, pems, insecureSkipVerify, compression, authenticator }: Backend): JsonObject {
  const tls = endpoint.plaintext
    ? { insecure: true }
    : { ca_pem: pems.ca, cert_pem: pems.cert, key_pem: pems.key, insecure_skip_verify: insecureSkipVerify };
  return {
    headers: Object.keys(headers).length > 0 ? headers : undefined,
    tls,
    compression,
    auth: authenticator && { authenticator },
    write_buffer_size: WRITE_BUFFER_BYTES,
  };
}

/** With `wholeUrlFor`, the endpoint is that signal's full URL; without, the collector appends `/v1/<signal>`. */
export function otlpExporter(
  backend: Backend,
  protocol: "grpc" | "http",
  fleet: Fleet,
  wholeUrlFor?: Signal,
): Component {
  // Without a scheme, gRPC would read a host named `unix` as one.
  const address = protocol === "grpc" ? `dns:///${backend.endpoint.authority}` : urlOf(backend.endpoint);
  return {
    id: `otlp_${protocol}/${backend.name}`,
    config: {
      [wholeUrlFor ? `${wholeUrlFor}_endpoint` : "endpoint"]: address,
      ...client(backend),
      sending_queue: { sizer: "bytes", queue_size: queueBytes(fleet), num_consumers: 2 },
    },
  };
}

export function remoteWriteExporter(backend: Backend, fleet: Fleet): Component {
  return {
    id: `prometheus_remote_write/${backend.name}`,
    config: {
      endpoint: urlOf(backend.endpoint),
      ...client(backend),
      // This exporter retries only within its timeout.
      timeout: "5m",
      // Otherwise the series of two Pods of one service would be the same series.
      resource_to_telemetry_conversion: { enabled: true },
      // One at a time, since Prometheus refuses samples that arrive out of order.
      remote_write_queue: { queue_size: Math.ceil(queueBytes(fleet) / BATCH_BYTES), num_consumers: 1 },
    },
  };
}

/** Both of Prometheus's exporters need it. Remote write would drop deltas, and count them as sent. */
export const ACCUMULATE_DELTAS: Component = { id: "delta_to_cumulative", config: { max_streams: 100_000 } };
