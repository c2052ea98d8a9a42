# The platform team takes the nodes' own logs, offers an output to all teams, and keeps what no team takes.
apiVersion: logs.vdp.vmware.com/v1beta1
kind: FluentdConfig
metadata:
  name: logs
  namespace: kube-system
spec:
  fluentconf: |
    <plugin central>
      @type elasticsearch
      host logs.example.com
      user fluentd
      password "#{ENV['ELASTICSEARCH_PASSWORD']}"
      index_name teams
      tenant_parameters index_name
      <buffer>
        @type file
        path /central
      </buffer>
    </plugin>

    <match k8s.** kubelet kube.kube-system.**>
      @type elasticsearch
      host logs.example.com
      index_name nodes
    </match>

    <after_tenants>
      <match kube.** _proc.kube.**>
        @type elasticsearch
        host logs.example.com
        index_name unclaimed
      </match>
    </after_tenants>
