{{- $rights := .Files.Get "generated/rights.yaml" | fromYaml }}
{{- $options := dict
  "always" true
  "installCrds" (ne (toString .Values.crds.install) "false")
  "automaticRbac" .Values.automaticRbac
  "namespaceSelector" (not (empty .Values.watchNamespaceSelector))
}}
{{- range $name, $features := include "signalbox.groups" . | fromJson }}
{{- $rules := dict "watched" list "cluster" list "own" list }}
{{- range $feature := $features }}
  {{- range $option, $scopes := get $rights $feature }}
    {{- if get $options $option }}
      {{- range $scope, $granted := $scopes }}
        {{- $_ := set $rules $scope (concat (get $rules $scope) $granted) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $role := dict "root" $ "name" $name "account" $name }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "signalbox.labels" $ | nindent 4 }}
{{- include "signalbox.role" (merge (dict "name" (printf "%s-own" $name) "namespace" $.Release.Namespace "rules" $rules.own) $role) }}
{{- if $.Values.watchNamespaces }}
  {{- include "signalbox.role" (merge (dict "rules" $rules.cluster) $role) }}
  {{- range append $.Values.watchNamespaces $.Release.Namespace | uniq }}
    {{- include "signalbox.role" (merge (dict "namespace" . "rules" $rules.watched) $role) }}
  {{- end }}
{{- else }}
  {{- include "signalbox.role" (merge (dict "rules" (concat $rules.cluster $rules.watched)) $role) }}
{{- end }}
{{- end }}
