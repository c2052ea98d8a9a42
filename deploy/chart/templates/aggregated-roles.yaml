{{- $rights := .Files.Get "generated/rights.yaml" | fromYaml }}
{{- $features := merge (dict "fluentd" .Values.fluentd) .Values.features }}
{{- range $role := ternary (list "view" "edit") list .Values.aggregateRoles }}
{{- $rules := list }}
{{- range $feature, $settings := $features }}
  {{- if $settings.enabled }}
    {{- $rules = concat $rules (index $rights $feature "aggregated" $role) }}
  {{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $.Release.Name }}-{{ $role }}
  labels:
    {{- include "signalbox.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules: {{- toYaml $rules | nindent 2 }}
{{- end }}
