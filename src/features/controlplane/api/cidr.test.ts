import { expect, it } from "vitest";
import { firstServiceAddress } from "./cidr.ts";

it.each([
  ["10.96.0.0/12", "10.96.0.1"],
  ["10.100.7.9/12", "10.96.0.1"],
  ["192.168.1.128/25", "192.168.1.129"],
  ["fd00:10::ffff/108", "fd00:10:0:0:0:0:0:1"],
  ["10.32.0.0/16,fd00::/108", "10.32.0.1"],
  ["10.96.0.0", undefined],
  ["10.96.0.0/32", undefined],
  ["10.32.0.0/16,nonsense", undefined],
  ["", undefined],
])("the first Service address of %j is %s", (range, address) => {
  expect(firstServiceAddress(range)).toBe(address);
});
