# A Pod annotated sidecar.opentelemetry.io/inject: agent gets this collector at localhost:4318.
apiVersion: opentelemetry.io/v1beta1
kind: OpenTelemetryCollector
metadata:
  name: agent
spec:
  mode: sidecar
  restartSidecars: true
  config:
    receivers:
      otlp:
        protocols:
          http:
            endpoint: localhost:4318
    exporters:
      otlp:
        endpoint: gateway-collector:4317
        tls:
          insecure: true
    service:
      pipelines:
        traces:
          receivers: [otlp]
          exporters: [otlp]
