import { expect, it } from "vitest";
import { decodeFrame, encodeFrame, OPCODES } from "./websocket.ts";

const HEADERS = [
  [0, "8200"],
  [125, "827d"],
  [126, "827e007e"],
  [65_535, "827effff"],
  [65_536, "827f0000000000010000"],
];

const content = (length) => Buffer.alloc(length, "signalbox");

it.each(HEADERS)("reads a frame of %i bytes once all of it is there", (length, header) => {
  const frame = Buffer.concat([Buffer.from(header, "hex"), content(length)]);
  for (const cut of [0, 1, header.length / 2 - 1, frame.length - 1])
    expect(decodeFrame(frame.subarray(0, cut))).toBeUndefined();
  const decoded = decodeFrame(Buffer.concat([frame, Buffer.of(0x88, 0)]));
  expect(decoded).toMatchObject({ opcode: OPCODES.binary, size: frame.length });
  expect(decoded.payload.equals(content(length))).toBe(true);
});

it.each(HEADERS)("writes a masked frame of %i bytes", (length, header) => {
  const expected = Buffer.from(header, "hex");
  expected[1] |= 0x80;
  const frame = encodeFrame(OPCODES.binary, content(length));
  const [mask, masked] = [frame.subarray(expected.length, expected.length + 4), frame.subarray(expected.length + 4)];
  expect(frame.subarray(0, expected.length)).toEqual(expected);
  expect(content(length).equals(masked.map((byte, i) => byte ^ mask[i % 4]))).toBe(true);
});
