import { BlockList, isIP } from "node:net";

export type SpecialRange = "loopback" | "link-local";

/** A set of CIDRs and single addresses; undefined if an entry is neither. IPv4 entries cover their IPv6-mapped forms. */
export function addressSet(entries: readonly string[]): BlockList | undefined {
  const set = new BlockList();
  for (const entry of entries) {
    const [, address = "", length] = /^([^/]+)(?:\/(\d{1,3}))?$/.exec(entry) ?? [];
    const bits = isIP(address) === 4 ? 32 : 128;
    if (!isIP(address) || Number(length ?? bits) > bits) return undefined;
    set.addSubnet(address, Number(length ?? bits), bits === 32 ? "ipv4" : "ipv6");
  }
  return set;
}

export function containsAddress(set: BlockList | undefined, address: string): boolean {
  return isIP(address) !== 0 && Boolean(set?.check(address, isIP(address) === 4 ? "ipv4" : "ipv6"));
}

const RANGES: readonly (readonly [SpecialRange, BlockList | undefined])[] = [
  // Connecting to the unspecified address reaches this host too.
  ["loopback", addressSet(["127.0.0.0/8", "0.0.0.0/8", "::1", "::"])],
  ["link-local", addressSet(["169.254.0.0/16", "fe80::/10", "fd00:ec2::254"])],
];

/** Whether an address, or a name that always means one, leads to this host or to its cloud's metadata service. */
export function specialRange(host: string): SpecialRange | undefined {
  const bare = host
    .replace(/^\[|\]$/g, "")
    .replace(/\.$/, "")
    .toLowerCase();
  if (bare === "localhost" || bare.endsWith(".localhost")) return "loopback";
  return RANGES.find(([, set]) => containsAddress(set, bare))?.[0];
}
