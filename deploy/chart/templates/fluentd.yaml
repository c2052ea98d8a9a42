{{- if .Values.fluentd.enabled }}
{{- $values := .Values.fluentd }}
{{- $name := printf "%s-fluentd" .Release.Name }}
{{- $namespace := $values.namespace | default .Release.Namespace }}
{{- $labels := merge (dict "app.kubernetes.io/component" "fluentd") (include "signalbox.labels" . | fromYaml) }}
{{- if and (eq $values.datasource "multimap") (not $values.labelSelector) }}
  {{- fail "fluentd.datasource=multimap needs fluentd.labelSelector" }}
{{- end }}
{{- $rights := (.Files.Get "generated/rights.yaml" | fromYaml).fluentd.reloader }}
{{- $granted := get $rights $values.datasource }}
{{- if $values.crdMigrationMode }}{{ $granted = concat $granted $rights.migration }}{{ end }}
{{- if $values.readSecrets }}{{ $granted = concat $granted $rights.secrets }}{{ end }}
{{- $installCrds := toString .Values.crds.install }}
{{- $rules := list }}
{{- range $granted }}
  {{- if not (and (eq $installCrds "false") (has "customresourcedefinitions" .resources)) }}
    {{- $rules = append $rules . }}
  {{- end }}
{{- end }}
{{- $flags := dict
  "id" ($values.id | default $name)
  "datasource" $values.datasource
  "crd-migration-mode" $values.crdMigrationMode
  "label-selector" $values.labelSelector
  "admin-namespace" $values.adminNamespace
  "fluentd-binary" (ternary $values.binary "" $values.validate)
  "kubelet-root" $values.kubeletRoot
  "install-crds" $installCrds
  "tenant-policy" .Values.tenantPolicy
  "trusted-namespaces" (join "," .Values.trustedNamespaces)
}}
{{- $env := prepend $values.env (dict "name" "K8S_NODE_NAME" "valueFrom" (dict "fieldRef" (dict "fieldPath" "spec.nodeName"))) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
{{- include "signalbox.role" (dict "root" . "name" $name "account" $name "accountNamespace" $namespace "rules" $rules) }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- toYaml $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- toYaml $labels | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      {{- include "signalbox.present" (merge (pick $values "nodeSelector" "tolerations" "priorityClassName") (pick .Values "imagePullSecrets")) | indent 6 }}
      securityContext:
        # Container logs belong to root.
        runAsUser: 0
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: fluentd
          image: {{ $values.image | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command:
            - sh
            - -c
            - trap exit TERM; until [ -f /fluentd/etc/fluent.conf ]; do sleep 1; done; exec "$@"
            - sh
          args: {{- concat (splitList " " $values.binary | compact) (list "--config" "/fluentd/etc/fluent.conf") | toYaml | nindent 12 }}
          {{- include "signalbox.present" (dict "env" $env "resources" $values.resources) | indent 10 }}
          volumeMounts:
            - {name: config, mountPath: /fluentd/etc, readOnly: true}
            - {name: logs, mountPath: /var/log}
            - {name: kubelet, mountPath: {{ quote $values.kubeletRoot }}, readOnly: true}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
              # For the files that tenants' Pods write as other users.
              add: [DAC_OVERRIDE]
        - name: reloader
          image: {{ $values.image | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/bin/config-reloader]
          args: {{- include "signalbox.args" (dict "flags" $flags "extra" $values.extraArgs) | indent 12 }}
          {{- include "signalbox.present" (dict "env" $env "resources" $values.reloaderResources) | indent 10 }}
          volumeMounts:
            - {name: config, mountPath: /fluentd/etc}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
      volumes:
        # Compiled configs can hold values from Secrets, which must not reach the node's disk.
        - name: config
          emptyDir: {medium: Memory}
        - name: logs
          hostPath: {path: /var/log}
        - name: kubelet
          hostPath: {path: {{ quote $values.kubeletRoot }}}
{{- end }}
