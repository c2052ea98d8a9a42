# All traces, metrics and logs of the namespace, to one backend.
apiVersion: signalbox.dev/v1alpha1
kind: TelemetryRoute
metadata: { name: everything, namespace: shop }
spec:
  outputs:
    - name: vendor
      otlp: { endpoint: "https://otlp.example:4317" }
