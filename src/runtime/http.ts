// The little that our HTTP servers share.
import { once } from "node:events";
import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";

export interface ListenAddress {
  /** Every address if absent. */
  readonly host?: string;
  readonly port: number;
}

/** Reads `host:port`, `:port` or `[::1]:port`. */
export function parseListenAddress(text: string): ListenAddress | undefined {
  const [, bracketed, plain, port] = /^(?:\[([^\]]+)\]|([^:]*)):(\d{1,5})$/.exec(text) ?? [];
  if (port === undefined || Number(port) > 65_535) return undefined;
  return { host: bracketed ?? (plain || undefined), port: Number(port) };
}

/** Listens until the signal aborts, and resolves to the port. */
export async function serve(server: Server, address: ListenAddress, signal: AbortSignal): Promise<number> {
  server.listen({ ...address, signal });
  await once(server, "listening");
  signal.addEventListener("abort", () => server.closeAllConnections(), { once: true });
  return (server.address() as AddressInfo).port;
}

export function respond(
  response: ServerResponse,
  code: number,
  body: string | Buffer,
  type = "text/plain; charset=utf-8",
): void {
  response.writeHead(code, { "content-type": type, "content-length": Buffer.byteLength(body) }).end(body);
}

/** A whole body. @throws once it passes the limit. */
export async function readLimited(
  stream: IncomingMessage | NodeJS.ReadableStream,
  limitBytes: number,
): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > limitBytes) throw new Error(`the body is larger than ${limitBytes} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
