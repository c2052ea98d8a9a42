# A Cluster API Cluster with a nested control plane. Its etcd is written out; the other two components are defaults.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: search
spec:
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: NestedControlPlane
    name: search-control-plane
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: NestedCluster
    name: search
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha4
kind: NestedCluster
metadata:
  name: search
---
apiVersion: controlplane.cluster.x-k8s.io/v1alpha4
kind: NestedControlPlane
metadata:
  name: search-control-plane
spec:
  version: v1.34.3
  etcd:
    name: search-store
---
apiVersion: controlplane.cluster.x-k8s.io/v1alpha4
kind: NestedEtcd
metadata:
  name: search-store
spec:
  replicas: 3
