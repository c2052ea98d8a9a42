import type { GrafanaSettings } from "../../../src/features/grafana/settings.ts";

export const SETTINGS: GrafanaSettings = {
  policy: {
    namespace: "signalbox-system",
    strict: false,
    trusts: () => true,
    signalboxImage: undefined,
    mirrored: String,
  },
  image: "docker.io/grafana/grafana:13.1.3",
  clusterDomain: undefined,
  resyncMs: 0,
  allowedAddresses: undefined,
  catalogUrl: "http://catalog.invalid",
  tokenFile: "/nonexistent/token",
  proxyFor: () => undefined,
};
