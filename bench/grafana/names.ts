// A name server that leads every name to the loopback address. A hosts file will not do for ten thousand names: the
// resolver reads it line by line for each, so the operator's CPU for a lookup would grow with their number.
import { createSocket } from "node:dgram";
import { once } from "node:events";

const ADDRESS = "127.0.53.53";
const HEADER_BYTES = 12;
const TYPE_A = 1;
/** The question's name, type A, class IN, 30 s to live, and 127.0.0.1. */
const LOOPBACK_RECORD = Buffer.from("c00c000100010000001e00047f000001", "hex");

export const RESOLV_CONF = `nameserver ${ADDRESS}\n`;

function answerTo(query: Buffer): Buffer {
  const typeAt = query.indexOf(0, HEADER_BYTES) + 1;
  const records = query.readUInt16BE(typeAt) === TYPE_A ? [LOOPBACK_RECORD] : [];
  // A response without error, with the question and these answers.
  const flagsAndCounts = Buffer.from([0x81, 0x80, 0, 1, 0, records.length, 0, 0, 0, 0]);
  return Buffer.concat([query.subarray(0, 2), flagsAndCounts, query.subarray(HEADER_BYTES, typeAt + 4), ...records]);
}

/** Needs the right to listen on port 53. Resolves to the function that stops it. */
export async function serveNames(): Promise<() => void> {
  const socket = createSocket("udp4", (query, { port, address }) => socket.send(answerTo(query), port, address));
  await once(socket.bind(53, ADDRESS), "listening");
  return () => void socket.close();
}
