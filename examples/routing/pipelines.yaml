# Kyma's kinds, with which an administrator sends data from across the cluster.
apiVersion: telemetry.kyma-project.io/v1beta1
kind: TracePipeline
metadata: { name: platform }
spec:
  filter:
    - conditions: ['span.attributes["url.path"] == "/healthz"']
  output:
    otlp: { endpoint: { value: "https://otlp.example:4317" } }
---
apiVersion: telemetry.kyma-project.io/v1beta1
kind: MetricPipeline
metadata: { name: platform }
spec:
  input:
    runtime: { enabled: true }
    prometheus: { enabled: true, namespaces: { include: [shop, search] } }
  output:
    otlp: { endpoint: { value: "https://otlp.example:4317" } }
---
apiVersion: telemetry.kyma-project.io/v1beta1
kind: LogPipeline
metadata: { name: platform }
spec:
  input:
    runtime: { containers: { exclude: [istio-proxy] } }
  output:
    otlp: { endpoint: { value: "https://otlp.example:4317" } }
