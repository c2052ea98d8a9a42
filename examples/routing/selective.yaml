# One application's metrics and warnings, to a vendor and to the team's own Prometheus.
apiVersion: signalbox.dev/v1alpha1
kind: TelemetryRoute
metadata: { name: checkout, namespace: shop }
spec:
  signals: [metrics, logs]
  match:
    containers: [api]
    podLabels: { app: checkout }
    minSeverity: warn
  exclude: { pattern: "^go_" }
  setAttributes: { team: shop }
  dropAttributes: [user.email]
  outputs:
    - name: vendor
      otlp:
        endpoint: https://otlp.example
        protocol: http
        headers:
          - name: Authorization
            valueFrom: { secretKeyRef: { name: vendor, key: authorization } }
    - name: prometheus
      remoteWrite: { endpoint: "http://prometheus.shop.svc:9090/api/v1/write" }
---
apiVersion: v1
kind: Secret
metadata: { name: vendor, namespace: shop }
stringData: { authorization: Bearer replace-me }
