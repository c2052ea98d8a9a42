// The load, in protobuf as SDKs send it: 100 spans of 10 attributes, about 45 KB.
import { randomBytes } from "node:crypto";
import { range } from "../../test/support/objects.ts";

export const SPANS_PER_REQUEST = 100;

function field(number: number, ...content: (Buffer | string)[]): Buffer {
  const body = Buffer.concat(content.map((part) => Buffer.from(part)));
  const length: number[] = [];
  let left = body.length;
  for (; left > 127; left >>>= 7) length.push((left & 127) | 128);
  return Buffer.concat([Buffer.of((number << 3) | 2, ...length, left), body]);
}

function attributes(number: number, values: Record<string, string>): Buffer[] {
  return Object.entries(values).map(([key, value]) => field(number, field(1, key), field(2, field(1, value))));
}

const SPAN_ATTRIBUTES = attributes(
  9,
  Object.fromEntries(range(10).map((i) => [`app.attribute.${i}`, `a value like any other ${i}`.slice(-17)])),
);

export function spanRequest(resource: Record<string, string>, name: string): Buffer {
  const spans = range(SPANS_PER_REQUEST).map(() =>
    field(2, field(1, randomBytes(16)), field(2, randomBytes(8)), field(5, name), ...SPAN_ATTRIBUTES),
  );
  return field(1, field(1, ...attributes(1, resource)), field(2, ...spans));
}
