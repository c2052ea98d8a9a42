# A template for control planes that survive the loss of a node, and a tenant that uses it.
# In the operator's namespace, the template would serve the whole cluster.
apiVersion: controlplane.cluster.x-k8s.io/v1alpha4
kind: NestedControlPlaneTemplate
metadata:
  name: production
spec:
  template:
    spec:
      version: v1.34.3
      replicas: 2
      metrics:
        enabled: true
      components:
        etcd:
          version: 3.6.5
          replicas: 3
          storage:
            size: 20Gi
        apiserver:
          service:
            type: LoadBalancer
          resources:
            requests: { cpu: 500m, memory: 1Gi }
          patches:
            - spec:
                template:
                  spec:
                    nodeSelector:
                      pool: control-planes
        controllerManager:
          replicas: 2
---
apiVersion: controlplane.cluster.x-k8s.io/v1alpha4
kind: NestedControlPlane
metadata:
  name: payments
  annotations:
    signalbox.dev/standalone: "true"
spec:
  templateRef:
    name: production
  components:
    apiserver:
      service:
        host: payments.k8s.example.com
      extraArgs:
        event-ttl: 6h
