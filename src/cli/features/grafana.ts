import type { BlockList } from "node:net";
import { getProxyForUrl } from "proxy-from-env";
import { addressSet } from "../../runtime/addresses.ts";
import { duration, optionalText, text, valueFlag } from "../flags.ts";
import { defineWiring } from "../wiring.ts";

const DEFAULT_IMAGE = "docker.io/grafana/grafana:13.1.3";

function addresses(list: string): BlockList {
  const set = addressSet(list.split(",").flatMap((entry) => entry.trim() || []));
  if (!set) throw new Error("expected addresses or CIDRs, separated by commas");
  return set;
}

export const grafana = defineWiring({
  name: "grafana",
  kinds: [
    "Grafana",
    "GrafanaAlertRuleGroup",
    "GrafanaContactPoint",
    "GrafanaDashboard",
    "GrafanaDatasource",
    "GrafanaFolder",
    "GrafanaLibraryPanel",
    "GrafanaManifest",
    "GrafanaMuteTiming",
    "GrafanaNotificationPolicy",
    "GrafanaNotificationPolicyRoute",
    "GrafanaNotificationTemplate",
    "GrafanaServiceAccount",
  ],
  flags: {
    grafanaImage: text("The image of a new Grafana that names no version", DEFAULT_IMAGE, {
      env: ["RELATED_IMAGE_GRAFANA"],
    }),
    defaultResyncPeriod: duration("How often changes made in Grafana are undone; 0 means never", "10m", {
      env: ["DEFAULT_RESYNC_PERIOD"],
    }),
    clusterDomain: optionalText("Appended to the Service names by which Grafana is called", {
      env: ["CLUSTER_DOMAIN"],
    }),
    grafanaAllowAddresses: valueFlag(
      "<cidrs>",
      "Loopback and link-local addresses that a Grafana resource may make the operator call",
      "",
      addresses,
    ),
    grafanaComUrl: text("Where spec.grafanaCom is downloaded from", "https://grafana.com"),
    grafanaTokenFile: text(
      "The token for spec.client.useKubeAuth",
      "/var/run/secrets/grafana.com/serviceaccount/token",
    ),
  },
  async load(values, policy) {
    const { grafanaFeature } = await import("../../features/grafana/index.ts");
    return grafanaFeature({
      policy,
      image: values.grafanaImage === DEFAULT_IMAGE ? policy.mirrored(DEFAULT_IMAGE) : values.grafanaImage,
      clusterDomain: values.clusterDomain,
      resyncMs: values.defaultResyncPeriod,
      allowedAddresses: values.grafanaAllowAddresses,
      catalogUrl: values.grafanaComUrl.replace(/\/+$/, ""),
      tokenFile: values.grafanaTokenFile,
      proxyFor: (url) => getProxyForUrl(url) || undefined,
    });
  },
});
