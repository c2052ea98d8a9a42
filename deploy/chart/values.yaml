# Each value is described in values.schema.json.
image:
  repository: localhost/signalbox
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
imageRegistry: ""

features:
  collector: {enabled: true}
  allocator: {enabled: true}
  routing: {enabled: true}
  grafana: {enabled: true}
  controlplane: {enabled: false}
deploymentPerFeature: false

crds:
  install: true
  inChart: false

tenantPolicy: compatible
trustedNamespaces: []
automaticRbac: false
aggregateRoles: true

watchNamespaces: []
watchNamespaceSelector: ""
replicas: 1
autoShard: false
shards: []

extraArgs: []
env: []
resources:
  requests: {cpu: 50m, memory: 128Mi}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}

podMonitor:
  enabled: false
  labels: {}

fluentd:
  enabled: false
  image: localhost/signalbox-fluentd
  namespace: ""
  id: ""
  datasource: crd
  crdMigrationMode: false
  labelSelector: ""
  adminNamespace: kube-system
  binary: fluentd
  validate: true
  readSecrets: false
  kubeletRoot: /var/lib/kubelet
  extraArgs: []
  env: []
  resources: {}
  reloaderResources: {}
  nodeSelector: {}
  tolerations:
    - operator: Exists
  priorityClassName: ""
