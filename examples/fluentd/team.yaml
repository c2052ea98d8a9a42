# A team parses its web server's JSON lines, drops a sidecar's, and sends the rest to its own Loki.
apiVersion: logs.vdp.vmware.com/v1beta1
kind: FluentdConfig
metadata:
  name: logs
  namespace: shop
spec:
  fluentconf: |
    <filter $labels(app=web)>
      @type parser
      key_name log
      reserve_data true
      <parse>
        @type json
      </parse>
    </filter>

    <match $labels(app=web, _container=proxy)>
      @type null
    </match>

    <match **>
      @type loki
      url https://loki.example.com
      username {{ .Values.Namespace }}
      password {{ secret "loki" "password" }}
    </match>
