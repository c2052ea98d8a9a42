import type { BlockList } from "node:net";
import type { Policy } from "../../runtime/feature.ts";

export interface GrafanaSettings {
  readonly policy: Policy;
  /** The image of a new instance that names no version. */
  readonly image: string;
  /** Appended to the names of Services. */
  readonly clusterDomain: string | undefined;
  /** Zero means never. */
  readonly resyncMs: number;
  /** Loopback and link-local addresses that may be called all the same. */
  readonly allowedAddresses: BlockList | undefined;
  /** The root of grafana.com, or of a mirror. */
  readonly catalogUrl: string;
  /** Holds the token for `client.useKubeAuth`. */
  readonly tokenFile: string;
  /** The proxy for a URL outside the cluster, if it has one. */
  proxyFor(url: string): string | undefined;
}
