# One etcd member, one API server and one controller manager, reachable inside the cluster.
apiVersion: controlplane.cluster.x-k8s.io/v1alpha4
kind: NestedControlPlane
metadata:
  name: shop
  annotations:
    # Needed only where Cluster API is installed: without it, the control plane waits for a Cluster.
    signalbox.dev/standalone: "true"
