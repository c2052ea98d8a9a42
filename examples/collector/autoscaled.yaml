# Two to ten Pods by CPU use, behind an Ingress at otlp-http.telemetry.example.com.
apiVersion: opentelemetry.io/v1beta1
kind: OpenTelemetryCollector
metadata:
  name: edge
spec:
  resources:
    requests: { cpu: 200m, memory: 128Mi }
    limits: { memory: 512Mi }
  autoscaler:
    minReplicas: 2
    maxReplicas: 10
    targetCPUUtilization: 70
  ingress:
    type: ingress
    ruleType: subdomain
    hostname: telemetry.example.com
  config:
    receivers:
      otlp:
        protocols:
          http: {}
    exporters:
      debug: {}
    service:
      pipelines:
        logs:
          receivers: [otlp]
          exporters: [debug]
