// Byte streams into a Pod, through the API server: a forwarded port, or a container's standard input.
import { randomBytes } from "node:crypto";
import http from "node:http";
import https from "node:https";
import { Duplex } from "node:stream";
import type { Connection } from "./connection.ts";
import type { ObjectKey } from "./objects.ts";
import { failure, readBody } from "./transport.ts";
import { decodeFrame, encodeFrame, OPCODES } from "./websocket.ts";

/** Each message starts with the number of a channel. We write to channel 0. */
interface Channels {
  readonly output: number;
  readonly error?: number;
  /** How many bytes open each channel before its content. */
  readonly preamble: number;
}

async function upgrade(connection: Connection, pod: ObjectKey, action: string, signal: AbortSignal): Promise<Duplex> {
  const { headers, tls, agent } = await connection.credentials();
  const path = `namespaces/${encodeURIComponent(pod.namespace ?? "")}/pods/${encodeURIComponent(pod.name)}/${action}`;
  const url = new URL(`${connection.server.replace(/\/$/, "")}/api/v1/${path}`);
  const handshake = {
    connection: "Upgrade",
    upgrade: "websocket",
    "sec-websocket-version": "13",
    "sec-websocket-key": randomBytes(16).toString("base64"),
    "sec-websocket-protocol": "v4.channel.k8s.io",
  };
  return new Promise((resolve, reject) => {
    (url.protocol === "http:" ? http : https)
      .get(url, { ...tls, agent: agent ?? false, signal, headers: { ...headers, ...handshake } })
      .on("upgrade", (_, socket, head) => {
        socket.unshift(head);
        resolve(socket);
      })
      .on("response", (response) => {
        readBody(response).then((body) => reject(failure(response.statusCode ?? 0, body)), reject);
      })
      .on("error", reject);
  });
}

function channelStream(socket: Duplex, { output, error, preamble }: Channels): Duplex {
  const stream = new Duplex({
    read: () => void socket.resume(),
    write: (chunk: Buffer, _, done) =>
      void socket.write(encodeFrame(OPCODES.binary, Buffer.concat([Buffer.of(0), chunk])), done),
    destroy(reason, done) {
      socket.destroy();
      done(reason);
    },
  });
  const opened = new Set<number>();
  let channel = 0;
  const receive = (opcode: number, payload: Buffer): void => {
    if (opcode === OPCODES.ping) socket.write(encodeFrame(OPCODES.pong, payload));
    if (opcode === OPCODES.close) socket.end();
    if (opcode > OPCODES.binary || payload.length === 0) return;
    const starts = opcode !== OPCODES.continuation;
    if (starts) channel = payload.readUInt8(0);
    const content = payload.subarray(Number(starts) + (opened.has(channel) ? 0 : preamble));
    opened.add(channel);
    if (content.length === 0) return;
    if (channel === error) stream.destroy(new Error(content.toString()));
    else if (channel === output && !stream.push(content)) socket.pause();
  };
  let pending: Buffer = Buffer.alloc(0);
  socket.on("data", (chunk: Buffer) => {
    pending = Buffer.concat([pending, chunk]);
    for (let frame = decodeFrame(pending); frame; frame = decodeFrame(pending)) {
      pending = pending.subarray(frame.size);
      receive(frame.opcode, frame.payload);
    }
  });
  socket.on("close", () => stream.push(null));
  socket.on("error", (reason) => stream.destroy(reason));
  return stream;
}

/** One TCP connection to a port on the Pod's loopback. Destroy it when done. */
export async function forwardPort(
  connection: Connection,
  pod: ObjectKey,
  port: number,
  signal: AbortSignal,
): Promise<Duplex> {
  const socket = await upgrade(connection, pod, `portforward?ports=${port}`, signal);
  return channelStream(socket, { output: 0, error: 1, preamble: 2 });
}

/** A running container's standard input and output. Destroy it when done; ending it does not end the input. */
export async function attach(
  connection: Connection,
  pod: ObjectKey,
  container: string,
  signal: AbortSignal,
): Promise<Duplex> {
  const action = `attach?container=${encodeURIComponent(container)}&stdin=true&stdout=true`;
  return channelStream(await upgrade(connection, pod, action, signal), { output: 1, error: 3, preamble: 0 });
}
