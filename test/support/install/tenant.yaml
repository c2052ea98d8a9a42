# One resource of each feature, for a namespace at the restricted Pod Security level.
apiVersion: opentelemetry.io/v1beta1
kind: OpenTelemetryCollector
metadata:
  name: metrics
spec:
  mode: statefulset
  podSecurityContext: &pod
    runAsNonRoot: true
    seccompProfile: { type: RuntimeDefault }
  securityContext: &container
    allowPrivilegeEscalation: false
    capabilities: { drop: [ALL] }
  targetAllocator:
    enabled: true
    podSecurityContext: *pod
    securityContext: *container
  config:
    receivers:
      prometheus:
        config:
          scrape_configs:
            - job_name: self
              static_configs: [{ targets: ["localhost:8888"] }]
    exporters: { debug: {} }
    service:
      pipelines:
        metrics: { receivers: [prometheus], exporters: [debug] }
---
# The older version, which goes through the conversion webhook.
apiVersion: opentelemetry.io/v1alpha1
kind: OpenTelemetryCollector
metadata:
  name: sidecar
spec:
  mode: sidecar
  securityContext:
    allowPrivilegeEscalation: false
    capabilities: { drop: [ALL] }
  config: |
    receivers: {otlp: {protocols: {http: {}}}}
    exporters: {debug: {}}
    service: {pipelines: {traces: {receivers: [otlp], exporters: [debug]}}}
---
apiVersion: signalbox.dev/v1alpha1
kind: TelemetryGateway
metadata:
  name: default
spec:
  namespace: node-logs
---
apiVersion: signalbox.dev/v1alpha1
kind: TelemetryRoute
metadata:
  name: everything
spec:
  outputs:
    - name: backend
      otlp: { endpoint: "http://backend.tenant.svc:4318", protocol: http }
---
apiVersion: grafana.integreatly.org/v1beta1
kind: Grafana
metadata:
  name: grafana
spec: {}
---
apiVersion: logs.vdp.vmware.com/v1beta1
kind: FluentdConfig
metadata:
  name: logs
spec:
  fluentconf: |
    <match **>
      @type null
    </match>
---
apiVersion: controlplane.cluster.x-k8s.io/v1alpha4
kind: NestedControlPlane
metadata:
  name: nested
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: allocator
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view }
subjects: [{ kind: ServiceAccount, name: metrics-targetallocator, namespace: tenant }]
