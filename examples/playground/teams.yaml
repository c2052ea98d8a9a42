# The platform team runs one gateway. Each team says, in its own namespace, where its own telemetry goes.
apiVersion: signalbox.dev/v1alpha1
kind: TelemetryGateway
metadata:
  name: default
spec: {}
---
apiVersion: signalbox.dev/v1alpha1
kind: TelemetryRoute
metadata:
  name: everything
  namespace: shop
spec:
  outputs:
    - name: backend
      otlp:
        endpoint: http://backend.shop.svc:4318
        protocol: http
---
apiVersion: signalbox.dev/v1alpha1
kind: TelemetryRoute
metadata:
  name: everything
  namespace: search
spec:
  setAttributes:
    team: search
  outputs:
    - name: backend
      otlp:
        endpoint: http://backend.search.svc:4318
        protocol: http
