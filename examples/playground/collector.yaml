# One collector that takes OTLP and sends everything to two backends.
# Applications reach it at the Service demo-collector.
apiVersion: opentelemetry.io/v1beta1
kind: OpenTelemetryCollector
metadata:
  name: demo
spec:
  config:
    receivers:
      otlp:
        protocols:
          http:
            endpoint: 0.0.0.0:4318
    processors:
      batch:
        timeout: 1s
    exporters:
      otlp_http/primary:
        endpoint: http://primary:4318
      otlp_http/archive:
        endpoint: http://archive:4318
    extensions:
      health_check:
        endpoint: 0.0.0.0:13133
    service:
      extensions: [health_check]
      pipelines:
        traces:
          receivers: [otlp]
          processors: [batch]
          exporters: [otlp_http/primary, otlp_http/archive]
        metrics:
          receivers: [otlp]
          processors: [batch]
          exporters: [otlp_http/primary, otlp_http/archive]
        logs:
          receivers: [otlp]
          processors: [batch]
          exporters: [otlp_http/primary, otlp_http/archive]
