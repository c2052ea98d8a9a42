import { once } from "node:events";
import http, { type IncomingHttpHeaders } from "node:http";
import http2 from "node:http2";
import type { AddressInfo, Socket } from "node:net";
import type { Item } from "../../src/sandbox/otlp/decode.ts";
import {
  type Counts,
  countBySignal,
  type Listener,
  receiveGrpc,
  receiveHttp,
} from "../../src/sandbox/otlp/receiver.ts";

export interface OtlpBackend {
  /** On the host's loopback. Pods reach it through `cluster.exposeHostPort`. */
  readonly port: number;
  /** Every span, data point and log record so far, each with the headers of its request. */
  readonly items: (Item & { readonly headers: IncomingHttpHeaders })[];
  counts(): Counts;
  close(): void;
}

/** A plain-text backend that takes protobuf, gzipped or not, and keeps what arrives. */
export async function startOtlpBackend(protocol: "http" | "grpc" = "http"): Promise<OtlpBackend> {
  const items: OtlpBackend["items"] = [];
  const keep: Listener = (arrived, headers) => {
    for (const item of arrived) items.push({ ...item, headers });
  };
  const server = protocol === "http" ? http.createServer(receiveHttp(keep)) : http2.createServer(receiveGrpc(keep));
  const sockets = new Set<Socket>();
  server.on("connection", (socket: Socket) => sockets.add(socket));
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    port: (server.address() as AddressInfo).port,
    items,
    counts: () => countBySignal(items),
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
