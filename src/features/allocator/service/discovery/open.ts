import type { ScrapeConfig } from "../config/scrape-config.ts";
import type { Gate } from "../relabel/gates.ts";
import { dnsLister, type NameService } from "./dns.ts";
import { fileLister } from "./file.ts";
import { httpLister, unsupportedHttpSetting } from "./http.ts";
import type { KubernetesDiscovery } from "./kubernetes/discovery.ts";
import { PolledSource, staticSource } from "./listed.ts";
import { refusedSource, type Sink, type Source } from "./source.ts";

export interface DiscoveryRequest {
  readonly blocks: Pick<ScrapeConfig, Extract<keyof ScrapeConfig, "static_configs" | `${string}_sd_configs`>>;
  readonly unsupported: readonly string[];
  readonly gates: readonly Gate[];
}

/** Starts one source for each discovery block of a job. All report to the same sink. */
export type OpenSources = (request: DiscoveryRequest, sink: Sink) => Source[];

function unsupportedSource(what: string): Source {
  return refusedSource(
    `${what} is not supported, so it finds no targets. Use upstream's allocator image for this job.`,
  );
}

export function sourceOpener(kubernetes: KubernetesDiscovery, names: NameService): OpenSources {
  return ({ blocks, unsupported, gates }, sink) => [
    ...unsupported.map(unsupportedSource),
    ...(blocks.static_configs?.length ? [staticSource(blocks.static_configs, sink)] : []),
    ...(blocks.file_sd_configs ?? []).map((block) => new PolledSource(fileLister(block), sink)),
    ...(blocks.dns_sd_configs ?? []).map((block) => new PolledSource(dnsLister(block, names), sink)),
    ...(blocks.http_sd_configs ?? []).map((block, i) => {
      const setting = unsupportedHttpSetting(block);
      return setting
        ? unsupportedSource(`http_sd_configs[${i}].${setting}`)
        : new PolledSource(httpLister(block), sink);
    }),
    ...(blocks.kubernetes_sd_configs ?? []).map((block, i) => {
      const setting = (["api_server", "kubeconfig_file"] as const).find((field) => block[field]);
      return setting
        ? unsupportedSource(`kubernetes_sd_configs[${i}].${setting}`)
        : kubernetes.open(block, gates, sink);
    }),
  ];
}
