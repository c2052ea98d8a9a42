# Agents that forward to a gateway, with limits on who may route, and where to.
apiVersion: v1
kind: Namespace
metadata: { name: telemetry }
---
apiVersion: v1
kind: Namespace
metadata: { name: shop, labels: { telemetry: enabled } }
---
apiVersion: signalbox.dev/v1alpha1
kind: TelemetryGateway
metadata: { name: default }
spec:
  namespace: telemetry
  gateway:
    replicas: 2
    resources: { requests: { cpu: 500m, memory: 1Gi }, limits: { memory: 4Gi } }
  routes:
    namespaceSelector: { matchLabels: { telemetry: enabled } }
    maxPerNamespace: 10
    queueSize: 4Mi
    allowedEndpoints: ["*.example", "*.svc"]
  inputs: { fluentForward: true }
  collector:
    prometheusPort: 8889
    extensions: [health_check, zpages]
