import type { Resolver } from "node:dns/promises";
import type { Labels } from "../../../../kube/objects.ts";
import type { DnsConfig } from "../config/discovery.ts";
import { joinHostPort } from "../labels.ts";
import { type Lister, refreshMs, targetsOf } from "./listed.ts";

export interface NameService {
  readonly resolver: Resolver;
  /** The text of `resolv.conf`, for its search domains: the resolver applies none to a query for records. */
  readonly resolvConf: string;
}

interface Found {
  readonly host: string;
  readonly port?: number;
  readonly labels?: Labels;
}

const QUERIES: Record<DnsConfig["type"], (resolver: Resolver, name: string) => Promise<Found[]>> = {
  A: async (resolver, name) => (await resolver.resolve4(name)).map((host) => ({ host })),
  AAAA: async (resolver, name) => (await resolver.resolve6(name)).map((host) => ({ host })),
  SRV: async (resolver, name) =>
    (await resolver.resolveSrv(name)).map(({ name: host, port }) => ({
      host,
      port,
      labels: { __meta_dns_srv_record_target: `${host}.`, __meta_dns_srv_record_port: String(port) },
    })),
  MX: async (resolver, name) =>
    (await resolver.resolveMx(name)).map(({ exchange: host }) => ({
      host,
      labels: { __meta_dns_mx_record_target: `${host}.` },
    })),
  NS: async (resolver, name) =>
    (await resolver.resolveNs(name)).map((host) => ({ host, labels: { __meta_dns_ns_record_target: `${host}.` } })),
};

/** The names to try, in the order that the C library would. */
function searchList(name: string, resolvConf: string): string[] {
  if (name.endsWith(".")) return [name];
  const domains = [...resolvConf.matchAll(/^(?:search|domain)[ \t]+(.*)$/gm)].at(-1)?.[1]?.match(/\S+/g) ?? [];
  const dots = Number(/^options\b.*\bndots:(\d+)/m.exec(resolvConf)?.[1] ?? 1);
  const searched = domains.map((domain) => `${name}.${domain}`);
  return name.split(".").length > dots ? [name, ...searched] : [...searched, name];
}

async function lookUp(name: string, type: DnsConfig["type"], { resolver, resolvConf }: NameService): Promise<Found[]> {
  let failure: unknown;
  for (const candidate of searchList(name, resolvConf)) {
    try {
      return await QUERIES[type](resolver, candidate);
    } catch (error) {
      if (!["ENOTFOUND", "ENODATA"].includes((error as NodeJS.ErrnoException).code ?? "")) failure ??= error;
    }
  }
  // A name has no records only if every server that was asked said so.
  if (failure) throw failure;
  return [];
}

export function dnsLister({ names, type, port, refresh_interval }: DnsConfig, service: NameService): Lister {
  return {
    intervalMs: refreshMs(refresh_interval, 30),
    keys: async () => names,
    async read(name, note) {
      const records = await lookUp(name, type, service);
      if (records.length === 0) note(`${name} has no ${type} record.`);
      const groups = records.map((record) => ({
        targets: [joinHostPort(record.host, record.port ?? port ?? 0)],
        labels: record.labels,
      }));
      return targetsOf(groups, { __meta_dns_name: name });
    },
  };
}
