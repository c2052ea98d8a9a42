# A standalone allocator with a job of its own, and a collector that joins it by a label and brings another.
apiVersion: opentelemetry.io/v1alpha1
kind: TargetAllocator
metadata:
  name: shared
spec:
  scrapeConfigs:
    - job_name: databases
      static_configs:
        - targets: [db-0:9187, db-1:9187, db-2:9187]
---
apiVersion: opentelemetry.io/v1beta1
kind: OpenTelemetryCollector
metadata:
  name: scrapers
  labels:
    opentelemetry.io/target-allocator: shared
spec:
  mode: statefulset
  replicas: 2
  config:
    receivers:
      prometheus:
        config:
          scrape_configs:
            - job_name: caches
              static_configs:
                - targets: [cache-0:9121, cache-1:9121]
    exporters:
      debug: {}
    service:
      pipelines:
        metrics:
          receivers: [prometheus]
          exporters: [debug]
---
# The allocator finds its collectors' Pods with these rights.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: shared-targetallocator
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: shared-targetallocator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: shared-targetallocator
subjects:
  - kind: ServiceAccount
    name: shared-targetallocator
