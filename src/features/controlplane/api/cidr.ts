import { isIP } from "node:net";

function groupsOf(address: string): number[] {
  if (isIP(address) === 4) return address.split(".").map(Number);
  const [head = [], tail = []] = address.split("::").map((half) => half.split(":").filter(Boolean));
  const zeros = Array<string>(8 - head.length - tail.length).fill("0");
  return [...head, ...zeros, ...tail].map((group) => Number.parseInt(group, 16));
}

function firstAddress(range: string): string | undefined {
  const [, address = "", length] = /^([\d.]+|[\da-fA-F:]+)\/(\d{1,3})$/.exec(range) ?? [];
  if (!isIP(address)) return undefined;
  const [width, radix, separator] = isIP(address) === 4 ? [8, 10, "."] : [16, 16, ":"];
  const groups = groupsOf(address);
  if (Number(length) > groups.length * width - 2) return undefined;
  return groups
    .map((group, i) => {
      const hostBits = Math.min(Math.max((i + 1) * width - Number(length), 0), width);
      return (((group >> hostBits) << hostBits) + (i === groups.length - 1 ? 1 : 0)).toString(radix);
    })
    .join(separator);
}

/**
 * The address that the `kubernetes` Service gets from one range, or from two that a comma joins. Undefined if the text
 * is neither.
 */
export function firstServiceAddress(ranges: string): string | undefined {
  const addresses = ranges.split(",").map(firstAddress);
  return addresses.length <= 2 && addresses.every(Boolean) ? addresses[0] : undefined;
}
