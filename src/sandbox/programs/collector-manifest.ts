// The collector builder's manifest: the components that the examples, the gateway and the tests use.
export const COLLECTOR_VERSION = "0.165.0";

const core = (path: string, version = COLLECTOR_VERSION): { gomod: string } => ({
  gomod: `go.opentelemetry.io/collector/${path} v${version}`,
});
const contrib = (path: string, version = COLLECTOR_VERSION): { gomod: string } => ({
  gomod: `github.com/open-telemetry/opentelemetry-collector-contrib/${path} v${version}`,
});

export const COLLECTOR_MANIFEST = {
  dist: {
    name: "otelcol",
    version: COLLECTOR_VERSION,
    output_path: "./out",
    // Prometheus's cloud discovery is half of all the source. Kubernetes and HTTP discovery stay.
    build_tags: "remove_all_sd,enable_kubernetes_sd",
  },
  receivers: [
    core("receiver/otlpreceiver"),
    contrib("receiver/prometheusreceiver"),
    contrib("receiver/filelogreceiver"),
    contrib("receiver/fluentforwardreceiver"),
    contrib("receiver/kubeletstatsreceiver"),
    contrib("receiver/k8sclusterreceiver", "0.164.1"),
  ],
  processors: [
    core("processor/batchprocessor"),
    core("processor/memorylimiterprocessor"),
    contrib("processor/filterprocessor"),
    contrib("processor/transformprocessor"),
    contrib("processor/resourceprocessor"),
    contrib("processor/attributesprocessor"),
    contrib("processor/groupbyattrsprocessor"),
    contrib("processor/deltatocumulativeprocessor"),
    contrib("processor/cumulativetodeltaprocessor"),
    contrib("processor/k8sattributesprocessor", "1.4.0"),
  ],
  exporters: [
    core("exporter/otlpexporter"),
    core("exporter/otlphttpexporter"),
    core("exporter/debugexporter"),
    contrib("exporter/prometheusexporter"),
    contrib("exporter/prometheusremotewriteexporter"),
  ],
  connectors: [core("connector/forwardconnector")],
  extensions: [
    core("extension/zpagesextension"),
    contrib("extension/healthcheckextension"),
    contrib("extension/pprofextension"),
    contrib("extension/basicauthextension"),
    contrib("extension/storage/filestorage"),
  ],
  providers: ["file", "env", "yaml"].map((scheme) => core(`confmap/provider/${scheme}provider`, "1.71.0")),
};
