{{- define "signalbox.labels" -}}
app.kubernetes.io/name: signalbox
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "signalbox.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/*
The features that run together, by the name of their ServiceAccount, roles and Deployment. Read it with fromJson.
*/}}
{{- define "signalbox.groups" -}}
{{- $groups := dict }}
{{- range $feature, $settings := .Values.features }}
  {{- if $settings.enabled }}
    {{- $name := ternary (printf "%s-%s" $.Release.Name $feature) $.Release.Name $.Values.deploymentPerFeature }}
    {{- $_ := set $groups $name (append (get $groups $name | default list) $feature) }}
  {{- end }}
{{- end }}
{{- toJson $groups }}
{{- end }}

{{/*
A role with its binding to a ServiceAccount, unless it has no rules. Without a namespace it is a ClusterRole.
Takes root, name, namespace, account, accountNamespace and rules.
*/}}
{{- define "signalbox.role" -}}
{{- if .rules }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" .name "labels" (include "signalbox.labels" .root | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- uniq .rules | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ .account | quote }}
    namespace: {{ .accountNamespace | default .root.Release.Namespace | quote }}
{{- end }}
{{- end }}

{{/* The entries of a dict that are not empty, as YAML. */}}
{{- define "signalbox.present" -}}
{{- range $key, $value := . }}
{{- if $value }}
{{ toYaml (dict $key $value) }}
{{- end }}
{{- end }}
{{- end }}

{{/* A container's arguments: the entries of flags that are not empty, and then extra. */}}
{{- define "signalbox.args" -}}
{{- range $flag, $value := .flags }}
{{- if $value }}
- {{ printf "--%s=%v" $flag $value | quote }}
{{- end }}
{{- end }}
{{- range .extra }}
- {{ quote . }}
{{- end }}
{{- end }}
