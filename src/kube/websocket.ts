// The client's half of RFC 6455, as much of it as the API server's streams use. Node 20 has no WebSocket.
import { randomBytes } from "node:crypto";

export const OPCODES = { continuation: 0, binary: 2, close: 8, ping: 9, pong: 10 } as const;

const FINAL = 0x80;
const MASKED = 0x80;
const LONG = 126;
const HUGE = 127;

export interface Frame {
  readonly opcode: number;
  readonly payload: Buffer;
  /** How many bytes the frame takes, header included. */
  readonly size: number;
}

/** A whole message from the client, which is always masked. */
export function encodeFrame(opcode: number, payload: Buffer): Buffer {
  const { length } = payload;
  const extra = length < LONG ? 0 : length < 2 ** 16 ? 2 : 8;
  const frame = Buffer.alloc(2 + extra + 4 + length);
  frame[0] = FINAL | opcode;
  frame[1] = MASKED | (extra === 0 ? length : extra === 2 ? LONG : HUGE);
  if (extra === 2) frame.writeUInt16BE(length, 2);
  if (extra === 8) frame.writeBigUInt64BE(BigInt(length), 2);
  const mask = randomBytes(4);
  mask.copy(frame, 2 + extra);
  for (let i = 0; i < length; i += 1) frame[6 + extra + i] = (payload[i] as number) ^ (mask[i & 3] as number);
  return frame;
}

/** The first frame from the server, which is never masked; undefined until all of it is there. */
export function decodeFrame(bytes: Buffer): Frame | undefined {
  const [first = 0, short = 0] = bytes;
  const start = short === HUGE ? 10 : short === LONG ? 4 : 2;
  if (bytes.length < start) return undefined;
  const length = start === 2 ? short : start === 4 ? bytes.readUInt16BE(2) : Number(bytes.readBigUInt64BE(2));
  const size = start + length;
  return bytes.length < size ? undefined : { opcode: first & 0x0f, payload: bytes.subarray(start, size), size };
}
