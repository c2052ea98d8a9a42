import type { JsonObject } from "../../kube/json.ts";

/** The discovery mechanisms that the allocator service implements, by their keys in a scrape config. */
export const SUPPORTED_DISCOVERY: readonly string[] = [
  "static_configs",
  "file_sd_configs",
  "dns_sd_configs",
  "http_sd_configs",
  "kubernetes_sd_configs",
];

/** The `*_sd_configs` keys of a scrape config that ask for a mechanism which the service lacks. An empty list asks for nothing. */
export function unsupportedDiscovery(scrapeConfig: JsonObject): string[] {
  return Object.entries(scrapeConfig)
    .filter(([key]) => key.endsWith("_sd_configs") && !SUPPORTED_DISCOVERY.includes(key))
    .filter(([, blocks]) => (Array.isArray(blocks) ? blocks.length > 0 : Boolean(blocks)))
    .map(([key]) => key)
    .sort();
}
