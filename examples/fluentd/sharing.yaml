# One team joins stack traces and offers a copy of its logs to another, which has to ask for it.
apiVersion: logs.vdp.vmware.com/v1beta1
kind: FluentdConfig
metadata:
  name: logs
  namespace: payments
spec:
  fluentconf: |
    <filter **>
      @type detect_exceptions
      languages java
    </filter>

    <match **>
      @type copy
      <store>
        @type share
        with_namespace audit
      </store>
      <store>
        @type central
        index_name payments
      </store>
    </match>
---
apiVersion: logs.vdp.vmware.com/v1beta1
kind: FluentdConfig
metadata:
  name: logs
  namespace: audit
spec:
  fluentconf: |
    <label @$from(payments)>
      <match **>
        @type central
        index_name audit
      </match>
    </label>
