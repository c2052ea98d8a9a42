// The receiving end of OTLP, in protobuf over HTTP or gRPC, for backends that only look at what arrives.
import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from "node:http";
import type { Http2ServerRequest, Http2ServerResponse } from "node:http2";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { messageOf } from "../../kube/errors.ts";
import { decodeRequest, type Item, SIGNALS, type Signal } from "./decode.ts";

export type Counts = Record<Signal, number>;
export type Listener = (items: Item[], headers: IncomingHttpHeaders) => void;

const PROTOBUF = "application/x-protobuf";
const GRPC_SERVICES: Record<Signal, string> = {
  traces: "TraceService",
  metrics: "MetricsService",
  logs: "LogsService",
};
const GRPC_INVALID_ARGUMENT = 3;
/** A compression flag and a length. All zeros, it is also an empty answer. */
const GRPC_PREFIX_BYTES = 5;

export function countBySignal(items: readonly Item[], counts: Counts = { traces: 0, metrics: 0, logs: 0 }): Counts {
  for (const { signal } of items) counts[signal]++;
  return counts;
}

/** A request listener for `node:http`. */
export function receiveHttp(listener: Listener): (request: IncomingMessage, response: ServerResponse) => Promise<void> {
  return async (request, response) => {
    try {
      const { url, headers } = request;
      const signal = SIGNALS.find((name) => url?.endsWith(`/v1/${name}`));
      if (!signal || headers["content-type"] !== PROTOBUF) throw new Error(`Send ${PROTOBUF} to /v1/SIGNAL.`);
      const body = await buffer(request);
      listener(decodeRequest(signal, headers["content-encoding"] === "gzip" ? gunzipSync(body) : body), headers);
      response.writeHead(200, { "content-type": PROTOBUF }).end();
    } catch (error) {
      response.writeHead(400, { "content-type": "text/plain" }).end(messageOf(error));
    }
  };
}

/** A request listener for `node:http2`. */
export function receiveGrpc(
  listener: Listener,
): (request: Http2ServerRequest, response: Http2ServerResponse) => Promise<void> {
  return async (request, response) => {
    try {
      const signal = SIGNALS.find((name) => request.url.endsWith(`.${GRPC_SERVICES[name]}/Export`));
      if (!signal) throw new Error("This is not an OTLP service.");
      const frame = await buffer(request);
      const body = frame.subarray(GRPC_PREFIX_BYTES);
      listener(decodeRequest(signal, frame[0] === 1 ? gunzipSync(body) : body), request.headers);
      response.addTrailers({ "grpc-status": 0 });
    } catch (error) {
      response.addTrailers({
        "grpc-status": GRPC_INVALID_ARGUMENT,
        "grpc-message": encodeURIComponent(messageOf(error)),
      });
    }
    response.writeHead(200, { "content-type": "application/grpc" }).end(Buffer.alloc(GRPC_PREFIX_BYTES));
  };
}
